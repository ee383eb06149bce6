"""`lender` is inside `with` on a Lock, and may have let it go in the way that the argument
names."""

import contextlib
import sys
import threading
import time

lock, slots, is_inside = threading.Lock(), threading.Semaphore(), threading.Event()


def rest():
    is_inside.set()
    time.sleep(3600)


def let_go():
    lock.release()


@contextlib.contextmanager
def unlocked():
    lock.release()
    yield


def by_hand():
    with lock:
        lock.release()
        rest()


def by_helper():
    with lock:
        let_go()
        rest()


def by_manager():
    with lock, unlocked():
        rest()


def never():
    with lock:
        slots.release()
        rest()


threading.Thread(target=globals()[sys.argv[1]], name="lender").start()
is_inside.wait()
lock.acquire(blocking=False)
print("ready", flush=True)
with lock:
    pass
