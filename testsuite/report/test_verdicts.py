"""Verdicts that are easy to get wrong, each beside a look-alike that must get another."""

import json
import os
import re
import signal

import matrix
import pytest
from targets import (
    PROGRAMS,
    PYFRAMES,
    children_of,
    crash_report,
    dump,
    environment,
    line_with,
    run,
    states_of,
    wait_until,
)

FOLDER = PROGRAMS / "verdicts"
PYTHON = matrix.program("python-3.13")


def culprit(program):
    return f"{program}:{line_with(f'verdicts/{program}', '# culprit')}"


def why(pid, *options):
    return run(PYFRAMES, "why", *options, pid).stdout


@pytest.fixture
def handlers(compiled):
    return [PYTHON, FOLDER / "handlers.py", compiled("verdicts/handlers.c", "-shared", "-fPIC")]


def summary_of(fault):
    place = f"handlers.py:{fault['frame']['line']}"
    return fault["signal"], fault.get("address"), fault["handler"], place


def swallowed(handler):
    return "SIGSEGV", "0x8", handler, culprit("handlers.py")


@pytest.mark.parametrize(
    ("handler", "outcome"),
    [("python", "returns"), ("return", "returns"), ("lock", "stuck"), ("spin", "stuck")],
)
def test_a_fault_that_a_handler_swallows_is_still_the_fault(handlers, start, handler, outcome):
    target = start(*handlers, handler, "read").ready(idle=False)
    wait_until(lambda: "fault" in dump(target.pid))
    assert summary_of(dump(target.pid)["fault"]) == swallowed(outcome)
    text = why(target.pid, "--for", 0.2)
    assert text.startswith("SIGSEGV") and "Stuck" in text and "Moving" not in text
    if handler == "lock":
        assert summary_of(dump(target.abort())["fault"]) == swallowed(outcome)


def test_a_fault_that_cannot_be_confirmed_is_a_warning(handlers, start, compiled):
    target = start(*handlers, "return", "read").ready(idle=False)
    wait_until(lambda: "fault" in dump(target.pid))
    shim = compiled("refuses_seize.c", "-shared", "-fPIC", "-D_GNU_SOURCE")
    process = dump(target.pid, env=environment(LD_PRELOAD=shim))
    assert "fault" not in process and "could not be traced" in process["warnings"][-1]


@pytest.mark.parametrize(("handler", "outcome"), [("python", "returns"), ("lock", "stuck")])
def test_run_reports_it_once_and_leaves_the_process_be(handlers, start, handler, outcome):
    target = start(PYFRAMES, "run", "--json", *handlers, handler, "read").ready(idle=False)
    wait_until(lambda: target.stderr().endswith("\n"))
    (process,) = json.loads(target.stderr())["processes"]
    assert summary_of(process["fault"]) == swallowed(outcome) and target.process.poll() is None


@pytest.mark.parametrize(("fault", "name", "status"), [("read", "SEGV", 59), ("abort", "ABRT", 60)])
def test_run_reports_a_fault_whose_handler_exits(handlers, fault, name, status):
    result = run(PYFRAMES, "run", "--json", *handlers, "exit_at_once", fault, check=False)
    number, _, *rest = summary_of(json.loads(result.stderr)["processes"][0]["fault"])
    assert (number, *rest) == (f"SIG{name}", "exits", culprit("handlers.py"))
    assert result.returncode == status


@pytest.mark.parametrize("recovery", [("mend", "touch"), ("jump", "probe")])
def test_a_program_that_recovers_on_purpose_has_no_fault(handlers, start, recovery):
    result = run(PYFRAMES, "run", *handlers, *recovery, 2000)
    assert (result.stdout, result.stderr) == ("ready\ndone\n", "")
    target = start(*handlers, *recovery).ready(idle=False)
    assert not any("fault" in dump(target.pid) for _ in range(10))


@pytest.mark.parametrize(
    ("below", "access", "cause"),
    [
        ("read-only", "loop", "stack-overflow"),
        ("writable", "loop", "stack-overflow"),
        ("writable", "memset", "stack-overflow"),
        ("read-only", "stray", "bad-address"),
    ],
)
def test_a_frame_that_jumps_the_guard_page_overflows_the_stack(compiled, below, access, cause):
    flags = ["-shared", "-fPIC", "-O0", "-fno-stack-clash-protection"]
    library = compiled("verdicts/big_frame.c", *flags)
    report = crash_report(PYTHON, FOLDER / "big_frame.py", library, below, access)
    assert report["fault"]["cause"] == cause


@pytest.mark.parametrize("arguments", [[], ["select"]])
def test_a_server_is_idle_and_a_worker_that_retries_is_polling(start, arguments):
    target = start(PYTHON, FOLDER / "idle_server.py", *arguments).ready(idle=False)
    _, hung, _, idle = target.read_line().split()
    wait_until(lambda: states_of(idle) == "S")
    assert why(idle, "--for", 0.3).startswith("Idle for 0.3 s")
    assert re.match(f"Polling .*{culprit('idle_server.py')}", why(hung, "--for", 0.5))
    of_parent = why(target.pid, "--for", 0.5)
    assert "Stuck" not in of_parent and f"pid {hung}: Polling" in of_parent


