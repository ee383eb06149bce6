/* A program that runs a script in an embedded Python, from a function of its own. */
#include <Python.h>

__attribute__((noinline)) static int run_plugin(const char *code)
{
    return PyRun_SimpleString(code) + 1;
}

int main(int argc, char **argv)
{
    Py_Initialize();
    return argc > 1 ? run_plugin(argv[1]) - 1 : 0;
}
