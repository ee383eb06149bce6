"""Print a Numba kernel's PTX, which needs no GPU; with an argument, make it fault on one."""

import sys

import numpy
from numba import cuda, float32, int64

numpy.row_stack = numpy.vstack  # NumPy 2.5 has dropped it, and numba-cuda may still ask for it.


def scatter(cells, stride):
    i = cuda.grid(1)
    cells[i * stride] = 1.0  # faults


if len(sys.argv) == 1:
    print(cuda.compile_ptx(scatter, (float32[::1], int64), lineinfo=True, cc=(9, 0))[0])
else:
    cuda.jit(lineinfo=True)(scatter)[2, 64](cuda.device_array(128, "float32"), 1 << 40)
    cuda.synchronize()