LOOPS = {
    "idle": "import asyncio\nasync def main():\n"
    "    await (await asyncio.start_server(print, '127.0.0.1', 0)).serve_forever()\n"
    "asyncio.run(main())",
    "stuck": "import asyncio\nasync def main():\n    await asyncio.Future()\nasyncio.run(main())",
    "moving": "import time\nfor step in range(10**9):\n    time.sleep(0.02)",
}


@pytest.mark.parametrize("state", LOOPS)
def test_only_a_loop_that_listens_is_idle_and_one_that_counts_is_moving(start, state):
    pid = start(PYTHON, "-c", LOOPS[state]).pid
    wait_until(lambda: states_of(pid) == "S")
    wait_until(lambda: re.search("epoll_wait|nanosleep", str(dump(pid)["threads"][0]["frames"][0])))
    (process,) = json.loads(why(pid, "--for", 0.3, "--json"))["processes"]
    assert process["progress"]["state"] == state


@pytest.mark.parametrize("name", ["python-3.13t", "python-3.14t"])
def test_a_collection_that_cannot_stop_a_thread_is_stuck_behind_it(start, name, tmp_path):
    source = (FOLDER / "stop_the_world.py").read_text()
    target = start(matrix.program(name), FOLDER / "stop_the_world.py").ready(idle=False)
    wait_until(lambda: "stop-the-world" in str(dump(target.pid)))
    text = why(target.pid, "--for", 0.3)
    assert text.startswith("Stuck") and "Moving" not in text
    assert re.search(
        rf"waits for thread \d+ \(driver\) to stop.*{culprit('stop_the_world.py')}", text
    )
    # A call that detaches its thread is in no one's way.
    (tmp_path / "detached.py").write_text(source.replace("PyDLL", "CDLL") + "time.sleep(3600)\n")
    assert "to stop" not in why(start(matrix.program(name), tmp_path / "detached.py").ready().pid)


def test_a_cycle_that_an_alarm_may_end_is_no_deadlock(start, tmp_path):
    target = start(PYTHON, FOLDER / "alarm_pending.py").ready()
    assert "unless an alarm is set" in why(target.pid) and "deadlocks" not in dump(target.pid)
    assert "deadlocks" not in dump(target.abort())
    source = (FOLDER / "alarm_pending.py").read_text()
    (tmp_path / "plain.py").write_text(re.sub(r"(?m)^signal\..*", "", source))
    assert why(start(PYTHON, tmp_path / "plain.py").ready().pid).startswith("Deadlock")
    target = start(PYTHON, FOLDER / "alarm_pending.py").ready()
    os.kill(target.pid, signal.SIGALRM)
    assert target.read_line() == "gave up\n"


@pytest.mark.parametrize("way", ["by_hand", "by_helper", "by_manager", "never"])
def test_a_lock_that_is_let_go_inside_its_block_is_not_held_there(start, way):
    text = why(start(PYTHON, FOLDER / "lent_lock.py", way).ready().pid)
    assert ("(lender)" if way == "never" else "holder is unknown") in text.splitlines()[0]


def test_a_batch_that_is_being_pinned_is_not_the_workers_fault(start):
    target = start(matrix.program("torch"), FOLDER / "pinned_loader.py").ready(idle=False)
    wait_until(lambda: "pin-memory" in why(target.pid))
    first = why(target.pid).splitlines()[0]
    assert first.endswith(f"{culprit('pinned_loader.py')}.") and "worker" not in first


def test_a_chain_passes_the_fork_server_and_the_idle_workers_by(start):
    target = start(PYTHON, FOLDER / "forkserver_pool.py").ready(idle=False)
    # The other workers have their last pages to fetch.
    wait_until(lambda: run(PYFRAMES, "dump", "--children", target.pid).stdout.count(" fetch ") == 1)
    assert why(target.pid).splitlines()[0].endswith(f"fetch at {culprit('forkserver_pool.py')}.")


def test_only_a_process_that_was_named_is_expected_to_have_python(start):
    shell = start("sh", "-c", f"{PYTHON} -c 'print(flush=True); input()'; :").ready()
    assert "no CPython" in run(PYFRAMES, "dump", shell.pid).stderr
    assert run(PYFRAMES, "dump", "--children", shell.pid).stderr == ""
    launcher = start("mpirun", "--allow-run-as-root", "-n", 1, "sh", "-c", "echo; sleep 600")
    wait_until(lambda: children_of(launcher.ready(idle=False).pid))
    assert "no CPython" not in run(PYFRAMES, "why", launcher.pid).stderr


SERVED = """
import sys, threading, time
done = threading.Event()
def serve():
    while sys.argv[1:]:
        end = time.monotonic() + 0.02
        while time.monotonic() < end: pass
        done.set()
        time.sleep(0.005)
threading.Thread(target=serve).start()
print(flush=True)
while True: done.wait(0.05), done.clear()
"""


@pytest.mark.parametrize("arguments, is_polling", [([], True), (["served"], False)])
def test_a_timed_wait_that_another_thread_ends_is_no_polling(start, arguments, is_polling):
    target = start(PYTHON, "-c", SERVED, *arguments).ready(idle=False)
    assert ("Polling" in why(target.pid, "--for", 0.5)) == is_polling
