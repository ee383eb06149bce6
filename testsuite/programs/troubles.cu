// Kernels that end badly, or never.
#include <cassert>

__device__ __noinline__ void check(int value)
{
    assert(value < 40); // asserts
}

extern "C" __global__ void asserts(int *cells)
{
    check(cells[threadIdx.x]); // checks
    cells[threadIdx.x] = 1;
}

extern "C" __global__ void traps(int *cells)
{
    if (cells[threadIdx.x] >= 40)
        __trap(); // traps
    cells[threadIdx.x] = 1;
}

extern "C" __global__ void strays(int *cells)
{
    cells[(long)cells[threadIdx.x] << 36] = 1; // strays
}

extern "C" __global__ void hangs(volatile int *cells)
{
    while (threadIdx.x < 32 && cells[threadIdx.x] < 64) // spins
        ;
    __syncthreads(); // meets
    cells[threadIdx.x] = 1;
}
