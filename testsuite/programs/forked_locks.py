"""The child of a fork waits for a lock. The first argument says which, and the second is a library
made of once.cc. It prints the child's pid, and the id of the parent's other thread."""

import ctypes
import os
import signal
import sys
import threading

mode, library = sys.argv[1], ctypes.CDLL(sys.argv[2])
registry = threading.RLock() if mode == "rlock" else threading.Lock()
stream = open(os.pipe()[1], "wb")  # noqa: SIM115
held, forked = threading.Event(), threading.Event()


def refresh():
    if mode == "stream":
        held.set()
        stream.write(bytes(1 << 20))
    elif mode == "mutex":
        library.lock_ledger()
    elif mode != "own":
        with registry:
            held.set()
            forked.wait() if mode == "released" else signal.pause()  # the holder's
    held.set()
    signal.pause()


def is_writing(tid):
    with open(f"/proc/self/task/{tid}/wchan") as place:
        return "pipe_w" in place.read()


thread = None
if mode == "openmp":
    library.in_parallel()
elif mode != "threadless":
    thread = threading.Thread(name="refresher", target=refresh)
    thread.start()
    held.wait()
tid = max(map(int, set(os.listdir("/proc/self/task")) - {str(os.getpid())}), default=0)
while mode == "stream" and not is_writing(tid):
    pass
child = os.fork()
if not child:
    if mode in ("own", "threadless"):
        registry.acquire()
    calls = {"stream": stream.flush, "mutex": library.lock_ledger, "openmp": library.in_parallel}
    calls.get(mode, registry.acquire)()
forked.set()
if mode == "released":
    registry.acquire()
print(child, tid, flush=True)
os.wait()
