"""100,000 asyncio tasks: on a timer, on one queue, and behind a lock that one of them holds."""

import asyncio


async def poll():
    await asyncio.sleep(36000)


async def consume(queue):
    await asyncio.wait_for(queue.get(), None)


async def update(lock):
    async with lock:
        await poll()


async def main():
    queue, lock = asyncio.Queue(), asyncio.Lock()
    kinds = [poll, lambda: consume(queue), lambda: update(lock)]
    everything = asyncio.gather(*(kinds[number % 3]() for number in range(100000)))
    asyncio.get_running_loop().call_soon(lambda: print("ready", flush=True))
    await everything


asyncio.run(main())
