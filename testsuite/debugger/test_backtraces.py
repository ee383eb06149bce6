"""Plain `bt` in each debugger, by each way in."""

import os
import re
import subprocess

import matrix
import pytest
from debuggers import Machine, batch, debug, parse_backtrace, parse_threads
from targets import PROGRAMS, PYFRAMES, TIME_LIMIT, environment, line_with, marked_frames, run

every_debugger = pytest.mark.parametrize("debugger", matrix.DEBUGGERS)
CRASHES = ["crash_njit_debug.py", "crash_faulthandler.py"]


def python_for(debugger):
    """Each debugger gets one of the three frame designs."""
    return matrix.NUMBA_PYTHONS[matrix.DEBUGGERS.index(debugger) % len(matrix.NUMBA_PYTHONS)]


def assert_has_marks(frames, program):
    found = [
        (frame.function, frame.line) for frame in frames if (frame.file or "").endswith(program)
    ]
    found = sorted(found, key=lambda place: place[1])
    marks = marked_frames(program)
    assert [line for _, line in found] == [line for _, line in marks], frames
    assert all(mark in function for (function, _), (mark, _) in zip(found, marks, strict=True)), (
        frames
    )


def assert_keeps_native_frames(frames, stock):
    """Where the stock debugger loses its way, in JIT code or a library that it cannot read, what it
    prints after that is not frames."""
    sound = next((i + 1 for i, frame in enumerate(stock) if frame.function == "??"), len(stock))
    ours = [frame for frame in frames if not frame.is_python]
    assert [(f.pc, f.line) for f in ours[: sound - 1]] == [
        (f.pc, f.line) for f in stock[: sound - 1]
    ]
    assert ours[sound - 1].pc == stock[sound - 1].pc
    if stock[-1].function in ("_start", "main", "clone3"):
        remaining = iter(frame.pc for frame in ours)
        assert all(frame.pc in remaining for frame in stock if frame.function != "??")


@pytest.mark.parametrize(("debugger", "program"), matrix.in_turn(matrix.DEBUGGERS, CRASHES))
def test_a_crash_under_run_shows_every_marked_frame(debugger, program):
    arguments = ["--args", matrix.program(python_for(debugger)), PROGRAMS / program]
    # The second stop of crash_faulthandler.py is inside its signal handler.
    again = ["continue", "bt"] if "faulthandler" in program else []
    outputs = debug(
        debugger, arguments, ["run", "bt", *again, "pyframes view off", "bt"], load="-x"
    )
    assert_has_marks(parse_backtrace(outputs[1]), program)
    assert_has_marks(parse_backtrace(outputs[-3]), program)
    assert_keeps_native_frames(parse_backtrace(outputs[-3]), parse_backtrace(outputs[-1]))
    assert ("<signal handler called>" in outputs[-3]) == ("<signal handler called>" in outputs[-1])
    assert "pyframes:" not in str(outputs)


