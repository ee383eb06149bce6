"""One thread keeps the GIL inside a finaliser; another wants it; a third sleeps. Python 2.7+."""

import ctypes
import gc
import os
import sys
import threading

from oracle import park, start

keeps_gil, frees_gil = ctypes.PyDLL(None), ctypes.CDLL(None)
wake_up, alarm = os.pipe()


class Garbage(object):
    pass


def hold_gil(_):
    keeps_gil.write(alarm, b"x", 1)
    keeps_gil.write(1, b"ready\n", 6)
    keeps_gil.pause()


def collect():
    import weakref

    garbage = Garbage()
    garbage.cycle = garbage
    reference = weakref.ref(garbage, hold_gil)
    del garbage
    gc.collect()
    return reference


gc.disable()
if sys.version_info >= (3,):
    sys.setswitchinterval(1000)
else:
    sys.setcheckinterval(10**9)
start(park, "sleeper")
threading.Timer(0.2, collect).start()
frees_gil.read(wake_up, ctypes.create_string_buffer(1), 1)
keeps_gil.pause()
