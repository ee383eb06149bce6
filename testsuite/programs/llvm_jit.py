"""Crash in code that plain llvmlite has compiled, with line tables."""

import ctypes

import llvmlite.binding as llvm
from llvmlite import ir


def compile_module():
    module = ir.Module()
    file = module.add_debug_info("DIFile", {"filename": "kernel.dsl", "directory": "/src"})
    unit = module.add_debug_info(
        "DICompileUnit",
        {"language": ir.DIToken("DW_LANG_C"), "file": file, "emissionKind": 1},
        is_distinct=True,
    )
    module.add_named_metadata("llvm.dbg.cu", unit)
    number = ir.IntType(32)
    module.add_named_metadata("llvm.module.flags", [number(2), "Debug Info Version", number(3)])

    def define(name, line):
        function = ir.Function(module, ir.FunctionType(ir.VoidType(), [ir.IntType(64)]), name)
        kind = module.add_debug_info("DISubroutineType", {"types": module.add_metadata([None])})
        about = {"name": name, "file": file, "type": kind, "unit": unit, "isDefinition": True}
        scope = module.add_debug_info("DISubprogram", about, is_distinct=True)
        function.set_metadata("dbg", scope)
        builder = ir.IRBuilder(function.append_basic_block())
        builder.debug_metadata = module.add_debug_info("DILocation", {"line": line, "scope": scope})
        return function, builder

    inner, builder = define("poke", 7)
    builder.store(number(1), builder.inttoptr(inner.args[0], number.as_pointer()))
    builder.ret_void()
    outer, builder = define("kernel", 12)
    builder.call(inner, outer.args)
    builder.ret_void()

    if llvm.llvm_version_info < (20,):
        llvm.initialize()
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    machine = llvm.Target.from_default_triple().create_target_machine(opt=0)
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(str(module)), machine)
    engine.finalize_object()
    return engine, engine.get_function_address("kernel")


if __name__ == "__main__":
    engine, address = compile_module()
    ctypes.CFUNCTYPE(None, ctypes.c_long)(address)(8)
