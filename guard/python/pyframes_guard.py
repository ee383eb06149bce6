"""The guard's hook in Numba, which finds it by its entry point and calls init().

Every index is checked, and a bad one is reported by the guard's library. Code gets line tables.
The cache is left alone, as it holds code without either.
"""

import ctypes
import inspect
import os
import sys
from typing import Any

import numba
from llvmlite import binding, ir
from numba.core import base, caching, cgutils, cpu, debuginfo, lowering
from numba.core.runtime import _nrt_python

TRAP = "pyframes_guard_bad_index"
WORD = ir.IntType(64)
NUMBA_FOLDER = os.path.dirname(numba.__file__) + os.sep


class LineTables(debuginfo.DIBuilder):
    """Lines alone: variables and types would change how the code is optimised."""

    def __init__(self, lower: Any) -> None:
        self.lower = lower
        extra = {"directives_only": False}
        known = inspect.signature(debuginfo.DIBuilder).parameters
        extra = {name: value for name, value in extra.items() if name in known}
        super().__init__(lower.module, lower.func_ir.loc.filename, lower.context, **extra)

    def _di_compile_unit(self) -> Any:
        unit = {
            "language": ir.DIToken("DW_LANG_C_plus_plus"),
            "file": self.difile,
            "producer": "clang (Numba)",
            "isOptimized": True,
            "emissionKind": ir.DIToken("LineTablesOnly"),
            # Without this, an inlined function has no linkage name.
            "debugInfoForProfiling": True,
        }
        return self.module.add_debug_info("DICompileUnit", unit, is_distinct=True)

    def _di_subroutine_type(self, *arguments: Any) -> Any:
        types = self.module.add_metadata([])
        return self.module.add_debug_info("DISubroutineType", {"types": types})

    def _di_location(self, line: int) -> Any:
        scope, path = self.subprograms[-1], os.path.abspath(self.lower.loc.filename)
        # Numba itself inlines some functions, and the body of a prange.
        if path != self.filepath:
            folder, name = os.path.split(path)
            file = self.module.add_debug_info("DIFile", {"directory": folder, "filename": name})
            block = {"scope": scope, "file": file, "discriminator": 0}
            scope = self.module.add_debug_info("DILexicalBlockFile", block)
        return self.module.add_debug_info("DILocation", {"line": max(line, 0), "scope": scope})

    def mark_variable(self, *arguments: Any, **options: Any) -> None:
        pass

    def mark_subprogram(self, function: Any, *arguments: Any, **options: Any) -> None:
        attributes = set(function.attributes)
        super().mark_subprogram(function, *arguments, **options)
        function.attributes.intersection_update(attributes)


def indexed_name() -> str:
    """The variable that is indexed by the statement that Numba is lowering, or ""."""
    frame: Any = sys._getframe()
    while frame and frame.f_code.co_name != "lower_inst":
        frame = frame.f_back
    statement = frame.f_locals.get("inst") if frame else None
    value = getattr(statement, "value", None)
    is_read = getattr(value, "op", "") in ("getitem", "static_getitem")
    is_write = type(statement).__name__ in ("SetItem", "StaticSetItem")
    array: Any = value.value if is_read else statement.target if is_write else None  # type: ignore[union-attr]
    name = array.name.partition(".")[0] if array else ""
    return name if name.isidentifier() and not name.startswith("_") else ""


