// Hand-written functions whose names are close to Cython's.
#include <stdlib.h>

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
void __pyx_f_store(void)
{
    abort();
}

void __pyx_pw_99999999999999999999kernel_run(void)
{
    __pyx_f_store();
}

void my__pyx_f_6kernel_store(void)
{
    __pyx_pw_99999999999999999999kernel_run();
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
