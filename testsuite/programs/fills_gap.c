/* Runs code in the gap between its own segments, where a JIT may put some. */
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>

extern char etext[];

int main(void)
{
    char *gap = etext + (-(uintptr_t)etext & 0xfff);
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED;
    if (mmap(gap, 4096, PROT_READ | PROT_EXEC, flags, -1, 0) != gap)
        return EXIT_FAILURE;
    // Zeros write through the result's register, which is null.
    return ((int (*)(void *, ...))gap)(NULL);
}
