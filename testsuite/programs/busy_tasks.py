"""Tasks or greenlets that fight over locks for ever, and always get on."""

import contextlib
import itertools
import sys


def run_asyncio():
    import asyncio

    @contextlib.asynccontextmanager
    async def guarded(lock):
        async with lock:
            yield

    async def take(first, second):
        async with guarded(first):
            await asyncio.sleep(0)
            async with second:
                await asyncio.sleep(0)

    async def in_order(locks):
        for first, second in itertools.cycle(itertools.combinations(locks, 2)):
            await asyncio.gather(take(first, second), take(first, second))

    async def back_off():
        """These do cross, and their timeout gets them out."""
        one, other = asyncio.Lock(), asyncio.Lock()
        while True:
            pair = asyncio.gather(take(one, other), take(other, one), return_exceptions=True)
            with contextlib.suppress(asyncio.TimeoutError):
                await asyncio.wait_for(pair, 0.002)

    async def take_turns(condition):
        while True:
            async with condition:
                condition.notify()
                await condition.wait()

    async def pass_on(source, sink):
        await sink.put(0)
        while True:
            await sink.put(await source.get())
            await asyncio.get_running_loop().run_in_executor(None, int)

    async def main():
        locks, condition = [asyncio.Lock() for _ in range(3)], asyncio.Condition()
        there, back = asyncio.Queue(2), asyncio.Queue(2)
        print("ready", flush=True)
        await asyncio.gather(
            *(in_order(locks) for _ in range(3)),
            *(take_turns(condition) for _ in range(2)),
            back_off(),
            pass_on(there, back),
            pass_on(back, there),
        )

    asyncio.run(main())


def run_gevent():
    from gevent import monkey

    monkey.patch_all()
    import threading

    import gevent
    from gevent.lock import RLock

    def take(first, second):
        with first:
            gevent.sleep(0)
            with second:
                gevent.sleep(0)

    def in_order():
        for pair in itertools.cycle(itertools.combinations(locks, 2)):
            gevent.joinall([gevent.spawn(take, *pair) for _ in range(2)])

    def back_off(first, second):
        while True:
            with gevent.Timeout(0.002, False):
                take(first, second)

    def take_turns():
        while True:
            with condition:
                condition.notify()
                condition.wait()
            gevent.sleep(0)

    locks, condition = [threading.Lock(), RLock(), threading.RLock()], threading.Condition()
    one, other = threading.Lock(), RLock()
    workers = [gevent.spawn(work) for work in (in_order, in_order, take_turns, take_turns)]
    workers += [gevent.spawn(back_off, one, other), gevent.spawn(back_off, other, one)]
    print("ready", flush=True)
    gevent.joinall(workers, raise_error=True)


{"asyncio": run_asyncio, "gevent": run_gevent}[sys.argv[1]]()
