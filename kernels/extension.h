// Makes the kernels a torch extension: a Python module that registers the operator envdoctor::launch.

#include <Python.h>
#include <torch/library.h>

#ifdef _WIN32
extern "C" __declspec(dllexport) int envdoctor_launch(const char*, unsigned, unsigned, void**);
#else
extern "C" int envdoctor_launch(const char*, unsigned, unsigned, void**);
#endif

// Every kernel parameter is 64 bits wide: a size, or the address of a tensor's data.
static int64_t launch_operator(std::string name, int64_t grid, int64_t block, std::vector<int64_t> values) {
    std::vector<void*> params;
    for (int64_t& value : values) params.push_back(&value);
    return envdoctor_launch(name.c_str(), grid, block, params.data());
}

TORCH_LIBRARY(envdoctor, library) { library.def("launch", &launch_operator); }

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "envdoctor_extension", nullptr, -1};
PyMODINIT_FUNC PyInit_envdoctor_extension() { return PyModule_Create(&definition); }
