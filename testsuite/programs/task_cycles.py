"""Tasks that wait in a cycle, and look-alikes that will get out of it. The argument picks one."""

import asyncio
import sys
import threading
import time

NEVER = 36000


async def take(first, second, both_hold):
    async with first:
        await both_hold()
        async with second:
            pass


def cross():
    """Two coroutines that take two locks in opposite orders."""
    stock, orders = asyncio.Lock(), asyncio.Lock()
    return take(stock, orders, settle), take(orders, stock, settle)


async def settle():
    for _ in range(10):
        await asyncio.sleep(0)


def spawn(coroutines):
    return [
        asyncio.create_task(work, name=name) for work, name in zip(coroutines, ["sell", "refund"])
    ]


async def locks():
    stock, orders = asyncio.Lock(), asyncio.Lock()
    await asyncio.gather(*spawn([take(stock, orders, settle), take(orders, stock, settle)]))


async def nested():
    lock = asyncio.Lock()
    await spawn([take(lock, lock, settle)])[0]


async def child():
    lock = asyncio.Lock()
    async with lock:
        await asyncio.gather(*spawn([take(lock, None, settle), asyncio.sleep(NEVER)]))


async def each_other():
    async def join(index):
        await tasks[index]

    tasks = spawn([join(1), join(0)])
    await asyncio.sleep(NEVER)


async def thread_lock():
    """The first task lets the loop go while it has the lock, and the second blocks the loop."""

    async def hold():
        with lock:
            print("ready", flush=True)
            await asyncio.sleep(NEVER)

    lock = threading.Lock()
    await asyncio.gather(*spawn([hold(), hold()]))


async def executor():
    """The call in the executor waits for a task that waits for the lock that its caller holds."""
    lock, loop = asyncio.Lock(), asyncio.get_running_loop()
    has_asked = loop.create_future()

    async def ask():
        has_asked.set_result(None)
        await take(lock, None, settle)

    async with lock:
        call = loop.run_in_executor(
            None, lambda: asyncio.run_coroutine_threadsafe(ask(), loop).result()
        )
        has_asked.add_done_callback(lambda _: print("ready", flush=True))
        await call


async def blocked_loop():
    async def compute():
        print("ready", flush=True)
        time.sleep(NEVER)

    await asyncio.gather(*spawn([compute(), settle()]))


async def under_wait_for():
    await asyncio.wait_for(asyncio.gather(*spawn(cross())), NEVER)


async def under_timeout():
    async with asyncio.timeout(NEVER), asyncio.TaskGroup() as group:
        for work in cross():
            group.create_task(work)


async def under_anyio():
    import anyio

    with anyio.fail_after(NEVER):
        await asyncio.gather(*cross())


async def cancelled_later():
    tasks = spawn(cross())
    asyncio.get_running_loop().call_later(NEVER, tasks[0].cancel)
    await asyncio.gather(*tasks)


async def first_of_two():
    lock = asyncio.Lock()
    async with lock:
        tasks = spawn([take(lock, None, settle), asyncio.sleep(NEVER)])
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)


async def lock_as_signal():
    lock = asyncio.Lock()
    asyncio.get_running_loop().call_later(NEVER, lock.release)
    async with lock:
        await lock.acquire()


async def main(scenario):
    work = asyncio.create_task(scenario(), name="scenario")
    if scenario not in (thread_lock, executor, blocked_loop):
        for _ in range(5):
            await settle()
        print("ready", flush=True)
    await work


if sys.argv[2:] == ["uvloop"]:
    import uvloop

    uvloop.run(main(globals()[sys.argv[1]]))
asyncio.run(main(globals()[sys.argv[1]]))
