"""What a user of pdb does every day: steps through libraries and awaits, and exceptions."""

import asyncio
import contextlib
import multiprocessing
import sys


@contextlib.contextmanager
def section():
    yield  # stop: own


async def fetch(delay):
    await asyncio.sleep(delay)  # stop: await
    return delay  # stop: after


async def both():
    await asyncio.gather(fetch(0.3), fetch(0.01))


def reject(kind, text):
    raise kind(text)  # stop: raise


def double(n):
    return n * 2  # stop: result


def count():
    total = 0
    for n in range(3):  # stop: loop
        total += double(n)  # stop: body
    for n in range(200_000):  # stop: long loop
        total += n
    return total  # stop: counted


def work(job):
    print(job)  # stop: child


with section():  # stop: wrapped
    asyncio.run(both())
for kind, text in (KeyError, "key"), (ValueError, "ten"):
    with contextlib.suppress(kind):  # stop: handler
        reject(kind, text)
print("=", double(21), flush=True)  # stop: call
count()
if "child" in sys.argv:  # stop: counted all
    child = multiprocessing.get_context("fork").Process(target=work, args=["resize"])
    child.start(), child.join()
reject(RuntimeError, "last")  # stop: last
