// A Python extension that launches a kernel, and never asks whether that worked.

#include <Python.h>

__global__ void nothing() {}

static PyObject* launch(PyObject*, PyObject*) {
    nothing<<<1, 1>>>();
    Py_RETURN_NONE;
}

static PyObject* last_error(PyObject*, PyObject*) { return PyLong_FromLong(cudaGetLastError()); }

static PyMethodDef methods[] = {{"launch", launch, METH_NOARGS}, {"last_error", last_error, METH_NOARGS}, {}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "careless", nullptr, -1, methods};
PyMODINIT_FUNC PyInit_careless() { return PyModule_Create(&definition); }
