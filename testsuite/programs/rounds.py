"""rounds.py LIBRARY RESULT: the same calls on every run, through C and back, beside an idle thread.

A function whose name starts with `direct` runs in its caller's eval loop. Each other has its own.
"""

import _thread
import ctypes
import sys
import time

library = ctypes.CDLL(sys.argv[1])


def direct_leaf(value):
    return library.work(value) + ord(chr(65 + value))


def called_back(value):
    half = value / 2
    return direct_leaf(value) + int(half)


def key(value):
    return library.call_back(callback, value)


def direct_round(count):
    return sorted([count, count + 1], key=key) + [len(chr(count))]


def idle():
    time.sleep(3600)


callback = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_int)(called_back)
_thread.start_new_thread(idle, ())
time.sleep(0.1)
results = []
for count in range(4):
    results += direct_round(count)
with open(sys.argv[2], "w") as file:
    print(results, ctypes.c_int.in_dll(library, "counter").value, file=file)
