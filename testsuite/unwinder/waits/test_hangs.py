"""What the threads of one process wait for."""

import re

import matrix
import pytest
from debuggers import debug
from targets import PYFRAMES, dump, run, states_of, wait_until


def waits_of(process):
    names = {thread["tid"]: thread.get("name") for thread in process["threads"]}
    return {
        thread["name"]: (wait["kind"], wait.get("name"), names.get(wait.get("holder")))
        for thread in process["threads"]
        if (wait := thread.get("waits_for"))
    }


@pytest.mark.parametrize("name", matrix.PYTHONS)
def test_each_wait_has_its_name_and_only_a_holder_that_is_known(name, python, natives):
    target = python(name, "waits.py", natives).ready()
    process = dump(target.pid)
    found = waits_of(process)
    expected = {
        "entered": ("lock", "entered", "holder"),
        "bare": ("lock", "bare", None),
        "left": ("lock", "left", None),
        "lent": ("lock", "lent", None),
        "reentrant": ("rlock", "reentrant", "holder"),
        "attribute": ("lock", "self.guard", "holder"),
        "item": ("lock", "table['rows'][0]", "holder"),
        "mutex": ("mutex", "ledger", "holder"),
        "join": ("thread", None, "holder"),
        "event": ("notification", "never", None),
        "imports": ("import", None, "holder-imports"),
    }
    if name != "python-2.7":
        expected["timed"] = expected["entered"]
        expected["module"] = ("import", "slow_module", "holder-module")
    assert found.pop("holder-lends")[0] == "notification"
    assert found == expected and "deadlocks" not in process
    assert waits_of(dump(target.abort())).items() >= expected.items()


@pytest.mark.parametrize("name", matrix.PYTHONS)
def test_a_deadlock_is_reported_with_both_locks(name, python):
    target = python(name, "hang_deadlock.py").ready()
    process = dump(target.pid)
    names = {thread["tid"]: thread["name"] for thread in process["threads"]}
    (deadlock,) = process["deadlocks"]
    assert sorted(names[tid] for tid in deadlock["tids"]) == ["audit-thread", "transfer-thread"]
    first = run(PYFRAMES, "why", target.pid).stdout.splitlines()[0]
    assert re.match(r"Deadlock.*transfer.*`journal`.*audit.*`accounts`", first)
    assert first in run(PYFRAMES, "dump", target.abort()).stdout


@pytest.mark.parametrize("debugger", ["gdb-minimal", "cuda-gdb-12.1"])
def test_a_debugger_reports_the_deadlock_too(debugger, python):
    target = python("python-3.12", "hang_deadlock.py").ready()
    (why,) = debug(debugger, ["-p", target.pid], ["pyframes why"])
    assert re.match(r"Deadlock.*`journal`.*`accounts`", why)


def test_a_cycle_through_the_gil_is_a_deadlock(start, natives):
    code = f"""
import ctypes, threading, time
free, holding = ctypes.CDLL("{natives}"), ctypes.PyDLL("{natives}")
free.lock_ledger()
threading.Timer(0.1, holding.lock_ledger).start()
print(flush=True)
time.sleep(0.3)
"""
    target = start(matrix.program("python-3.12"), "-c", code).ready(idle=False)
    wait_until(lambda: "deadlocks" in dump(target.pid))
    why = run(PYFRAMES, "why", target.pid).stdout
    assert "waits for the GIL, held by" in why and "waits for the mutex `ledger`, held by" in why


def test_a_wait_with_a_timeout_is_no_deadlock(start):
    code = "import threading\nl = threading.Lock()\nwith l:\n print(flush=True); l.acquire(%s)"
    for timeout in "", "timeout=3600":
        target = start(matrix.program("python-3.12"), "-c", code % timeout).ready()
        assert ("deadlocks" in dump(target.pid)) == (not timeout)


def test_a_lock_whose_holder_has_ended(start):
    code = (
        "import threading\nl = threading.RLock()\nt = threading.Thread(target=l.acquire)\n"
        "t.start(); t.join(); print(flush=True); l.acquire()"
    )
    target = start(matrix.program("python-3.12"), "-c", code).ready()
    assert "it has ended" in run(PYFRAMES, "why", target.pid).stdout


@pytest.mark.parametrize("name", ["python-3.8", "python-3.12"])
def test_a_thread_in_uninterruptible_sleep_has_its_frames(name, start, natives):
    code = f"import ctypes\nprint(flush=True)\nctypes.CDLL('{natives}').sleep_uninterruptibly()"
    target = start(matrix.program(name), "-c", code).ready(idle=False)
    wait_until(lambda: states_of(target.pid) == "D")
    process = dump(target.pid)
    (thread,) = process["threads"]
    assert thread["tid"] == target.pid and thread["frames"][-1]["function"] == "<module>"
    assert "uninterruptible" in process["warnings"][0] and states_of(target.pid) == "D"


HANDS_OVER = """
import os, sys, threading
sys.setswitchinterval(1e-6)
def spin():
    while True:
        os.getcwd()
for _ in range(4):
    threading.Thread(target=spin, daemon=True).start()
print(flush=True)
input()
"""


def test_the_handover_of_the_gil_is_no_deadlock(start):
    """About one look in fifty finds the holder waiting for the GIL's own mutex."""
    pid = start(matrix.program("python-3.12"), "-c", HANDS_OVER).ready(idle=False).pid
    for _ in range(200):
        assert "Deadlock" not in run(PYFRAMES, "why", pid).stdout
