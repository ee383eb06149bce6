"""For each initializer of once.cc, thread `runs-NAME` is inside it and `NAME` waits for it."""

import ctypes
import signal
import sys
import threading

library, callback = ctypes.CDLL(sys.argv[1]), ctypes.CFUNCTYPE(ctypes.c_int)
arrived = threading.Semaphore(0)
nothing = callback(lambda: 0)


@callback
def stay():
    arrived.release()
    signal.pause()


def start(name, function, *arguments):
    threading.Thread(name=name, target=function, args=arguments, daemon=True).start()
    if stay in arguments:
        arrived.acquire()


start("bystander", library.table, stay, nothing, nothing, nothing)
start("runs-static", library.table, nothing, nothing, stay, nothing)
start("static", library.table, nothing, nothing, nothing, nothing)
start("static-too", library.table, nothing, nothing, nothing, nothing)
for name, first, second in [
    ("inlined", library.first_user, library.second_user),
    ("call_once", library.open_once, library.open_once),
    ("pthread_once", library.start_once, library.start_once),
    ("stdio", library.with_stderr, library.complain),
]:
    start("runs-" + name, first, stay)
    start(name, second, nothing)
start("openmp", library.stall_in_parallel, stay)
print(flush=True)
signal.pause()
