"""The things that an exception can end, and look-alikes. Its argument picks one."""

import asyncio
import contextlib
import json
import sys
import threading


def parse(text):
    return json.loads(text)  # stop: parse


def load(name):
    return parse(f"[{name}")  # stop: load


async def job():
    with contextlib.nullcontext():
        await asyncio.sleep(0)
        load("task")


async def waits():
    await asyncio.wait([asyncio.ensure_future(job())])


async def cancels():
    task = asyncio.ensure_future(asyncio.sleep(100))
    await asyncio.sleep(0)
    task.cancel()
    await asyncio.wait([task])


def in_thread(*work):
    thread = threading.Thread(target=work[0], args=work[1:])
    thread.start()
    thread.join()


if sys.argv[1] == "own hook":
    sys.excepthook = lambda *_: None
    load("own hook")
if sys.argv[1] == "own hook and block":
    sys.excepthook = lambda *_: None
    with contextlib.nullcontext():
        load("block")  # stop: block
with contextlib.nullcontext():
    in_thread(sys.exit)
    asyncio.run(cancels())
    try:
        load("handled")
    except ValueError:  # stop: except
        sys.excepthook(*sys.exc_info())
    in_thread(load, "thread")
    asyncio.run(waits())
    load("program")  # stop: last
