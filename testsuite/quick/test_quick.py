"""What `make distcheck` runs: it needs the distribution's packages and no more."""

import matrix
from debuggers import debug
from targets import PROGRAMS, dump, python_stacks


def test_the_demo_shows_numba_and_python_frames():
    arguments = ["--args", matrix.program("python-debian"), PROGRAMS / "crash_njit_debug.py"]
    _, backtrace = debug("gdb", arguments, ["run", "bt"], load="-x")
    assert "crash_njit_debug.py:7" in backtrace and "crash_njit_debug.main ()" in backtrace


def test_dump_reads_a_live_process(python):
    target = python("python-debian", "stacks.py").ready()
    assert python_stacks(dump(target.pid)) == target.expected_stacks()
