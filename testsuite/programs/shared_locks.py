"""A thread waits on each of multiprocessing's objects. The argument is the start method."""

import json
import multiprocessing
import os
import signal
import sys
import threading


def tid():
    return int(os.path.basename(os.readlink("/proc/thread-self")))


def hold(lock, report):
    with lock:
        report.send(tid())
        signal.pause()


def hold_in_thread(lock, report):
    threading.Thread(target=hold, args=(lock, report)).start()
    signal.pause()


def take(lock, report):
    lock.acquire()
    report.send(tid())
    signal.pause()


def has_held(lock, report):
    with lock:
        pass
    report.send(tid())
    signal.pause()


def enter(lock):
    with lock:
        pass


def start(target, lock):
    near, far = context.Pipe()
    process = context.Process(target=target, args=(lock, far))
    process.start()
    far.close()
    return process, near.recv(), near


def wait(thread, call, *arguments, kind="semaphore", name=None, type, **keys):
    threading.Thread(name=thread, target=call, args=arguments, daemon=True).start()
    nothing = dict(
        holder=None, holder_pid=None, peers_are_complete=False, holder_may_be_killed=False
    )
    name = name or thread
    expected[thread] = dict(nothing, kind=kind, name=name, type="multiprocessing." + type, **keys)


if __name__ == "__main__":
    context, expected = multiprocessing.get_context(sys.argv[1]), {}
    entered, bare, orphaned, own = (context.Lock() for _ in range(4))
    reentrant, slots, barrier = context.RLock(), context.Semaphore(0), context.Barrier(2)
    empty, full, event = context.Queue(), context.Queue(1), context.Event()
    start(has_held, entered)
    holder, holder_tid, connection = start(hold_in_thread, entered)
    taker, recursive, killed = (start(take, lock)[0] for lock in (bare, reentrant, orphaned))
    os.kill(killed.pid, signal.SIGKILL)
    killed.join()

    sure = dict(peers_are_complete=True)
    wait(
        "entered", enter, entered, type="Lock", holder_pid=holder.pid, holder_tid=holder_tid, **sure
    )
    wait("reentrant", reentrant.acquire, type="RLock", holder_pid=recursive.pid, **sure)
    wait("bare", bare.acquire, True, 3600, type="Lock", holder_pid=taker.pid, timeout=True)
    wait("orphaned", enter, orphaned, type="Lock", holder_may_be_killed=True)
    wait("slots", enter, slots, type="Semaphore")
    wait("barrier", barrier.wait, type="Barrier")
    wait("event", event.wait, type="Event")
    full.put(0)
    wait("full", full.put, 1, type="Queue", action="write")
    wait("empty", empty.get, kind="pipe", type="Queue")
    del expected["empty"]["holder_pid"], expected["empty"]["peers_are_complete"]
    wait(
        "connection",
        connection.recv,
        kind="socket",
        type="Connection",
        holder_pid=holder.pid,
        **sure,
    )
    for name, timeout in ("join", None), ("join-timed", 3600):
        threading.Thread(name=name, target=holder.join, args=[timeout], daemon=True).start()
        expected[name] = dict(kind="child", holder_pid=holder.pid, timeout=bool(timeout))
    with own:
        wait("own", enter, own, type="Lock", holder=os.getpid())
        print(json.dumps(expected), flush=True)
        signal.pause()
