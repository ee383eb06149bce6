"""Two processes that wait for each other. The first argument says on what, and any second one gives
them a way out."""

import fcntl
import multiprocessing
import os
import signal
import socket
import struct
import sys

kind, way_out = [*sys.argv[1:], None][:2]
context = multiprocessing.get_context("fork")
barrier, locks = context.Barrier(2), [context.Lock(), context.Lock()]
inbox, outbox = os.pipe()
ends = socket.socketpair()


def pipe(side):
    os.close(inbox if side else outbox)
    meet(side)
    if side:
        os.write(outbox, bytes(1 << 20))
    else:
        child.join()


def sockets(side):
    ends[1 - side].close()
    if side and way_out == "timeout":
        ends[side].setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, struct.pack("ll", 3600, 0))
    meet(side)
    ends[side].recv(1)


def semaphores(side):
    if way_out == "by-hand":
        locks[side].acquire()
        meet(side)
        locks[1 - side].acquire()
    with locks[side]:
        meet(side)
        locks[1 - side].acquire(timeout=3600 if side and way_out else None)


def files(side):
    with open(f"lock-{side}", "w") as own, open(f"lock-{1 - side}", "w") as wanted:
        fcntl.flock(own, fcntl.LOCK_EX)
        if side and way_out == "heir" and not os.fork():
            signal.pause()
        meet(side)
        fcntl.flock(wanted, fcntl.LOCK_EX)


def meet(side):
    barrier.wait()
    if not side:
        print(child.pid, flush=True)


if way_out == "third" and not os.fork():
    signal.pause()
child = context.Process(target=globals()[kind], args=[1])
child.start()
globals()[kind](0)
