"""handlers.py LIBRARY HANDLER FAULT [COUNT]: takes a fault that a handler of handlers.c gets."""

import ctypes
import os
import signal
import sys

library, handler, fault = ctypes.CDLL(sys.argv[1]), *sys.argv[2:4]
count, bad = ctypes.c_long(int(sys.argv[4]) if sys.argv[4:] else 2**62), ctypes.c_void_p(8)
for number in signal.SIGSEGV, signal.SIGABRT:
    if handler == "python":
        signal.signal(number, lambda *_: None)
    elif fault == "abort" or number == signal.SIGSEGV:
        library.signal(number, getattr(library, f"on_{handler}"))
calls = {
    "read": (library.read_with_lock, bad),
    "abort": (os.abort,),
    "touch": (library.touch_pages, count),
    "probe": (library.probe, bad, count),
}
function, *arguments = calls[fault]
print("ready", flush=True)
function(*arguments)  # culprit
print("done")
