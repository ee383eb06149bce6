"""Healthy pairs of processes and of threads, which wait for each other all the time. The argument
names the kind. Each process has no thread but those that take part, so none hides a false cycle."""

import contextlib
import ctypes
import fcntl
import multiprocessing
import os
import socket
import subprocess
import sys
import threading
import time

context = multiprocessing.get_context("fork")


def in_two_processes(step):
    side = int(not os.fork())
    while True:
        step(side)


def in_threads(*steps):
    def repeat(step):
        while True:
            step()

    for step in steps[1:]:
        threading.Thread(target=repeat, args=[step]).start()
    repeat(steps[0])


def pipes():
    channels, block = [os.pipe(), os.pipe()], bytes(1 << 18)
    side = int(not os.fork())
    os.close(channels[side][1])
    os.close(channels[1 - side][0])
    with open(channels[side][0], "rb") as inbox, open(channels[1 - side][1], "wb") as outbox:
        if side:
            outbox.write(block)
        while True:
            outbox.flush()
            outbox.write(inbox.read(len(block)))


def sockets():
    ends = socket.socketpair()
    ends[0].send(b"x")
    side = int(not os.fork())
    ends[1 - side].close()
    while True:
        ends[side].send(ends[side].recv(1))


def children():
    while True:
        subprocess.run(["head", "-c", "300000", "/dev/zero"], stdout=subprocess.PIPE, check=True)


def semaphores():
    locks = [context.Lock(), context.RLock()]

    def step(side):
        for lock in locks[:: 1 if side else -1]:
            with lock:
                time.sleep(0.0002)

    in_two_processes(step)


def crowd():
    lock = context.Lock()
    os.fork()

    def step(_):
        with lock:
            time.sleep(0.0002)

    in_two_processes(step)


def batons():
    locks = [context.Lock(), context.Lock()]
    locks[1].acquire()
    in_two_processes(lambda side: (locks[side].acquire(), locks[1 - side].release()))


def queues():
    with context.Pool(2) as pool:
        while True:
            pool.map(abs, range(8))


def files():
    def step(side):
        for name in "ab"[:: 1 if side else -1]:
            with open(name, "w") as file:
                (fcntl.flock if name == "a" else fcntl.lockf)(file, fcntl.LOCK_EX)
                time.sleep(0.0002)

    in_two_processes(step)


def generators():
    first, second, baton, handed = threading.Lock(), threading.Lock(), threading.Lock(), []
    has_one = threading.Semaphore(0)

    def rows(lock):
        with lock:
            yield

    locked = contextlib.contextmanager(rows)

    def nest():
        with locked(first), locked(second):
            time.sleep(0.0002)

    def begin():
        generator = rows(baton)
        next(generator)
        handed.append(generator)
        has_one.release()
        with baton:
            pass

    def end():
        has_one.acquire()
        list(handed.pop())

    in_threads(nest, nest, begin, end)


def once():
    """Each fork starts with its guards and flags unset, and has OpenMP's pool to itself."""
    library = ctypes.CDLL(sys.argv[2])
    slow = ctypes.CFUNCTYPE(ctypes.c_int)(lambda: time.sleep(0.004) or 0)

    def use():
        library.table(slow, slow, slow, slow)
        library.open_once(slow)
        library.start_once(slow)
        library.in_parallel()

    while True:
        if not os.fork():
            other = threading.Thread(target=use)
            other.start()
            use()
            other.join()
            os._exit(0)
        os.wait()


print(flush=True)
globals()[sys.argv[1]]()