def check_index(
    context: Any, builder: Any, index: Any, length: Any, axis: Any, caller: Any
) -> None:
    """`index` has been wrapped round. `caller` has the variables of the function that did that."""
    shape = caller.get("shapes", caller.get("shape"))
    if not isinstance(shape, (list, tuple)) or axis is None or shape[axis] is not length:
        shape = []
    with builder.if_then(builder.icmp_unsigned(">=", index, length), likely=False):
        was_negative = builder.icmp_signed("<", index, index.type(0))
        if getattr(caller.get("idxty"), "signed", caller.get("wraparound")):
            index = builder.select(was_negative, builder.sub(index, length), index)
        name = context.insert_const_string(builder.module, indexed_name())
        kind = ir.FunctionType(ir.VoidType(), [name.type, *[WORD] * 4], var_arg=True)
        trap = cgutils.get_or_insert_function(builder.module, kind, TRAP)
        # Calls that LLVM merged would share a line. llvmlite's own list lacks that attribute.
        for attribute in "cold", "noreturn", "nounwind", "nomerge":
            set.add(trap.attributes, attribute)
        axis = WORD(-1 if axis is None else axis)
        builder.call(trap, [name, index, axis, length, WORD(len(shape)), *shape])


def replace_allocator(guard: ctypes.CDLL) -> None:
    """Give each array that compiled code makes a block of its own, if Numba's record fits."""
    helpers, word = _nrt_python.c_helpers, ctypes.c_size_t
    own = helpers["MemInfo_alloc_aligned"]
    # The sample must not show in the statistics that the program may have asked for.
    counts = getattr(_nrt_python, "memsys_stats_enabled", bool)()
    if counts:
        _nrt_python.memsys_disable_stats()
    sample = ctypes.CFUNCTYPE(word, word, ctypes.c_uint)(own)(40, 32)
    references, release, _, data, size = (word * 5).from_address(sample)
    ctypes.CFUNCTYPE(None, word)(helpers["MemInfo_call_dtor"])(sample)
    if counts:
        _nrt_python.memsys_enable_stats()
    if (references, release, size) != (1, 0, 40) or not sample < data < sample + 256:
        return
    word.in_dll(guard, "pyframes_guard_numbas_allocate").value = own
    ours = ctypes.cast(guard.pyframes_guard_allocate_for_numba, ctypes.c_void_p).value
    for name in "MemInfo_alloc_aligned", "MemInfo_alloc_safe_aligned":
        helpers[name] = ours
        binding.add_symbol(f"NRT_{name}", ours)


def init() -> None:
    guard = ctypes.CDLL(None)
    if not hasattr(guard, "pyframes_guard_note_numba") or not guard.pyframes_guard_note_numba(0):
        return
    # These fail on a Numba that has changed, before anything is replaced. `run` then says so.
    is_asked_for = base.BaseContext.enable_boundscheck
    raise_index_error, start_lowering = cgutils.do_boundscheck, lowering.BaseLower.__init__
    _ = caching.Cache._load_overload, caching.Cache._save_overload, debuginfo.DIBuilder._di_location

    def do_boundscheck(
        context: Any, builder: Any, index: Any, length: Any, axis: Any = None
    ) -> None:
        if is_asked_for.fget(context) or not isinstance(context, cpu.CPUContext):
            raise_index_error(context, builder, index, length, axis)
        else:
            check_index(context, builder, index, length, axis, sys._getframe(1).f_locals)

    def start(lower: Any, *arguments: Any, **options: Any) -> None:
        start_lowering(lower, *arguments, **options)
        if (
            isinstance(lower, lowering.Lower)
            and isinstance(lower.context, cpu.CPUContext)
            and isinstance(lower.debuginfo, debuginfo.DummyDIBuilder)
            and not lower.func_ir.loc.filename.startswith(NUMBA_FOLDER)
        ):
            lower.debuginfo = LineTables(lower)

    def is_checked(context: Any) -> bool:
        """What is compiled ahead of time must run without the guard."""
        return bool(is_asked_for.fget(context)) or not context.aot_mode

    cpu.CPUContext.enable_boundscheck = property(is_checked, is_asked_for.fset)
    cgutils.do_boundscheck, lowering.BaseLower.__init__ = do_boundscheck, start
    caching.Cache._load_overload = caching.Cache._save_overload = lambda *arguments: None
    replace_allocator(guard)
    guard.pyframes_guard_note_numba(1)
