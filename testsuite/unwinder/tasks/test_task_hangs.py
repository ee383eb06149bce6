"""What `why` and `dump --tasks` make of tasks: deadlocks, their look-alikes, and crowds."""

import json
import os
import re

import afterwards
import matrix
import pytest
from debuggers import debug
from targets import PYFRAMES, dump, environment, frames_of, run

LOOKS = int(os.environ.get("PYFRAMES_TEST_LOOKS", 25))

GREENLETS = """
import sys, threading
import gevent, gevent.event, gevent.lock
def take(first, second, seconds):
    with first, gevent.Timeout(seconds):
        gevent.sleep(0)
        with second:
            pass
def handle():
    gevent.event.Event().wait()
stock, orders = gevent.lock.RLock(), gevent.lock.RLock()
if sys.argv[1] == "parked":
    workers = [gevent.spawn(handle) for _ in range(3)]
else:
    seconds = 36000 if sys.argv[1] == "timeout" else None
    workers = [gevent.spawn(take, stock, orders, seconds), gevent.spawn(take, orders, stock, None)]
for _ in range(5):
    gevent.sleep(0)
gevent.get_hub().loop.run_callback(lambda: print(flush=True))
gevent.sleep(36000)
"""

RESUMED = """
import asyncio, functools, sys, time
async def take(first, second):
    async with first:
        await asyncio.sleep(0)
        async with second:
            pass
class Slow:
    # Keeps the task where it is being resumed, and has yet to reach what it awaits.
    def __init__(self, coroutine):
        self._coro = coroutine
    def __await__(self):
        return self
    def __next__(self):
        self._coro.send(None)
        Slow.__next__ = staticmethod(functools.partial(time.sleep, 36000))
        future = asyncio.ensure_future(asyncio.sleep(0.05))
        future.add_done_callback(lambda _: print(flush=True))
        future._asyncio_future_blocking = True
        return future
async def main():
    one, other = asyncio.Lock(), asyncio.Lock()
    pair = asyncio.gather(take(one, other), take(other, one))
    await Slow(asyncio.wait_for(pair, 36000 if sys.argv[1] == "timeout" else None))
asyncio.run(main())
"""

CROWD = """
import asyncio, os
async def serve(queue, api_token):
    await queue.get()
async def main():
    queue, secret = asyncio.Queue(), os.environ["API_TOKEN"]
    tasks = [asyncio.create_task(serve(queue, secret)) for _ in range(300)]
    tasks[0].set_name("GET /?key=" + secret)
    await asyncio.sleep(0)
    print(flush=True)
    await asyncio.gather(*tasks)
asyncio.run(main())
"""

DAMAGE = """
import asyncio, ctypes, gc
async def inner():
    await asyncio.sleep(36000)
async def outer(work):
    await work
async def main():
    work = inner()
    tasks = [asyncio.create_task(outer(work), name="damaged"), asyncio.create_task(inner())]
    await asyncio.sleep(0)
    gc.disable()
    words = (ctypes.c_uint64 * (work.__sizeof__() // 8)).from_address(id(work))
    words[list(words).index(id(work.cr_await))] = %s
    print(flush=True)
    await asyncio.sleep(36000)
asyncio.run(main())
"""


def why(target):
    return json.loads(run(PYFRAMES, "why", "--json", target).stdout)["processes"][0]


def cycles_of(process):
    """The names of each deadlock's tasks, and how many threads it has."""
    names = {task["id"]: task["name"] for task in process["tasks"]}
    return [
        (sorted(names[id] for id in cycle.get("tasks", [])), len(cycle["tids"]))
        for cycle in process.get("deadlocks", [])
    ]


@pytest.mark.parametrize("name", ["python-3.8", "python-3.12", "python-3.14t", "python-3.15"])
def test_why_opens_with_a_deadlock_of_tasks_live_and_from_a_core(name, python):
    target = python(name, "task_cycles.py", "locks").ready()
    live = run(PYFRAMES, "why", target.pid).stdout.splitlines()[0]
    (dead,) = why(target.abort())["deadlocks"]
    for first in live, dead["summary"]:
        assert first.startswith("Deadlock: ")
        assert re.search(r"`sell` in take [^;]*`orders`, held by task `refund`", first)
        assert re.search(r"`refund` in take [^;]*`stock`, held by task `sell`", first)


@pytest.mark.parametrize(
    ("arguments", "tasks", "threads"),
    [
        (["locks", "uvloop"], ["refund", "sell"], 0),
        (["nested"], ["sell"], 0),
        (["child"], ["scenario", "sell"], 0),
        (["each_other"], ["refund", "sell"], 0),
        (["thread_lock"], [], 1),
        (["executor"], ["Task-3", "scenario"], 1),
    ],
)
def test_other_cycles_are_deadlocks(arguments, tasks, threads, python):
    target = python("gevent-3.12", "task_cycles.py", *arguments).ready()
    process = why(target.pid)
    assert cycles_of(process) == [(tasks, threads)]
    assert {task["thread"] for task in process["tasks"]} == {target.pid}


