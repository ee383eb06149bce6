"""Tasks in every kind of wait. It prints asyncio's own account of their stacks. Python 3.7+."""

import asyncio
import contextlib
import gc
import json
import socket
import sys
import threading
import types

NEVER = 36000
FRAMES = ("cr_frame", "cr_await"), ("ag_frame", "ag_await"), ("gi_frame", "gi_yieldfrom")
WRAPPERS = "async_generator_asend async_generator_athrow coroutine_wrapper anext_awaitable".split()
tasks = {}


def chain_of(awaitable):
    """Outermost first."""
    if type(awaitable).__name__ in WRAPPERS:
        yield from chain_of(gc.get_referents(awaitable)[0])
    for frame, awaited in FRAMES:
        if getattr(awaitable, frame, None):
            yield getattr(awaitable, frame)
            yield from chain_of(getattr(awaitable, awaited))


def account_of(task):
    frames = list(chain_of(task._coro))
    assert frames[:1] == task.get_stack()
    places = [
        (getattr(f.f_code, "co_qualname", f.f_code.co_name), f.f_code.co_filename, f.f_lineno)
        for f in reversed(frames)
    ]
    name = task.get_name() if hasattr(task, "get_name") else None
    label = next((label for label in tasks if tasks[label] is task), None)
    return {"address": hex(id(task)), "label": label, "name": name, "frames": places}


def spawn(label, coroutine, make=None):
    tasks[label] = (make or asyncio.ensure_future)(coroutine)
    if sys.version_info >= (3, 8) and label != "unnamed":
        tasks[label].set_name(label)
    return tasks[label]


async def nap():
    await asyncio.sleep(NEVER)


async def recurse(depth):
    await (recurse(depth - 1) if depth else nap())


async def rows():
    try:
        yield 1
        await nap()
    finally:
        await nap()


async def relay():
    async for row in rows():
        yield row


async def iterate():
    async for _ in relay():
        pass


async def close_early():
    source = rows()
    await source.__anext__()
    await source.aclose()


async def take_next():
    source = rows()
    await anext(source)  # noqa: F821
    await anext(source, None)  # noqa: F821


class Delegate:
    def __await__(self):
        yield from nap().__await__()


@types.coroutine
def yield_future(future):
    future._asyncio_future_blocking = True
    yield future


async def wait_on(awaitable):
    await awaitable


async def hold(manager):
    async with manager:
        await nap()


async def enter(manager):
    async with manager:
        pass


@contextlib.asynccontextmanager
async def guarded(lock):
    async with lock:
        yield


async def hold_by_stack(lock):
    async with contextlib.AsyncExitStack() as stack:
        await stack.enter_async_context(lock)
        await nap()


async def await_notice(condition):
    async with condition:
        await condition.wait()


async def run_group():
    async with asyncio.TaskGroup() as group:
        spawn("member-1", nap(), group.create_task)
        spawn("member-2", nap(), group.create_task)


async def read_peer(address):
    reader, writer = await asyncio.open_connection(*address)
    await reader.read(1)


class OwnTask(asyncio.Task):
    pass


def spawn_chains(loop):
    spawn("sleeper", nap())
    spawn("unnamed", nap())
    spawn("deep", recurse(40))
    spawn("iterator", iterate())
    spawn("closer", close_early())
    spawn("delegate", wait_on(Delegate()))
    spawn("yielder", wait_on(yield_future(loop.create_future())))
    spawn("in-python", wait_on(tasks["sleeper"]), asyncio.tasks._PyTask)
    spawn("subclass", nap(), OwnTask)
    if sys.version_info >= (3, 10):
        spawn("next", take_next())
    if sys.version_info >= (3, 12):
        spawn("eager", nap(), lambda work: asyncio.Task(work, loop=loop, eager_start=True))


def spawn_task_waits():
    first, second = tasks["sleeper"], tasks["deep"]
    spawn("joiner", wait_on(first))
    spawn("gatherer", wait_on(asyncio.gather(first, asyncio.gather(second, first))))
    spawn("all", asyncio.wait([first, second]))
    spawn("any", asyncio.wait([first, second], return_when=asyncio.FIRST_COMPLETED))
    spawn("shielded", wait_on(asyncio.shield(first)))
    spawn("patient", asyncio.wait_for(spawn("limited", asyncio.Event().wait()), NEVER))
    if sys.version_info >= (3, 11):
        spawn("group", run_group())


async def main():
    loop = asyncio.get_event_loop()
    spawn_chains(loop)
    spawn_task_waits()
    plain, wrapped, stacked, bare = (asyncio.Lock() for _ in range(4))
    condition, seats, inbox = asyncio.Condition(), asyncio.Semaphore(0), asyncio.Queue()
    backlog, answer = asyncio.Queue(), loop.create_future()
    backlog.put_nowait(1)
    await bare.acquire()
    spawn("notified", await_notice(condition))
    spawn("holds-condition", hold(condition))
    spawn("holds-plain", hold(plain))
    spawn("holds-wrapped", hold(guarded(wrapped)))
    spawn("holds-stacked", hold_by_stack(stacked))
    wanted = dict(plain=plain, wrapped=wrapped, stacked=stacked, bare=bare, condition=condition)
    for label, lock in dict(wanted, seats=seats).items():
        spawn("wants-" + label, enter(lock))
    spawn("getter", inbox.get())
    spawn("drainer", backlog.join())
    spawn("asker", wait_on(answer))
    has_begun = threading.Event()
    call = loop.run_in_executor(None, lambda: has_begun.set() or threading.Event().wait())
    spawn("delegator", wait_on(call))
    has_begun.wait()
    server = socket.socket()
    server.bind(("127.0.0.1", 0))
    server.listen()
    spawn("reader", read_peer(server.getsockname()))
    await spawn("finished", asyncio.sleep(0))
    while "_wait_for_data" not in str(account_of(tasks["reader"])):
        await asyncio.sleep(0)
    loop.call_soon(report, server.getsockname()[1])
    await nap()


def report(port):
    # From 3.14 all_tasks() misses those that are written in Python.
    accounts = [account_of(task) for task in asyncio.all_tasks() | {tasks["in-python"]}]
    print(json.dumps({"port": port, "tasks": accounts}), flush=True)


asyncio.run(main())
