/* Built with pointer authentication, each of these keeps a signed return address on its stack. */
#include <stdint.h>
#include <stdio.h>

static uintptr_t outer_return;

__attribute__((noinline)) int crash(const volatile int *address)
{
    const uintptr_t *record = __builtin_frame_address(0);
    const uintptr_t *callers = *(const uintptr_t **)record;
    // A signature has 7 bits, so one in 128 is all zeros.
    puts((record[1] | callers[1] | outer_return) >> 48 ? "signed" : "plain");
    fflush(stdout);
    return *address;
}

int inner_call(const int *address)
{
    return crash(address) + 1;
}

int outer_call(int (*callback)(void))
{
    outer_return = ((const uintptr_t *)__builtin_frame_address(0))[1];
    return callback() + 1;
}
