// A kernel with a chain of inlined calls, under a call that is not inlined.
namespace physics
{
__device__ __forceinline__ float load(const float *cells, long i)
{
    return cells[i];
}

__device__ __forceinline__ float blend(const float *cells, long i)
{
    return 0.5f * load(cells, i) + load(cells, 2 * i);
}

__device__ __forceinline__ float relax(const float *cells, long i)
{
    return blend(cells, i) * blend(cells, i + 7);
}

__device__ __noinline__ float sweep(const float *cells, long i)
{
    return relax(cells, i) + 1.0f;
}

template <int Scale> __global__ void step(float *cells, long stride)
{
    long i = blockIdx.x * blockDim.x + threadIdx.x;
    cells[i] = Scale * sweep(cells, i * stride) + blend(cells, i);
}

template __global__ void step<3>(float *, long);
} // namespace physics

extern "C" __global__ void clear(float *cells)
{
    cells[threadIdx.x] = physics::relax(cells, threadIdx.x);
}
