"""Real extensions that launch on the stand-in CUDA runtime, and check nothing."""

import sysconfig
from pathlib import Path

from . import user_envs

RUNTIME = (Path(__file__).parents[1] / "standin/libcudart.cpp").read_text()
DECLARATIONS = 'extern "C" { void standinLaunch(int); int cudaGetLastError(); }\n'
#: launch(code) fails with that code. launch() fails as FAILS_WITH says.
MODULE = """
#include <Python.h>
#ifndef FAILS_WITH
#define FAILS_WITH 0
#endif
static PyObject* launch(PyObject*, PyObject* args) {
    int code = FAILS_WITH;
    PyObject* tensor;
    if (!PyArg_ParseTuple(args, "|iO", &code, &tensor)) return nullptr;
    standinLaunch(code);
    Py_RETURN_NONE;
}
static PyObject* last_error(PyObject*, PyObject*) { return PyLong_FromLong(cudaGetLastError()); }
static PyMethodDef methods[] = {{"launch", launch, METH_VARARGS}, {"last_error", last_error, METH_NOARGS}, {}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "careless", nullptr, -1, methods};
PyMODINIT_FUNC PyInit_careless() { return PyModule_Create(&definition); }
"""


def runtime(folder):
    """Returns the flags that link to it. Its symbols have a version, as the real ones do."""
    return [user_envs.library(folder / "libcudart.so.12", RUNTIME, "-Wl,--default-symver"), f"-Wl,-rpath,{folder}"]


def module(path, *flags, static=False, device_code=b""):
    """With `static`, the runtime is inside it and hidden, as nvcc links it by default."""
    include = f"-I{sysconfig.get_path('include')}"
    if static:
        return user_envs.library(
            path, RUNTIME + MODULE, include, "-fvisibility=hidden", *flags, device_code=device_code
        )
    return user_envs.library(
        path, DECLARATIONS + MODULE, include, *runtime(path.parent), *flags, device_code=device_code
    )
