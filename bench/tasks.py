"""100,000 asyncio tasks: on a timer, on one queue, and behind a lock that one of them holds."""

import asyncio


async def poll() -> None:
    await asyncio.sleep(36000)


async def consume(queue: asyncio.Queue) -> None:
    await asyncio.wait_for(queue.get(), None)


async def update(lock: asyncio.Lock) -> None:
    async with lock:
        await poll()


async def main() -> None:
    queue: asyncio.Queue = asyncio.Queue()
    lock = asyncio.Lock()
    kinds = [poll, lambda: consume(queue), lambda: update(lock)]
    everything = asyncio.gather(*(kinds[number % 3]() for number in range(100000)))
    asyncio.get_running_loop().call_soon(lambda: print("ready", flush=True))
    await everything


asyncio.run(main())
