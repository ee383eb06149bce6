"""What `make check` runs: it needs no root, and only the system's gdb and Python."""

import json

import matrix
from debuggers import debug
from stops import at, place_of, session
from targets import BUILD, PROGRAMS, PYFRAMES, allow_tracing, crash_report, dump, python_stacks, run

PYTHON = matrix.program("python-debian")


def test_dump_reads_a_live_process_and_merge_reads_its_report(python):
    target = python("python-debian", "stacks.py", core_limit=0).ready()
    process = dump(target.pid)
    assert python_stacks(process) == target.expected_stacks()
    report = json.dumps({"schema": 1, "processes": [process]})
    assert "stacks.py" in run(PYFRAMES, "merge", input=report).stdout


def test_run_reports_a_crash():
    process = crash_report(PYTHON, "-c", "import ctypes\nctypes.string_at(8)")
    assert process["fault"]["signal"] == "SIGSEGV" and "<string>:2" in process["fault"]["summary"]


def test_a_backtrace_has_the_python_frames():
    words = ["--args", PYTHON, "-c", "import os\ndef stop(n): os.abort()\nstop(7)"]
    _, backtrace, _, half = debug("gdb", words, ["run", "bt", "py-up", "py-print n / 2"])
    assert ".stop (n=7) at <string>:2" in backtrace and half.endswith("3.5\n")


def test_a_python_breakpoint_takes_a_condition():
    here = at("conditions.py", "visit")
    commands = [f"break {here} if index / 2 == 1.5", "run", "print index / 2"]
    _, stop, half = session("conditions.py", commands, python="python-debian")
    assert place_of(stop) == ("conditions.visit", here) and half == "$1 = 1.5\n"


def test_random_expressions_equal_eval():
    command = [PYTHON, PROGRAMS / "random_expressions.py", BUILD / "testsuite/unit/evaluate"]
    text = run(*command, 2, 4000, preexec_fn=allow_tracing).stdout
    counts = json.loads(text.splitlines()[-1])
    assert "wrong" not in counts and counts["equal"] > 2500, text
