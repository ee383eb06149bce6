/** Stands in for libcudart.so, for paces.py. */
#include <time.h>

static volatile long polls;

static long now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/** Its clock makes its state differ at each look, as the real one's does. */
void cudaDeviceSynchronize(long ms)
{
    for (long end = now_ms() + ms; now_ms() < end;)
        polls++;
}
