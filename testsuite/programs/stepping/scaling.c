/** An extension module to step into. Each `// stop:` line is one that a step may end at. */
#include <Python.h>

static double twice(double value)
{
    return 2 * value;
}

static PyObject *scale(PyObject *self, PyObject *argument)
{
    double value = PyFloat_AsDouble(argument); // stop: scale
    value = twice(value);                      // stop: twice
    (void)self;
    return PyFloat_FromDouble(value);
}

int plain(int value)
{
    return value + 1; // stop: plain
}

static PyMethodDef methods[] = {{"scale", scale, METH_O, NULL}, {NULL, NULL, 0, NULL}};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, .m_name = "scaling", .m_methods = methods};

PyMODINIT_FUNC PyInit_scaling(void)
{
    return PyModule_Create(&module);
}