@pytest.mark.parametrize(("debugger", "program"), matrix.pairs(matrix.DEBUGGERS, CRASHES[::-1]))
@pytest.mark.each_debugger
def test_a_core_shows_every_marked_frame_and_every_native_one(debugger, program, core_of):
    load = ["-ix", "-x"][matrix.DEBUGGERS.index(debugger) // 2 % 2]
    name = python_for(debugger)
    arguments = [matrix.program(name), core_of(name, program)]
    commands = [
        "bt",
        "pyframes view brief",
        "bt",
        "pyframes view off",
        "bt",
        "pyframes view full",
        "bt",
    ]
    full, _, brief, _, off, _, again = map(
        parse_backtrace, debug(debugger, arguments, commands, load=load)
    )
    (stock,) = map(parse_backtrace, debug(debugger, arguments, ["bt"], load=None))
    assert_has_marks(full, program)
    assert_keeps_native_frames(full, stock)
    assert_has_marks(brief, program)
    assert not any("_PyEval_" in frame.function or "cpython::" in frame.function for frame in brief)
    assert not any(frame.is_python for frame in off)
    assert [(f.function, f.line) for f in again] == [(f.function, f.line) for f in full]


@every_debugger
@pytest.mark.each_debugger
def test_attaching_after_setup_shows_every_marked_frame(debugger, python, tmp_path):
    env = environment(HOME=tmp_path)
    run(PYFRAMES, "setup", env=env)
    target = python(python_for(debugger), "hang_deadlock.py").ready()
    command = [matrix.program(debugger), "-q", "-iex", "set width 0", "{}", "-p", target.pid]
    commands = ["thread apply all bt", "pyframes view off", "thread apply all bt"]
    ours, _, stock = map(parse_threads, batch(command, commands, env=env))
    assert_has_marks([frame for thread in ours for frame in thread], "hang_deadlock.py")
    for frames, stock_frames in zip(ours, stock, strict=True):
        assert_keeps_native_frames(frames, stock_frames)
    assert target.process.poll() is None


def test_cuda_gdb_13_takes_commands_that_arrive_while_it_waits_for_a_driver(python):
    target = python("python-3.12", "hang_plain.py").ready()
    env = environment(PYFRAMES_GDB=matrix.program("cuda-gdb-13.2"))
    output = run(
        PYFRAMES, "cuda-gdb", "-q", "-nx", "-p", target.pid, env=env, input="bt\ndetach\nquit\n"
    )
    assert "hang_plain.inner ()" in output.stdout and "detached" in output.stdout


@pytest.mark.parametrize("debugger", matrix.some(matrix.DEBUGGERS, 2))
def test_numba_code_without_debug_information_has_names_and_arguments(debugger, core_of):
    name = python_for(debugger)
    program = "crash_njit_oob.py"
    commands = ["bt", "py-bt", "info args", "print idx", "list", "print a + 1"]
    live = debug(debugger, ["--args", matrix.program(name), PROGRAMS / program], ["run", *commands])
    dead = debug(debugger, [matrix.program(name), core_of(name, program)], commands, load="-x")
    # A definition starts at its decorator.
    line = line_with(program, "def scatter(a, idx):") - 1
    a, idx = "<numpy.ndarray dtype=float64 shape=(8,)>", "<numpy.ndarray dtype=int64 shape=(3,)>"
    for backtrace, traceback, arguments, value, source, _ in live[1:], dead:
        functions = [frame.function for frame in parse_backtrace(backtrace)]
        assert functions[0] == "crash_njit_oob.scatter" and "crash_njit_oob.main" in functions
        assert "abi:" not in backtrace and "crash_njit_oob.scatter" in traceback
        assert f"scatter (a={a}, idx={idx}) at {PROGRAMS / program}:{line}\n" in backtrace
        assert (arguments, value) == (f"a = {a}\nidx = {idx}\n", f"$1 = {idx}\n")
        assert "def scatter(a, idx):" in source
    assert "not a number" in dead[-1]


@every_debugger
def test_numba_code_with_debug_information_keeps_its_variables(debugger, core_of):
    arguments = [matrix.program("python-3.12"), core_of("python-3.12", "crash_njit_debug.py")]
    _, variables, traceback = debug(debugger, arguments, ["frame 1", "info args", "py-bt"])
    assert re.search(r"^idx = ", variables, re.M)
    assert 'crash_njit_debug.py", line 12, in crash_njit_debug.scatter' in traceback


@every_debugger
def test_mi_lists_the_frames_of_a_core(debugger, interpreter, core_of):
    program, core = matrix.program(interpreter), core_of(interpreter, "crash_faulthandler.py")
    expected = [f"crash_faulthandler.{name}" for name in ("read_name", "main", "<module>")]
    launcher = ["env", f"PYFRAMES_GDB={matrix.program(debugger)}", PYFRAMES, "gdb", "-nx", "-i=mi"]
    with Machine([*launcher, program, core]) as machine:
        assert [name for name in machine.functions() if name in expected] == expected
    with Machine.start(debugger, [program]) as machine:
        assert machine.send(f"-target-select core {core}").startswith("^connected")
        assert [name for name in machine.functions() if name in expected] == expected


def test_a_core_on_the_command_line_needs_no_launcher_under_mi(core_of):
    core = core_of("python-3.12", "crash_faulthandler.py")
    for load in "-ix", "-x":
        with Machine.start("gdb", [matrix.program("python-3.12"), core], load=load) as machine:
            assert "crash_faulthandler.main" in machine.functions()


def test_frames_come_through_gdbserver():
    program = PROGRAMS / "crash_njit_debug.py"
    remote = f"target remote | gdbserver - {matrix.program('python-3.12')} {program}"
    commands = ["set sysroot /", remote, "continue", "bt", "py-locals"]
    outputs = debug("gdb", [matrix.program("python-3.12")], commands)
    assert_has_marks(parse_backtrace(outputs[3]), "crash_njit_debug.py")


def test_a_terminal_gets_no_question(core_of):
    core = core_of("python-dbg", "crash_plain.py")
    for debugger in "gdb", "cuda-gdb-13.2":
        ours, theirs = os.openpty()
        command = [
            PYFRAMES,
            "gdb",
            "-q",
            "-nx",
            "-iex",
            "set height 0",
            matrix.program("python-dbg"),
            core,
        ]
        env = environment(PYFRAMES_GDB=matrix.program(debugger), TERM="dumb")
        os.write(ours, b"py-bt\nquit\n")
        output = subprocess.run(
            command, stdin=theirs, capture_output=True, env=env, timeout=TIME_LIMIT
        )
        os.close(ours)
        os.close(theirs)
        assert (
            b"line 5, in inner" in output.stdout and b"y or n" not in output.stdout + output.stderr
        )


@pytest.mark.parametrize("debugger", ["gdb", "cuda-gdb-13.2"])
def test_thousands_of_frames_that_share_a_pc_each_keep_their_own(debugger, start):
    code = (
        "import os, sys\nsys.setrecursionlimit(9000)\n"
        "def down(n):\n    down(n - 1) if n else os.abort()\ndown(2500)"
    )
    target = start(matrix.program("python-3.8"), "-c", code)
    (backtrace,) = debug(debugger, [target.command[0], target.core()], ["bt"])
    assert re.findall(r"__main__\.down \(n=(\d+)\)", backtrace) == [str(n) for n in range(2501)]


def test_a_numba_function_without_cfi_does_not_end_the_backtrace():
    code = "import numba, math\n@numba.njit\ndef f(x): return math.gamma(x) + 1\nf(2.0)"
    commands = ["set breakpoint pending on", "break numba_gamma", "run", "bt"]
    backtrace = debug("gdb", ["--args", matrix.program("python-3.12"), "-c", code], commands)[-1]
    functions = [frame.function for frame in parse_backtrace(backtrace)]
    assert (
        functions[1:3] == ["__main__.f", "cpython::__main__.f"] and "__main__.<module>" in functions
    )
