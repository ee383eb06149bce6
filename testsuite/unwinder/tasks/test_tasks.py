"""asyncio's tasks and greenlets, against their own account of their stacks."""

import json
import re
import shutil

import extensions
import matrix
import pytest
from targets import PROGRAMS, PYFRAMES, dump, frames_of, run
from unwinder.test_cores import copy_interpreter

ASYNCIO_PYTHONS = [
    name for name in matrix.PYTHONS if name not in ("python-2.7", "python-3.6", "python-3.7")
]
GEVENTS = ["gevent-21", "gevent-22", "gevent-3.12", "gevent-3.15"]

# For each task: the kind of its wait, the type, the name, and the tasks that it waits for.
ASYNCIO_WAITS = {
    "sleeper": ("sleep", None, None, []),
    "subclass": ("sleep", None, None, []),
    "in-python": ("task", None, None, ["sleeper"]),
    "joiner": ("task", None, None, ["sleeper"]),
    "shielded": ("task", None, None, ["sleeper"]),
    "patient": ("task", None, None, ["limited"]),
    "gatherer": ("task", "gather", None, ["deep", "sleeper"]),
    "all": ("task", "wait", None, ["deep", "sleeper"]),
    "any": ("task", "wait", None, ["deep", "sleeper"]),
    "group": ("task", "TaskGroup", None, ["member-1", "member-2"]),
    "wants-plain": ("lock", "asyncio.Lock", "plain", ["holds-plain"]),
    "wants-wrapped": ("lock", "asyncio.Lock", "wrapped", ["holds-wrapped"]),
    "wants-stacked": ("lock", "asyncio.Lock", "stacked", ["holds-stacked"]),
    "wants-condition": ("lock", "asyncio.Lock", "condition._lock", ["holds-condition"]),
    "wants-bare": ("lock", "asyncio.Lock", "bare", []),
    "wants-seats": ("semaphore", "asyncio.Semaphore", "seats", []),
    "notified": ("notification", "Condition", "condition", []),
    "getter": ("notification", "Queue", "inbox", []),
    "drainer": ("notification", "Queue", "backlog", []),
    "asker": ("notification", "Future", "answer", []),
    "delegator": ("thread", "executor", None, []),
    "reader": ("socket", None, None, []),
}
GEVENT_WAITS = {
    "sleeper": ("sleep", None, None, []),
    "waiter": ("notification", "Event", "go", []),
    "limited": ("notification", "Event", "go", []),
    "getter": ("notification", "Queue", "jobs", []),
    "guest": ("semaphore", "Semaphore", "seats", []),
    "joiner": ("task", None, None, ["sleeper"]),
    "gatherer": ("task", None, None, ["sleeper", "waiter"]),
    "reader": ("socket", None, None, []),
    "wants-mutex": ("lock", None, "mutex", ["holds-mutex"]),
    "wants-own": ("rlock", None, "own", ["holds-own"]),
    "wants-patched": ("rlock", None, "patched", ["holds-patched"]),
}


def assert_stacks_equal(process, accounts):
    """Returns the tasks that the program has a label for."""
    tasks = {task["address"]: task for task in process["tasks"]}
    assert process["warnings"] == []
    assert {address: frames_of(task) for address, task in tasks.items()} == {
        account["address"]: [tuple(frame) for frame in account["frames"]] for account in accounts
    }
    return {account["label"]: tasks[account["address"]] for account in accounts}


def waits_of(labelled, wanted):
    labels = {task["id"]: label for label, task in labelled.items()}
    waits = {}
    for label in wanted:
        wait = labelled[label]["waits_for"]
        ids = [wait["holder_task_id"]] if "holder_task_id" in wait else wait.get("awaited", [])
        waits[label] = (
            wait["kind"],
            wait.get("type"),
            wait.get("name"),
            sorted(map(labels.get, ids)),
        )
    return waits


def with_timeouts(labelled):
    waits = {label: task.get("waits_for", {}) for label, task in labelled.items()}
    return {
        label for label, wait in waits.items() if wait.get("timeout") and wait["kind"] != "sleep"
    }


