"""`pyframes dump`: its output, its failures, and what it leaves behind."""

import json
import os
import random
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import matrix
import pytest
from debuggers import debug, parse_backtrace
from targets import (
    PROGRAMS,
    PYFRAMES,
    TIME_LIMIT,
    dump,
    environment,
    frames_of,
    functions_of,
    marked_frames,
    python_stacks,
    run,
    states_of,
    wait_until,
)


@pytest.mark.parametrize("name", matrix.NUMBA_PYTHONS)
def test_numba_and_python_frames_make_one_stack(name, core_of):
    program = "crash_njit_debug.py"
    process = dump(core_of(name, program))
    expected = [
        (function, str(PROGRAMS / program), line) for function, line in marked_frames(program)
    ]
    expected[:2] = [(f"crash_njit_debug.{function}", *rest) for function, *rest in expected[:2]]
    assert frames_of(process["threads"][0], "numba", "python") == expected
    assert process["fault"]["signal"] == "SIGSEGV" and process["warnings"] == []


@pytest.mark.parametrize(
    "program", ["crash_faulthandler.py", "crash_njit_debug.py", "crash_njit_oob.py"]
)
def test_native_frames_equal_the_stock_debuggers(program, core_of):
    core = core_of("python-3.12", program)
    walk = "frame = gdb.newest_frame()\nwhile frame:\n"
    walk += " if frame.type() != gdb.TAILCALL_FRAME: print(hex(frame.pc()))\n frame = frame.older()"
    commands = ["set backtrace past-main", f"python exec({walk!r})"]
    _, listed = debug("gdb", [matrix.program("python-3.12"), core], commands, load=None)
    ours = [frame["pc"] for frame in dump(core, "--full")["threads"][0]["frames"] if "pc" in frame]
    assert ours == listed.split()


def test_a_call_through_null_keeps_its_callers(core_of):
    thread = dump(core_of("python-3.12", "crash_njit_nullfn.py"))["threads"][0]
    assert thread["frames"][0]["pc"] == "0x0"
    assert functions_of(thread)[1:] == ["crash_njit_nullfn.apply", "main", "<module>"]


def test_views_and_text(core_of):
    core = core_of("python-3.12", "crash_plain.py")
    brief, full, only = (
        dump(core, *flags)["threads"][0] for flags in ([], ["--full"], ["--python-only"])
    )
    assert "_PyEval_EvalFrameDefault" in functions_of(full) and "ffi_call" in functions_of(brief)
    assert "_PyEval_EvalFrameDefault" not in functions_of(brief)
    assert functions_of(only) == ["inner", "outer", "<module>"]
    text = run(PYFRAMES, "dump", core)
    assert f"  python inner at {PROGRAMS}/crash_plain.py:5\n" in text.stdout
    assert "SIGSEGV in thread" in text.stdout and "at address 0x8" in text.stdout
    assert "\x1b" not in text.stdout and text.stderr == ""


@pytest.mark.parametrize("no_colour", ["", "1"])
def test_colour_is_for_a_terminal_that_wants_it(no_colour, core_of):
    ours, theirs = os.openpty()
    command = [PYFRAMES, "dump", "--python-only", core_of("python-3.12", "crash_plain.py")]
    subprocess.run(
        command,
        stdout=theirs,
        env=environment(NO_COLOR=no_colour, TERM="xterm"),
        timeout=TIME_LIMIT,
    )
    assert (b"\x1b[" in os.read(ours, 4096)) == (not no_colour)
    os.close(ours)
    os.close(theirs)


@pytest.mark.parametrize("stopped", [False, True])
def test_a_process_is_left_as_it_was_even_if_dump_is_killed(stopped, python):
    target = python("python-3.12", "stacks.py").ready()
    state = "T" if stopped else "S"
    if stopped:
        os.kill(target.pid, signal.SIGSTOP)
    wait_until(lambda: set(states_of(target.pid)) == {state})
    assert python_stacks(dump(target.pid)) == target.expected_stacks()
    chance, caught = random.Random(1), 0
    for _ in range(30):
        wait_until(lambda: set(states_of(target.pid)) == {state})
        reader = subprocess.Popen(
            [PYFRAMES, "dump", "--locals", str(target.pid)], stdout=subprocess.DEVNULL
        )
        while reader.poll() is None and "t" not in states_of(target.pid):
            pass
        time.sleep(chance.random() / 1000)
        caught += "t" in states_of(target.pid)
        reader.kill()
        reader.wait()
    wait_until(lambda: set(states_of(target.pid)) == {state})
    assert caught > 0


