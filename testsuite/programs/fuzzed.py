"""Abort with objects of every kind in sight, and a thread that waits for a lock."""

import os
import threading
import time


class Point:
    __slots__ = ("x", "__dict__")


def steps(lock):
    point, cycle = Point(), []
    point.x, point.name = 2**70, "é\U0001f600"
    cycle.append({"set": {1.5, b"b"}, (1j,): cycle, None: KeyError(True), 3: os})
    with lock:
        threading.Thread(target=lambda: lock.acquire(), name="waiter").start()
        time.sleep(0.2)
        yield os.abort()


def main(*arguments, **options):
    return list(map(next, [steps(options["lock"])]))


main(len, Point, lock=threading.Lock())