@pytest.mark.parametrize("name", ASYNCIO_PYTHONS)
def test_tasks_equal_asyncios_account_live_and_from_a_core(name, python):
    target = python(name, "await_chains.py").ready()
    report = target.report()
    assert "tasks" not in dump(target.pid)
    for process in dump(target.pid, "--tasks"), dump(target.abort(), "--tasks"):
        tasks = assert_stacks_equal(process, report["tasks"])
        assert {task["address"]: task.get("name") for task in process["tasks"]} == {
            account["address"]: account["name"] for account in report["tasks"]
        }
        assert {(task["kind"], task["state"], task["thread"]) for task in process["tasks"]} == {
            ("asyncio", "suspended", target.pid)
        }
        expected = {label: wait for label, wait in ASYNCIO_WAITS.items() if label in tasks}
        assert set(ASYNCIO_WAITS) - set(expected) <= {"group"}
        assert waits_of(tasks, expected) == expected
        assert with_timeouts(tasks) == {"patient", "limited"}
        assert [tasks[label]["waits_for"].get("needs_all") for label in ("all", "any")] == [
            True,
            None,
        ]
        assert tasks["reader"]["waits_for"]["peer_address"] == f"127.0.0.1:{report['port']}"
        (worker,) = (thread["tid"] for thread in process["threads"] if thread["tid"] != target.pid)
        assert tasks["delegator"]["waits_for"]["holder"] == worker
        assert "deadlocks" not in process


def test_tasks_are_read_from_before_they_had_names(python):
    target = python("python-3.7", "await_chains.py").ready()
    tasks = assert_stacks_equal(dump(target.pid, "--tasks"), target.report()["tasks"])
    assert tasks["wants-plain"]["waits_for"]["holder_task_id"] == tasks["holds-plain"]["id"]


@pytest.mark.parametrize("name", [*GEVENTS, "greenlet-3.14t"])
def test_greenlets_equal_their_own_frames_live_and_from_a_core(name, python):
    target = python(name, "parked_greenlets.py", "plain").ready()
    untouched = dump(target.pid, "--tasks")
    target.process.stdin.write(b"\n")
    accounts = json.loads(target.read_line())["tasks"]
    assert len(accounts) == 7
    for process in untouched, dump(target.abort(), "--tasks"):
        assert assert_stacks_equal(process, accounts)[None]["name"] == "main"
        assert {(task["kind"], task["thread"]) for task in process["tasks"]} == {
            ("greenlet", target.pid)
        }


@pytest.mark.parametrize("name", GEVENTS)
def test_gevents_waits_are_named(name, python):
    target = python(name, "parked_greenlets.py", "gevent").ready()
    for process in dump(target.pid, "--tasks"), dump(target.abort(), "--tasks"):
        tasks = assert_stacks_equal(process, target.report()["tasks"])
        assert waits_of(tasks, GEVENT_WAITS) == GEVENT_WAITS
        assert tasks["thread-event"]["waits_for"]["type"] == "Event"
        assert with_timeouts(tasks) == {"limited"}
        assert tasks["sleeper"]["name"] == "sleeper"


def test_why_says_where_greenlets_are_whose_waits_are_unknown(python):
    target = python("gevent-3.12", "parked_greenlets.py", "plain").ready()
    text = run(PYFRAMES, "why", target.pid).stdout
    assert re.search(r"^Greenlet `0x\w+` in through_c at \S+ is suspended\.$", text, re.M)


def test_a_chain_is_followed_through_a_coroutine_of_cythons(start, tmp_path):
    (tmp_path / "relay.pyx").write_text("\nasync def relay(work):\n    await work\n")
    run(extensions.interpreter(), "-m", "cython", "-3", "relay.pyx", cwd=tmp_path)
    extensions.build(tmp_path / "relay.c")
    code = """import asyncio, relay
async def inner():
    print(flush=True)
    await asyncio.sleep(36000)
async def outer():
    await relay.relay(inner())
asyncio.run(outer())"""
    (task,) = dump(start(*extensions.command(tmp_path, code)).ready().pid, "--tasks")["tasks"]
    assert frames_of(task)[1:] == [
        ("inner", "<string>", 4),
        ("relay", "relay.pyx", 2),
        ("outer", "<string>", 6),
    ]
    assert task["frames"][2]["line_is_definition"]


@pytest.mark.parametrize("name", ["python-debian", "python-3.12", "python-3.14"])
def test_a_core_with_no_binaries_has_its_tasks_or_a_warning(name, start, tmp_path):
    program, env = copy_interpreter(name, tmp_path / "gone")
    target = start(program, PROGRAMS / "task_cycles.py", "locks", env=env).ready()
    live = dump(target.pid, "--tasks")["tasks"]
    core = target.abort()
    shutil.rmtree(program.parent)
    process = dump(core, "--tasks")
    assert process["tasks"] == live or any("tasks" in text for text in process["warnings"])