COUNTS_SIGNALS = """
import os, signal
reader, writer = os.pipe()
os.set_blocking(writer, False)
signal.signal(signal.SIGRTMIN, lambda *_: None)
signal.set_wakeup_fd(writer)
print("ready", flush=True)
while True:
    os.write(1, b"\\n" * len(os.read(reader, 100)))
"""


def test_signals_that_arrive_during_a_dump_are_delivered(start):
    target = start(sys.executable, "-c", COUNTS_SIGNALS).ready()
    for _ in range(15):
        reader = subprocess.Popen(
            [PYFRAMES, "dump", "--python-only", str(target.pid)], stdout=subprocess.DEVNULL
        )
        while reader.poll() is None:
            os.kill(target.pid, signal.SIGRTMIN)
            assert target.read_line() == "\n"
        assert reader.returncode == 0


def failure_of(*arguments, prefix=(PYFRAMES,), status=1):
    result = run(*prefix, *arguments, check=False)
    assert result.returncode == status and "\n  try: " in result.stderr, result.stderr
    return result.stderr


def test_a_target_that_cannot_be_read_gets_a_cause_and_a_way_out(tmp_path, start):
    (tmp_path / "empty").touch()
    os.mkfifo(tmp_path / "fifo")
    assert "no such process" in failure_of("dump", 2**22 + 1)
    assert "no such process" in failure_of("dump", 10**30)
    assert "No such file" in failure_of("dump", tmp_path / "absent")
    for path in __file__, "/bin/sh", tmp_path, tmp_path / "empty", tmp_path / "fifo":
        assert "is not a core file" in failure_of("dump", path)
    zombie = start("true")
    wait_until(lambda: states_of(zombie.pid) == "Z")
    assert "it has exited" in failure_of("dump", zombie.pid)


def test_a_refused_ptrace_is_explained(start, python):
    target = python("python-3.12", "hang_plain.py").ready()
    tracer = start("gdb", "-q", "-nx", "-p", target.pid)
    wait_until(lambda: states_of(target.pid) == "t")
    assert f"process {tracer.pid} (gdb) is tracing it" in failure_of("dump", target.pid)

    code = "import ctypes, os; ctypes.CDLL(None).prctl(4, 0); os.read(0 * os.write(1, b'\\n'), 1)"
    not_dumpable = start(sys.executable, "-c", code).ready()
    weakened = ["setpriv", "--bounding-set=-sys_ptrace"] if os.geteuid() == 0 else []
    message = failure_of("dump", not_dumpable.pid, prefix=[*weakened, PYFRAMES])
    assert "ptrace" in message and "sudo pyframes dump" in message


def test_one_bad_target_does_not_cost_the_others(core_of):
    result = run(
        PYFRAMES, "dump", "--json", "absent", core_of("python-3.12", "crash_plain.py"), check=False
    )
    document = json.loads(result.stdout)
    assert (result.returncode, document["schema"], len(document["processes"])) == (1, 1, 1)


@pytest.mark.parametrize(
    "words", ["", "frob", "dump", "dump --frob 1", "dump 1 --exe", "setup now", "worker"]
)
def test_wrong_usage_exits_with_2(words):
    assert "--help" in failure_of(*words.split(), status=2)


def test_an_unknown_python_gets_native_frames_and_no_guess(tmp_path, start):
    original = Path(matrix.program("python-debian")).resolve()
    image = bytearray(original.read_bytes())
    place = run(
        "gdb",
        "-nx",
        "-batch",
        "-ex",
        "x/8xb &Py_Version",
        "-ex",
        "x/24xb (char *) &Py_Version + 8",
        original,
    )
    known = bytes(
        int(word, 16) for line in place.stdout.splitlines() for word in line.split(":")[1].split()
    )
    image[image.index(known) + 2] = 99
    shutil.copy(original, tmp_path / "python")
    (tmp_path / "python").write_bytes(image)
    target = start(
        tmp_path / "python", PROGRAMS / "hang_plain.py", env=environment(PYTHONHOME="/usr")
    ).ready()
    process = dump(target.pid)
    assert python_stacks(process) == [] and "_PyEval_EvalFrameDefault" in functions_of(
        process["threads"][0]
    )
    assert "Python 3.99." in process["warnings"][0] and "newer pyframes" in process["warnings"][0]
    first, second = debug("gdb", ["-p", target.pid], ["bt", "bt"])
    assert "3.99." in first and "3.99." not in second
    assert not any(frame.is_python for frame in parse_backtrace(first))


def test_a_program_without_python_gets_its_native_frames(start, compiled):
    process = dump(start(compiled("plain.c")).core())
    assert "main" in functions_of(process["threads"][0]) and "python" not in process
    assert process["warnings"] == ["no CPython was found, so only native frames are shown"]
