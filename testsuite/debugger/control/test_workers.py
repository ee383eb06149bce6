"""Python breakpoints in child processes."""

import re

import matrix
import pytest
from stops import at, place_of, printed, session

PROGRAM = "workers.py"
BREAK = f"break {at(PROGRAM, 'child')}"
KEEP_ALL = ["set detach-on-fork off", "set schedule-multiple on"]
OURS = r"point 10000|pyframes_|location number"
# gdb 10 itself loses its thread when the child of a vfork execs, so it is paired with a fork.
SOME = ["gdb", "gdb-15.1", "gdb-10.2", "gdb-18.1", "cuda-gdb-13.2"]
WAYS = [("os.fork", "3.11"), ("exec", "3.13"), ("os.fork", "3.13")]


@pytest.mark.parametrize(
    "debugger, case",
    [pair for pair in matrix.pairs(matrix.here(*SOME), WAYS) if pair != ("gdb-10.2", WAYS[1])],
)
def test_a_breakpoint_and_a_step_work_in_the_child_that_is_followed(debugger, case):
    commands = ["set follow-fork-mode child", BREAK, "run", "next", "print name", "continue"]
    outputs = session(PROGRAM, commands, case[0], debugger=debugger, python=f"python-{case[1]}")
    assert "job='resize'" in outputs[2] and not re.search(OURS, str(outputs)), str(outputs)
    assert place_of(outputs[2]) == ("workers.work", at(PROGRAM, "child"))
    assert outputs[4].endswith("= 'RESIZE'\n") and "exited normally" in outputs[5]


@pytest.mark.parametrize(
    "debugger, way, python",
    [
        ("gdb", "fork", "python-3.11"),
        ("gdb", "spawn", "python-3.13"),
        ("gdb-15.1", "fork", "python-3.14t"),
        ("gdb-18.1", "forkserver", "python-3.14"),
        ("gdb-15.1", "loader", "torch"),
    ],
)
def test_a_breakpoint_stops_in_every_worker_that_is_kept(debugger, way, python):
    commands = [*KEEP_ALL, BREAK, "run", "print job", "continue", "print job"]
    outputs = session(PROGRAM, commands, way, debugger=debugger, python=python)
    threads = re.findall(r"^Thread (\d+)\.\d+ .* hit Breakpoint 1\b", str(outputs), re.M)
    assert len(set(threads)) == 2 and "1" not in threads, str(outputs)
    assert {outputs[n].split(" = ")[1] for n in (4, 6)} == {"'resize'\n", "'crop'\n"}
    assert not re.search(OURS, str(outputs)), str(outputs)


@pytest.mark.parametrize("way", ["os.fork", "spawn", "alone"])
def test_a_child_that_runs_unwatched_is_told_of_once(way):
    outputs = session(PROGRAM, [BREAK, f"ignore 1 {way == 'alone':d}", "run"], way)
    assert str(outputs).count("`set follow-fork-mode child`") == (way != "alone"), str(outputs)
    assert printed(outputs) and "exited normally" in outputs[-1]
