"""crowded.py sleep|work: a parent that hangs, and children that do that, on one busy processor."""

import os
import sys
import threading
import time

os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
# Such a thread gets no processor at once when it is woken.
os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
for _ in range(3):
    if not os.fork():
        while sys.argv[1] == "work":
            pass
        time.sleep(3600)
print("ready", flush=True)
lock = threading.Lock()
with lock, lock:
    pass
