"""Greenlets in every kind of wait. It prints their own account of their stacks. Python 3.7+."""

import gc
import json
import sys

import greenlet
from oracle import frames_from

NEVER = 36000
labelled = {}


def report():
    accounts = [
        {
            "address": hex(id(one)),
            "label": next((label for label in labelled if labelled[label] is one), None),
            "frames": list(frames_from(one.gr_frame)),
        }
        for one in gc.get_objects()
        if isinstance(one, greenlet.greenlet) and one.gr_frame
    ]
    print(json.dumps({"tasks": accounts}), flush=True)


def through_c(depth, then):
    """Each level has a C frame, on the part of the stack that a switch copies away."""
    return list(map(lambda _: through_c(depth - 1, then), [0])) if depth else then()


def in_generator(then):
    yield then()


def run_plain():
    back = greenlet.getcurrent().switch
    for depth in range(4):
        labelled[depth] = greenlet.greenlet(through_c)
        labelled[depth].switch(depth, back)
    labelled["generator"] = greenlet.greenlet(lambda: next(in_generator(back)))
    labelled["generator"].switch()
    labelled["new"], labelled["dead"] = greenlet.greenlet(back), greenlet.greenlet(int)
    labelled["dead"].switch()
    gc.freeze()
    labelled["late"] = greenlet.greenlet(through_c)
    labelled["late"].switch(1, back)
    # To look at a greenlet's frames is to rewrite their links, so that comes second.
    greenlet.greenlet(
        lambda: (print(flush=True), input(), gc.unfreeze(), report(), input())
    ).switch()


def run_gevent():
    from gevent import monkey

    monkey.patch_all()
    import socket
    import threading

    import gevent
    from gevent import event, lock, queue

    def spawn(label, function, *arguments):
        labelled[label] = gevent.spawn(lambda: function(*arguments))
        labelled[label].name = label
        return labelled[label]

    def hold(mutex):
        with mutex:
            gevent.sleep(NEVER)

    def join_all():
        gevent.joinall([sleeper, waiter])

    go, jobs, seats = event.Event(), queue.Queue(), lock.Semaphore(0)
    mutex, own, patched = threading.Lock(), lock.RLock(), threading.RLock()
    ends = socket.socketpair()
    sleeper, waiter = spawn("sleeper", gevent.sleep, NEVER), spawn("waiter", go.wait)
    spawn("limited", go.wait, NEVER)
    spawn("getter", jobs.get)
    spawn("guest", seats.acquire)
    spawn("joiner", sleeper.join)
    spawn("gatherer", join_all)
    spawn("reader", ends[0].recv, 1)
    spawn("thread-event", threading.Event().wait)
    for label, wanted in ("mutex", mutex), ("own", own), ("patched", patched):
        spawn("holds-" + label, hold, wanted)
        spawn("wants-" + label, hold, wanted)
    gevent.sleep(0)
    gevent.get_hub().loop.run_callback(report)
    gevent.sleep(NEVER)


{"plain": run_plain, "gevent": run_gevent}[sys.argv[1]]()
