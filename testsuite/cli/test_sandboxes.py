"""Under gVisor, and under seccomp filters."""

import json
import shlex

import matrix
import pytest
from targets import PROGRAMS, PYFRAMES, environment, frames_of, functions_of, line_with, run

PYTHON = "python-3.12"


def in_gvisor(script):
    """The shell lines have $python and $pyframes. What they print, and their errors."""
    names = f"python={shlex.quote(str(matrix.program(PYTHON)))} pyframes={shlex.quote(PYFRAMES)}"
    sandbox = ["runsc", "--network=none", "--ignore-cgroups", "--platform=ptrace", "do"]
    result = run(*sandbox, "bash", "-c", f"cd {shlex.quote(str(PROGRAMS))}; {names}; {script}")
    return result.stdout, result.stderr


def beside(program, commands):
    """The commands run once the program has printed a line. They have its $pid."""
    start = f"coproc job {{ exec $python {program}; }}; pid=$job_PID; read -u ${{job[0]}}"
    return in_gvisor(f"{start}; sleep 1; {commands}; kill $pid")


def test_gvisor_has_a_deadlock_and_native_frames():
    output, errors = beside("hang_deadlock.py", "$pyframes dump --json $pid; $pyframes why $pid")
    report, headline = output.splitlines()[:2]
    (process,) = json.loads(report)["processes"]
    assert headline.startswith("Deadlock: ") and not errors and not process["warnings"]
    assert [
        functions_of(one).count("PyThread_acquire_lock_timed") for one in process["threads"]
    ] == [1] * 3


def test_gvisor_gives_no_evidence_that_a_moving_program_is_stuck():
    code = "import time; print(flush=True)\nfor turn in range(10**6): time.sleep(0.05)"
    output, _ = beside(f"-c {shlex.quote(code)}", "$pyframes why --for 1 $pid")
    assert output.startswith(("Moving", "No progress seen")), output


def test_gvisor_has_a_crash_and_the_guards_line():
    _, errors = in_gvisor(
        "$pyframes run --json -- $python -c 'import ctypes; ctypes.string_at(0)'; "
        "$pyframes run --json --guard -- $python corruption/ctypes_overrun.py; true"
    )
    reports = [json.loads(line) for line in errors.splitlines() if line.startswith("{")]
    crash, overrun = (report["processes"][0]["fault"] for report in reports)
    assert crash["cause"] == "null-dereference" and overrun["cause"] == "out-of-bounds"
    assert overrun["frame"]["line"] == line_with(
        "corruption/ctypes_overrun.py", "(width))  # culprit"
    )


def test_gvisor_hides_a_blocked_write_which_still_ends_whole():
    code = (
        "import os, subprocess; print(flush=True); "
        "reader = subprocess.Popen('sleep 4; cat >/dev/null', shell=True, stdin=-1); "
        "print(os.write(reader.stdin.fileno(), bytes(1 << 20)), flush=True); input()"
    )
    commands = "$pyframes dump $pid; $pyframes dump $pid; read -u ${job[0]} count; echo $count"
    output, _ = beside(f"-c {shlex.quote(code)}", commands)
    assert output.count("python <module>") == 2 and output.endswith(f"\n{1 << 20}\n")


def test_a_childs_end_interrupts_no_call_under_gvisor():
    code = (
        "import ctypes, os, select, time; os.fork() or time.sleep(0.3) or os._exit(0); "
        "poll = select.epoll(); "
        "print(ctypes.CDLL(None).epoll_wait(poll.fileno(), bytes(12), 1, 1500))"
    )
    assert in_gvisor(f"$pyframes run -- $python -c {shlex.quote(code)}") == ("0\n", "")


@pytest.mark.parametrize("call", ["ptrace", "process_vm_readv", "perf_event_open"])
def test_a_filter_costs_a_blocked_program_nothing(call, python, compiled):
    pid = python(PYTHON, "hang_deadlock.py").ready().pid
    for how in {}, {"KILLS": 1}:
        before, env = [compiled("without_call.c"), call, PYFRAMES], environment(**how)
        filtered = run(*before, "dump", pid, env=env)
        assert (filtered.stdout, filtered.stderr) == (run(PYFRAMES, "dump", pid).stdout, "")
        assert "Deadlock: " in filtered.stdout
        assert "ptrace" in run(*before, "doctor", env=env, check=False).stdout


def test_a_filter_on_ptrace_is_named_with_its_fix(start, compiled):
    python, before = matrix.program(PYTHON), [compiled("without_call.c"), "ptrace", PYFRAMES]
    pid = start(python, "-c", "print(flush=True)\nwhile 1: pass").ready(idle=False).pid
    (process,) = json.loads(run(*before, "dump", "--json", pid).stdout)["processes"]
    assert [frame[0] for frame in frames_of(process["threads"][0])] == ["<module>"]
    for said in (
        str(process["warnings"]),
        run(*before, "run", "--", python, "-c", "").stderr,
        run(*before, "doctor", check=False).stdout,
    ):
        assert "seccomp=unconfined" in said and "seccompProfile" in said
    assert "forbids ptrace" not in run(PYFRAMES, "doctor", check=False).stdout
