"""A job for `pyframes run`. It obeys the words on its input, and answers each with a line."""

import os
import signal
import subprocess
import sys
import time

WORKER = "import time\ndef work(): print(flush=True); time.sleep(3600)\nwork()"
workers = []


def start_worker():
    workers.append(subprocess.Popen([sys.executable, "-c", WORKER], stdout=subprocess.PIPE))
    workers[-1].stdout.readline()
    return workers[-1].pid


def end_worker(number):
    worker = workers.pop()
    worker.send_signal(number)
    return worker.wait()


def catch(number):
    signal.signal(number, lambda *_: os.write(1, b"caught\n"))


def write_elsewhere():
    print("writing", flush=True)
    with open("elsewhere", "wb", buffering=0) as file:
        while True:
            file.write(b".")
            time.sleep(0.01)


def chatter(seconds):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        os.write(1, b".")
        time.sleep(0.01)


def serve():
    print("ready", flush=True)
    for line in sys.stdin:  # frame: serve
        print(eval(line), flush=True)


serve()