@pytest.mark.parametrize(
    ("name", "scenario"),
    [
        ("python-3.8", "under_wait_for"),
        ("python-3.14", "under_wait_for"),
        ("python-3.11", "under_timeout"),
        ("python-3.15", "under_timeout"),
        ("gevent-3.12", "under_anyio"),
        ("python-3.13", "cancelled_later"),
        ("python-3.13", "first_of_two"),
        ("python-3.13", "lock_as_signal"),
    ],
)
def test_a_cycle_with_a_way_out_is_no_deadlock(name, scenario, python):
    process = why(python(name, "task_cycles.py", scenario).ready().pid)
    assert "lock" in [task["waits_for"]["kind"] for task in process["tasks"]]
    assert cycles_of(process) == []


def test_a_task_that_blocks_its_loop_has_its_threads_frames(python):
    target = python("python-3.13", "task_cycles.py", "blocked_loop").ready()
    process = dump(target.pid, "--tasks")
    tasks = {task["name"]: task for task in process["tasks"]}
    assert (tasks["sell"]["state"], tasks["refund"]["state"]) == ("running", "ready")
    assert frames_of(tasks["sell"]) == frames_of(process["threads"][0])[:1]
    assert "`sell`" in run(PYFRAMES, "why", target.pid).stdout.splitlines()[0]


@pytest.mark.parametrize(
    ("scenario", "opening"),
    [
        ("parked", r"3 greenlets in handle .* Event"),
        ("crossed", r"Deadlock: greenlet .* RLock `(stock|orders)`, held by greenlet"),
        ("timeout", r"(?!.*Deadlock).* RLock"),
    ],
)
def test_why_opens_with_what_greenlets_wait_for(scenario, opening, start):
    target = start(matrix.program("gevent-3.12"), "-c", GREENLETS, scenario).ready()
    assert re.match(opening, run(PYFRAMES, "why", target.pid).stdout, re.S)


@pytest.mark.parametrize(
    ("name", "library"),
    [
        ("python-3.8", "asyncio"),
        ("python-3.12", "asyncio"),
        ("python-3.14t", "asyncio"),
        ("gevent-21", "gevent"),
        ("gevent-3.15", "gevent"),
    ],
)
def test_a_busy_program_never_gets_a_deadlock(name, library, python):
    target = python(name, "busy_tasks.py", library).ready(idle=False)
    holders = 0
    for _ in range(LOOKS):
        process = why(target.pid)
        assert "deadlocks" not in process, process["deadlocks"]
        holders += any("holder_task" in task.get("waits_for", {}) for task in process["tasks"])
    assert holders and target.process.poll() is None


@pytest.mark.parametrize("name", ["python-3.8", "python-3.11", "python-3.14t"])
def test_a_timeout_counts_while_its_task_is_being_resumed(name, start):
    for case in "timeout", "none":
        process = why(start(matrix.program(name), "-c", RESUMED, case).ready().pid)
        waits = [task["waits_for"] for task in process["tasks"] if task["state"] == "suspended"]
        assert [wait.get("timeout", False) for wait in waits] == [case == "timeout"] * 2
        assert ("deadlocks" in process) == (case == "none")


def test_equal_stacks_are_put_together_and_secrets_are_hidden(start, tmp_path):
    env = environment(API_TOKEN="sk-51f0c2d9e7")
    target = start(matrix.program("python-3.13"), "-c", CROWD, env=env).ready()
    text = run(PYFRAMES, "dump", "--tasks", target.pid).stdout
    assert re.search(r"^300 tasks \(.*\), wait for the Queue `queue`$", text, re.M)
    assert text.count("python serve at") == 1
    saved = afterwards.save(tmp_path / "saved.json", "dump", "--tasks", target.pid)
    assert run(PYFRAMES, "dump", "--tasks", saved).stdout == text
    assert len(dump(target.pid, "--tasks")["tasks"]) == 301
    for options in [], ["--locals"], ["--locals", "--json"]:
        command = [PYFRAMES, "dump", "--tasks", *options, target.pid]
        assert run(*command, "--no-redact").stdout.count("sk-51f0c2d9e7") > (300 if options else 0)
        assert "sk-51f0c2d9e7" not in run(*command).stdout


@pytest.mark.parametrize("awaited", ["id(work)", "0x1000"])
def test_a_damaged_chain_of_awaits_is_a_warning(awaited, start):
    target = start(matrix.program("python-3.12"), "-c", DAMAGE % awaited).ready()
    process = dump(target.pid, "--tasks")
    (task,) = (task for task in process["tasks"] if task["name"] == "damaged")
    assert [function for function, _, _ in frames_of(task)] == ["inner", "outer"]
    assert len(process["tasks"]) == 3
    assert ["frames of some tasks" in warning for warning in process["warnings"]] == [True]


@pytest.mark.parametrize("debugger", matrix.here("gdb-minimal", "cuda-gdb-12.9"))
def test_the_debugger_lists_tasks_and_finds_their_deadlock(debugger, python):
    target = python("python-debian", "task_cycles.py", "locks").ready()
    commands = ["bt", "pyframes tasks", "pyframes why", "pyframes view brief", "bt"]
    expected = re.sub(r" +\| .*\n", "", run(PYFRAMES, "dump", "--tasks", target.pid).stdout)
    attached = debug(debugger, ["-p", target.pid], commands)
    loaded = debug(debugger, [target.command[0], target.abort()], commands)
    for before, tasks, said, _, after in attached, loaded:
        assert "Task `sell`, waits for" in tasks and expected.endswith(tasks)
        assert "Deadlock: task" in said
        assert "task_cycles.<module>" in before and "task_cycles.<module>" in after
