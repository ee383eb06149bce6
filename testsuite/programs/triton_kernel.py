"""Write a Triton kernel's cubin to the file that the argument names, which needs no GPU."""

import sys

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget


@triton.jit
def fetch(cells, offsets, stride):
    return tl.load(cells + offsets * stride)  # loads


@triton.jit
def gather(cells, out, stride, size: tl.constexpr):
    offsets = tl.arange(0, size)
    values = fetch(cells, offsets, stride)  # calls
    tl.store(out + offsets, values)  # stores


types = {"cells": "*fp32", "out": "*fp32", "stride": "i64", "size": "constexpr"}
source = triton.compiler.ASTSource(gather, types, {"size": 128})
with open(sys.argv[1], "wb") as file:
    file.write(triton.compile(source, target=GPUTarget("cuda", 90, 32)).asm["cubin"])
