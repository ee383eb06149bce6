"""Numba's ways to compile a function, and other JITs."""

import json
import re

import matrix
import pytest
from debuggers import Machine, debug, parse_backtrace
from targets import PROGRAMS, crash_report, dump, environment, frames_of, line_with, run

FEATURES = PROGRAMS / "numba_features.py"
CALLS = PROGRAMS / "numba_calls.py"
TO_FIRST_CALL = ["set breakpoint pending on", "break numba_gamma", "run"]
UNKNOWN = ", ".join(f"{name}=<optimized out>" for name in ("out", "depth", "scale", "parks"))
# Into `descend`, out of its recursion into `twice`, and over the second call of it.
MOVES = ["finish", "stepi", "next", "nexti", "step"]
STEPS = [line for move in MOVES for line in (move, 'printf "pc %lx\\n", (long)$pc & 0xfff')]
every_numba = pytest.mark.parametrize("name", matrix.ALL_NUMBAS)


def assert_defines(thread, function):
    line = line_with(FEATURES.name, f"# defines: {function}")
    frames = [f for f in thread["frames"] if f.get("function") == f"numba_features.{function}"]
    assert (str(FEATURES), line, True) in [
        (f.get("file"), f.get("line"), f.get("line_is_definition")) for f in frames
    ], thread


@every_numba
@pytest.mark.parametrize(
    ("case", "function"),
    [
        ("closure", "closure.<locals>.make.<locals>.shifted"),
        ("cfunc", "cfunc.<locals>.callback"),
        ("vectorize", "vectorize.<locals>.lookup"),
        ("guvectorize", "guvectorize.<locals>.spread"),
        ("method", "Grid.poke"),
        ("object_mode", "leaves"),
        ("callback", "callback.<locals>.calls"),
    ],
)
def test_each_kind_of_function_leads_to_its_definition(name, case, function, natives):
    process = crash_report(matrix.program(name), FEATURES, case, natives)
    thread = process["threads"][0]
    assert_defines(thread, function)
    callers = [frame[0] for frame in frames_of(thread)]
    assert callers[-2:] == [case, "<module>"] and process["warnings"] == []
    assert ("in_python" in callers) == (case in ("object_mode", "callback"))


@every_numba
def test_a_function_from_the_cache(name, tmp_path):
    env = environment(NUMBA_CACHE_DIR=tmp_path)
    run(matrix.program(name), FEATURES, "cached", "warm", env=env)
    assert list(tmp_path.rglob("*.nbc"))
    thread = crash_report(
        matrix.program(name), FEATURES, "cached", "crash", options=["--locals"], env=env
    )["threads"][0]
    assert_defines(thread, "fill")
    assert thread["frames"][0]["signature"] == "(array(float64, 1d, C), int64)"
    assert thread["frames"][0]["locals"] == {
        "a": "<numpy.ndarray dtype=float64 shape=(4,)>",
        "i": str(1 << 44),
    }
    assert [frame["kind"] for frame in thread["frames"]] == ["numba", "python", "python"]


@pytest.mark.parametrize("layer", ["tbb", "omp", "workqueue"])
def test_a_prange_worker_leads_to_its_launcher(layer):
    env = environment(NUMBA_THREADING_LAYER=layer, NUMBA_NUM_THREADS=2)
    process = crash_report(matrix.program("python-3.12"), FEATURES, "parallel", env=env)
    worker = process["threads"][0]
    assert_defines(worker, "bump")
    assert worker["launched_by"] == process["pid"] != worker["tid"]
    assert f"from parallel at {FEATURES}" in process["fault"]["summary"]


@pytest.mark.parametrize("debugger", ["gdb", "gdb-15.1", "cuda-gdb-12.9"])
def test_a_prange_worker_has_the_users_name_in_a_debugger(debugger):
    arguments = ["--args", matrix.program("python-3.12"), FEATURES, "parallel"]
    env = environment(NUMBA_THREADING_LAYER="workqueue", NUMBA_NUM_THREADS=2)
    _, backtrace, traceback = debug(debugger, arguments, ["run", "bt", "py-bt"], env=env)
    assert parse_backtrace(backtrace)[0].function.endswith("numba_features.bump")
    assert re.search(r"Launched by LWP \d+:.*in parallel", traceback, re.S)


def array(size):
    return f"<numpy.ndarray dtype=float64 shape=({size},)>"


def passed(size, depth, scale, parks=False):
    return f"out={array(size)}, depth={depth}, scale={scale}, parks={parks}"


