/** Functions that Python calls through ctypes.PyDLL, with objects for arguments. */
#include <Python.h>
#include <stdlib.h>

static PyObject *first_seen;

void take(PyObject *object, PyListObject *list, const char *data)
{
    PyObject *item = PyList_GET_ITEM((PyObject *)list, 0);
    first_seen = first_seen ? first_seen : (Py_INCREF(object), object);
    getloadavg((double[]){0}, item && data);
}

/** Its variables still point to objects that it has freed. */
void drop(void)
{
    PyObject *text = PyUnicode_FromString("soon gone"), *pair = PyTuple_Pack(2, text, text);
    getloadavg((double[]){0}, 1);
    Py_DECREF(pair);
    Py_DECREF(text);
    getloadavg((double[]){0}, 1);
}
