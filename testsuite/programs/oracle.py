"""The interpreter's own account of its stacks. Python 2.7+."""

import json
import os
import sys
import threading

never = threading.Lock()
never.acquire()
parked = []


def frames_from(frame):
    while frame:
        code = frame.f_code
        yield getattr(code, "co_qualname", code.co_name), code.co_filename, frame.f_lineno
        frame = frame.f_back


def park():
    return parked.append(None) or never.acquire()


def start(function, name):
    """Start a thread, and wait until it calls park()."""
    count = len(parked)
    thread = threading.Thread(target=function, name=name)
    thread.daemon = True
    thread.start()
    while len(parked) == count:
        thread.join(0.001)


def report():
    """Print all stacks. The caller is to block on the same line: os.read(report(), 1)."""
    innermost = sys._current_frames()
    innermost[threading.current_thread().ident] = sys._getframe(1)
    threads = [
        {
            "name": thread.name,
            "tid": getattr(thread, "native_id", None),
            "frames": list(frames_from(innermost[thread.ident])),
        }
        for thread in threading.enumerate()
    ]
    os.write(1, (json.dumps(threads) + "\n").encode())
    return 0