def calls_in(text):
    """The arguments of each frame of `descend`, which must be at its line of definition."""
    found = re.findall(r"numba_calls\.descend \((.+)\)(.*)", text)
    line = line_with(CALLS.name, "# defines: descend")
    assert {place for _, place in found} == {f" at {CALLS}:{line}"}, text
    return [arguments for arguments, _ in found]


@pytest.fixture(scope="module")
def stock_steps():
    arguments = ["--args", matrix.program("python-3.12"), CALLS]
    commands = [*TO_FIRST_CALL, "continue", "continue", "delete", *STEPS]
    return places_in(debug("gdb", arguments, commands, load=None))


def places_in(outputs):
    return re.findall(r"^pc \w+$", str(outputs), re.M)


# The first has the code from the module, and the second from a file.
@pytest.mark.parametrize("debugger", ["gdb", "gdb-15.1"])
def test_each_frame_has_its_own_arguments_and_steps_as_ever(debugger, stock_steps):
    definition = f"{CALLS.name}:{line_with(CALLS.name, '# defines: descend')}"
    look = ["thread apply all -ascending bt", "maint info bfds"]
    commands = [
        *[*TO_FIRST_CALL, *look, "display 6 * 7", "continue"],
        # These run no hook, so pyframes has yet to look at this stop.
        *["up-silently 4", 'printf "%ld", depth', *look],
        *["continue", "bt", f"break {definition}", "delete", *STEPS],
    ]
    outputs = debug(debugger, ["--args", matrix.program("python-3.12"), CALLS], commands)
    first, files, _, _, _, unshown, second, later_files, _, third, breakpoint = outputs[3:14]
    parked = [UNKNOWN, UNKNOWN, passed(3, 2, 0.5, parks=True)]
    assert calls_in(first) == [UNKNOWN, passed(8, 1, 1.5), *parked]
    assert "optimized out" in unshown
    assert calls_in(second) == [UNKNOWN] * 3 + [passed(9, 3, 2.25), *parked]
    assert set(re.findall(r"/proc/\S+", files)) == set(re.findall(r"/proc/\S+", later_files))
    assert calls_in(third) == [UNKNOWN] * 2
    assert f"numba_calls.twice (out={array(4)}, depth=1) at {CALLS}:" in third
    assert "locations" not in breakpoint and "6 * 7 = 42" in outputs[-2]
    assert places_in(outputs) == stock_steps and len(set(stock_steps)) == len(MOVES)


def test_an_ide_gets_the_arguments_of_each_stop():
    with Machine.start("gdb-10.2", ["--args", matrix.program("python-3.12"), CALLS]) as machine:
        machine.send("-break-insert -f numba_gamma")
        # `twice` calls code that has no unwind rules, on which this debugger is apt to crash.
        for command, level, size, depth in [
            ("-exec-run", 2, 8, 1),
            ("-exec-continue", 4, 9, 3),
            ("-exec-continue", 3, 4, 1),
        ]:
            machine.send(command)
            listed = machine.send(f"-stack-list-arguments 1 {level} {level}")
            assert re.findall(r'value="(.*?)"', listed)[:2] == [array(size), str(depth)]


def test_other_code_at_the_same_address_has_its_own_name_and_line(tmp_path):
    source = (
        "import numba, numpy\n{}@numba.njit\ndef {}(a, {n}): a[{n}] = 1\n{}(numpy.zeros(2), {})\n"
    )
    script, edited = tmp_path / "edited.py", tmp_path / "next.txt"
    script.write_text(source.format("", "old", "old", 1 << 44, n="i"))
    edited.write_text(source.format("\n\n", "new", "new", 1 << 45, n="k"))
    commands = ["run", "bt 1", f"shell mv {edited} {script}", "run"]
    _, old, _, new = debug("gdb", ["--args", matrix.program("python-debian"), script], commands)
    assert f"edited.old (a={array(2)}, i={1 << 44}) at {script}:2" in old
    # The new code is at another address only if the system randomises them.
    is_in_its_place = parse_backtrace(old)[0].pc == int(re.search(r"(0x\w+) in", new)[1], 16)
    shown = f"(a={array(2)}, k={1 << 45}) at {script}:4" if is_in_its_place else "()"
    assert f"edited.new {shown}" in new


@every_numba
def test_line_tables_by_the_environment_keep_the_fault(name):
    program = PROGRAMS / "crash_njit_oob.py"
    process = crash_report(matrix.program(name), program, env=environment(NUMBA_DEBUGINFO=1))
    assert frames_of(process["threads"][0], "numba") == [
        ("crash_njit_oob.store", str(program), line_with(program.name, "store")),
        ("crash_njit_oob.scatter", str(program), line_with(program.name, "scatter")),
    ]


