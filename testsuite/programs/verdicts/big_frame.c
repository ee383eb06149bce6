/** A frame that is larger than a small thread's stack, and a bad write from one that is not. */
#include <string.h>

int solve(int by_memset)
{
    volatile char work[4 << 20];
    for (size_t i = 0; !by_memset && i < sizeof(work); i++)
        work[i] = 1;
    memset((char *)work, by_memset, sizeof(work));
    return work[7];
}

int write_at(volatile char *address)
{
    volatile char work[256 << 10];
    return *address = work[0] = 1;
}
