"""paces.py LIBRARY KIND...: a thread for each kind, named after it. The first is the main thread.
Those in STUCK never get any further; all the others are healthy."""

import asyncio
import ctypes
import multiprocessing
import os
import queue
import subprocess
import sys
import threading
import time

native = ctypes.CDLL(sys.argv[1])


def synchronize():
    return ctypes.CDLL(os.environ["RUNTIME"]).cudaDeviceSynchronize


def beside(function, *arguments):
    thread = threading.Thread(target=function, args=arguments, name="helper", daemon=True)
    thread.start()
    return thread


def sleep_loop():
    for _step in range(10**9):
        time.sleep(0.005)


def repeat(function, *arguments):
    while True:
        function(*arguments)


def idle_loop():
    while True:
        pass


def lock_twice():
    lock = threading.Lock()
    lock.acquire()
    lock.acquire()  # lock_twice


def with_turns(function):
    beside(native.give_turns)
    repeat(function)


def contend():
    lock = threading.Lock()

    def work():
        with lock:
            sum(range(20000))

    for _ in range(3):
        beside(repeat, work)
    repeat(work)


def consume():
    items = queue.Queue(1)
    beside(repeat, items.put, None)
    repeat(items.get)


async def tick():
    while True:
        await asyncio.sleep(0.005)


def use_pool():
    with multiprocessing.get_context("fork").Pool(1) as pool:
        repeat(pool.apply, sum, [range(1000)])


def lopsided():
    while True:
        time.sleep(0.019)  # mostly
        time.sleep(0.001)


STUCK = {
    "sleep": lambda: time.sleep(3600),
    "event": lambda: threading.Event().wait(),
    "lock_twice": lock_twice,
    "gpu": lambda: synchronize()(ctypes.c_long(3600_000)),
    "spin": native.spin,
    "spin_and_yield": native.spin_and_yield,
    "poll_and_sleep": native.poll_and_sleep,
    "spin_lock": native.take_spin_lock_twice,
    "spin_with_gil": ctypes.PyDLL(sys.argv[1]).spin,
    "idle_child": lambda: subprocess.run(["sleep", "3600"]),
}
HEALTHY = {
    "idle_loop": idle_loop,
    "sleep_loop": sleep_loop,
    "lopsided": lopsided,
    "long_sum": lambda: sum(range(10**14)),
    "contend": contend,
    "consume": consume,
    "join": lambda: beside(idle_loop).join(),
    "asyncio": lambda: asyncio.run(tick()),
    "pool": use_pool,
    "children": lambda: repeat(subprocess.run, ["true"]),
    "busy_child": lambda: subprocess.run([sys.executable, "-c", "while True: pass"]),
    "gpu_loop": lambda: repeat(synchronize(), ctypes.c_long(5)),
    "native_gpu_loop": lambda: native.launch_for_ever(synchronize()),
    "spin_loop": lambda: with_turns(native.await_turn),
    "poll_loop": lambda: with_turns(native.nap_until_turn),
    "native_yield_loop": lambda: with_turns(native.take_turns),
    "nap_loop": lambda: repeat(native.nap),
    "count_and_sleep": native.count_and_sleep,
    "count": native.count,
    "openmp": native.share_unevenly,
    "converge": native.converge,
    "scan": native.scan,
    "call_back": lambda: native.call_back(ctypes.CFUNCTYPE(None)(lambda: None)),
}

if __name__ == "__main__":
    kinds = {**STUCK, **HEALTHY}
    first, *others = sys.argv[2:]
    for kind in others:
        threading.Thread(target=kinds[kind], name=kind, daemon=True).start()
    threading.current_thread().name = first
    print("ready", flush=True)
    kinds[first]()
