"""Locks whose `with` blocks are out of sight. The thread of each lock's name waits for it."""

import contextlib
import signal
import threading

helper, nested, stacked, condition, iterated, kept, shared = (threading.Lock() for _ in range(7))
finished, unstarted, passed = (threading.Lock() for _ in range(3))
ready = threading.Semaphore(0)


@contextlib.contextmanager
def locked(lock):
    with lock:
        yield  # the helper's


@contextlib.contextmanager
def transaction():
    with locked(nested):
        yield


def rows(lock):
    with lock:
        yield  # the row's


def delegate(lock):
    yield from rows(lock)


def mention(lock):
    for _ in [lock.release, lock]:
        with contextlib.suppress(KeyError):
            yield


def rest():
    ready.release()
    signal.pause()


def hold():
    variable, ended, new, unrelated = rows(kept), rows(finished), rows(unstarted), mention(passed)
    next(variable), list(ended), next(unrelated)
    for lock in finished, unstarted, passed:
        lock.acquire()
    with locked(helper), transaction(), threading.Condition(condition):
        with contextlib.ExitStack() as stack:
            stack.enter_context(stacked)
            for _ in delegate(iterated):
                rest()
    return new


def share(generator):
    rest()


def start(name, target, *arguments):
    threading.Thread(name=name, target=target, args=arguments, daemon=True).start()


def wait(name):
    with globals()[name]:
        pass


def main():
    generator = rows(shared)
    next(generator)
    start("holder", hold)
    start("sharer", share, generator)
    ready.acquire()
    ready.acquire()
    for (
        name
    ) in "helper nested stacked condition iterated kept shared finished unstarted passed".split():
        start(name, wait, name)
    print(flush=True)
    signal.pause()


main()