def test_a_callee_that_was_inlined_has_its_own_frame_and_line(tmp_path):
    script = tmp_path / "inlines.py"
    script.write_text(
        "import numba, numpy\n"
        "@numba.njit(debug=True, forceinline=True, boundscheck=False)\n"
        "def inner(a, i):\n    a[i] = 1\n"
        "@numba.njit(debug=True, boundscheck=False)\n"
        "def outer(a, i):\n    inner(a, i)\n"
        "outer(numpy.zeros(3), 1 << 44)\n"
    )
    frames = crash_report(matrix.program("python-3.12"), script)["threads"][0]["frames"]
    assert [(f["function"], f["line"], "inlined" in f) for f in frames[:2]] == [
        ("inlines.inner", 4, True),
        ("inlines.outer", 7, False),
    ]


def test_a_debug_build_shows_arrays_and_no_number_that_may_be_wrong():
    command = [matrix.program("python-3.12"), PROGRAMS / "crash_njit_debug.py"]
    env = environment(NUMBA_OPT=0)
    frame = crash_report(*command, options=["--locals"], env=env)["threads"][0]["frames"][0]
    assert frame["locals"] == {"a": "<array dtype=float64 shape=(8,)>"}
    assert "may be wrong" in debug("gdb", ["--args", *command], ["run", "bt"])[1]


def test_code_that_has_been_freed_lends_its_name_to_nothing(tmp_path):
    command = [matrix.program("python-3.12"), FEATURES, "after_freeing"]
    env = environment(NUMBA_CACHE_DIR=tmp_path)
    process = crash_report(*command, "call", env=env)
    assert "function" not in process["threads"][0]["frames"][0]
    assert frames_of(process["threads"][0])[0][0] == "after_freeing"
    assert_defines(crash_report(*command, "go on", env=env)["threads"][0], "fill")
    backtrace = debug("gdb", ["--args", *command, "go on"], ["run", "bt"], env=env)[1]
    assert parse_backtrace(backtrace)[0].function == "numba_features.fill"


@every_numba
def test_plain_llvmlite_has_names_and_lines(name, core_of):
    thread = dump(core_of(name, "llvm_jit.py"))["threads"][0]
    assert frames_of(thread, "jit") == [
        ("poke", "/src/kernel.dsl", 7),
        ("kernel", "/src/kernel.dsl", 12),
    ]
    assert frames_of(thread)[0][0] == "<module>"


@pytest.mark.parametrize("engine", ["orcjit", "mcjit"])
def test_tvm(engine, python):
    target = python("numba-pypi", "tvm_jit.py", engine)
    process = dump(target.core())
    names = [f.get("function") for f in process["threads"][0]["frames"] if f["kind"] == "jit"]
    # ORC keeps no name for a function that is not exported.
    assert names == [None if engine == "orcjit" else "double_all_compute_", "__tvm_ffi_double_all"]
    assert process["warnings"] == []
    (backtrace,) = debug("gdb", [target.command[0], target.core()], ["bt"])
    assert "__tvm_ffi_double_all" in backtrace and "tvm_jit.<module>" in backtrace


def test_a_perf_map_names_code_that_nothing_else_does(start):
    code = """
import ctypes, mmap, os
page = mmap.mmap(-1, 4096, mmap.MAP_PRIVATE, 7)
page.write(bytes.fromhex("53 ffd7 5b c3"))  # push, call *%rdi, pop, ret
address = ctypes.addressof(ctypes.c_char.from_buffer(page))
with open(f"/tmp/perf-{os.getpid()}.map", "w") as file:
    file.write(f"{address:x} 5 old name\\n{address:x} 5 hot loop\\n")
print(flush=True)
ctypes.CFUNCTYPE(None, ctypes.c_void_p)(address)(ctypes.CDLL(None).pause)
"""
    target = start(matrix.program("python-3.12"), "-c", code).ready()
    try:
        assert frames_of(dump(target.pid)["threads"][0], "jit") == [("hot loop", None, None)]
    finally:
        run("rm", f"/tmp/perf-{target.pid}.map")


@every_numba
def test_the_demangler_undoes_numbas_mangler(name, start):
    target = start(matrix.program(name), PROGRAMS / "mangled_names.py").ready()
    try:
        frames = dump(target.pid, "--full")["threads"][0]["frames"]
    finally:
        run("rm", f"/tmp/perf-{target.pid}.map")
    found = [[f["function"], f.get("signature")] for f in frames if f["kind"] in ("numba", "jit")]
    assert found == json.loads(target.greeting)
