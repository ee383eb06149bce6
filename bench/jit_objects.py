"""jit_objects.py COUNT: register JIT objects under Numba names, and crash in the first."""

import ctypes
import sys

import llvmlite.binding as llvm
from numba import types
from numba.core import itanium_mangler

llvm.initialize_native_target()
llvm.initialize_native_asmprinter()
machine = llvm.Target.from_default_triple().create_target_machine()
engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
addresses = []
for number in range(int(sys.argv[1])):
    name = itanium_mangler.mangle(f"__main__.f{number}", [types.int64], uid=number + 1)
    engine.add_module(
        llvm.parse_assembly(f"define void @{name}(ptr %p) {{ store i32 1, ptr %p ret void }}")
    )
    addresses.append(engine.get_function_address(name))
ctypes.CFUNCTYPE(None, ctypes.c_long)(addresses[0])(8)
