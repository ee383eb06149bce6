"""tvm_jit.py ENGINE: crash in a kernel that TVM has compiled, whose input has no memory."""

import mmap
import sys

import numpy as np
import tvm
from tvm import te

source = te.placeholder((1024,), "float32", name="source")
result = te.compute((1024,), lambda i: source[i] * 2, name="result")
function = te.create_prim_func([source, result]).with_attr("global_symbol", "double_all")
target = {"kind": "llvm", "jit": sys.argv[1]}
library = tvm.compile(function, target=tvm.target.Target(target, host=target))

with open("input.bin", "w+b") as file:
    file.truncate(4096)
    data = np.frombuffer(mmap.mmap(file.fileno(), 4096), "float32")
    file.truncate(0)
library["double_all"](tvm.runtime.from_dlpack(data), tvm.runtime.empty((1024,), "float32"))
