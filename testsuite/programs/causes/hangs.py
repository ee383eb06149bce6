"""Hangs whose cause is in memory, and look-alikes. The argument names one."""

import asyncio
import atexit
import concurrent.futures
import contextlib
import ctypes
import multiprocessing
import os
import queue
import signal
import sys
import threading
import time

never = threading.Event()


def ready():
    print("ready", flush=True)


def wait():
    ready()
    never.wait()  # wait


def fail():
    raise ValueError("no labels")  # fail


def in_finally():
    try:
        fail()
    finally:
        wait()


def in_exit():
    with contextlib.ExitStack() as stack:
        stack.callback(wait)
        fail()


def before_raise():
    try:
        fail()
    except ValueError:
        wait()
        raise


def sleeps_in_finally():
    try:
        fail()
    finally:
        ready()
        time.sleep(3600)


def past_routine_one():
    try:
        fail()
    finally:
        try:
            queue.Queue().get_nowait()
        except queue.Empty:
            wait()


def at_exit():
    atexit.register(wait)
    fail()


def retries():
    for attempt in range(9):
        try:
            fail()
        except ValueError as error:
            with threading.Lock():
                wait()
            if attempt == 8:
                raise RuntimeError from error


def retries_with_finally():
    while True:
        try:
            try:
                fail()
            finally:
                ready()
                time.sleep(3600)
        except ValueError:
            pass


def finally_without_error():
    try:
        pass
    finally:
        wait()


class Client:
    def __init__(self, loop):
        self.loop, self.on_error = loop, self.close

    async def close(self):
        pass

    def __del__(self):  # a cycle keeps it for the collector
        ready()
        asyncio.run_coroutine_threadsafe(self.close(), self.loop).result()  # finalizer


def start_loop():
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="io-loop", daemon=True).start()
    return loop


def collector():
    async def query():
        Client(loop)
        return [[row] for row in range(100000)]  # query

    loop = start_loop()
    asyncio.run_coroutine_threadsafe(query(), loop).result()


def finalizer_of_another_thread():
    loop = start_loop()
    loop.call_soon_threadsafe(time.sleep, 3600)
    Client(loop).on_error = None


def handler():
    def save(number, frame):
        ready()
        with guard:  # handler
            pass

    guard = threading.Lock()
    signal.signal(signal.SIGUSR1, save)
    with guard:
        os.kill(os.getpid(), signal.SIGUSR1)  # interrupted
        time.sleep(3600)


def handler_sets_event(is_awaited=True):
    def stop(number, frame):
        if frame.f_back.f_code.co_name != "wait" or awaited._cond._lock._semlock._is_mine():
            return  # it is not asleep yet
        signal.setitimer(signal.ITIMER_REAL, 0)
        ready()
        done.set()  # sets

    context = multiprocessing.get_context("fork")
    done = context.Event()
    if not is_awaited:
        sleeper = context.Process(target=done.wait)
        sleeper.start()
        while not done._cond._sleeping_count.get_value():
            time.sleep(0.01)
        done.is_set()  # once the sleeper has let the lock go
        os.kill(sleeper.pid, signal.SIGSTOP)
        os.waitid(os.P_PID, sleeper.pid, os.WSTOPPED | os.WNOWAIT)
    awaited = done if is_awaited else context.Event()
    signal.signal(signal.SIGALRM, stop)
    signal.setitimer(signal.ITIMER_REAL, 0.1, 0.1)
    awaited.wait()  # awaits the event


def handler_sets_anothers_event():
    handler_sets_event(False)


def future_with_gil(kind=ctypes.PyDLL):
    solve = kind(sys.argv[2]).solve
    ready()
    solve(kind is ctypes.PyDLL)  # solve


def future_without_gil():
    future_with_gil(ctypes.CDLL)


def upload():
    queue.Queue().get()  # upload


def no_daemon():
    threading.Thread(target=never.wait, daemon=True).start()
    threading.Thread(target=upload, name="uploader").start()
    ready()


def joins():
    no_daemon()
    threading.enumerate()[-1].join()


def destructor():
    ctypes.CDLL(sys.argv[2]).start_logger()
    ready()


def resize(image):
    if image == "kills":
        os.kill(os.getpid(), signal.SIGKILL)
    if image == "long":
        never.wait()


def map_after(pool, images):
    result = pool.map_async(resize, images, 1)
    first = {worker.pid for worker in pool._pool}
    while len({worker.pid for worker in pool._pool} - first) < 1:
        time.sleep(0.01)
    ready()
    result.get()  # map


def lost_task():
    map_after(multiprocessing.get_context("fork").Pool(3), [1, "kills", 2])


class QuotaError(Exception):
    def __init__(self, used, limit):
        super().__init__(f"{used} of {limit}")


def exceed(used):
    raise QuotaError(used, 1)


def bad_result():
    threading.excepthook = lambda _: ready()
    multiprocessing.get_context("fork").Pool(1).map(exceed, [2])  # unpickles


def long_task_after_a_death():
    map_after(multiprocessing.get_context("fork").Pool(3), ["long", "kills"])


def renews_workers():
    map_after(multiprocessing.get_context("fork").Pool(2, maxtasksperchild=1), [1, 2, "long"])


def dead_producer(image="kills"):
    context = multiprocessing.get_context("fork")
    results = context.Queue()
    context.Process(target=resize, args=[image], name="producer").start()
    ready()
    results.get()  # get


def finished_producer():
    dead_producer("ends well")


def executor_waits():
    ready()
    concurrent.futures.ThreadPoolExecutor().submit(never.wait).result()


def executor_waits_beside_a_death():
    multiprocessing.get_context("fork").Process(target=resize, args=["kills"]).start()
    executor_waits()


def die_while_sending():
    def send_half(connection, data):
        os.write(connection.fileno(), len(data).to_bytes(4, "big") + data[:1])
        resize("kills")

    multiprocessing.connection.Connection._send_bytes = send_half


def half_a_result():
    executor = concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("fork"))
    future = executor.submit(die_while_sending)
    ready()
    future.result()  # half


globals()[sys.argv[1]]()
