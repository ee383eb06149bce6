"""Does, once the monitor is there, what could make the monitor raise. It prints what it sees."""

import builtins
import os
import signal
import sys


def forbid(event, arguments):
    if event in ("sys._getframe", "builtins.id"):
        raise RuntimeError(event)


def expire(number, frame):
    raise ValueError("expired")


def work(total):
    total += 1  # stop: first
    return total + 1  # stop: second


def dive():
    try:
        return dive()
    except RecursionError:
        return work(0)


signal.signal(signal.SIGUSR1, expire)
os.getppid()
if sys.argv[1] == "hook":
    sys.addaudithook(forbid)
if sys.argv[1] == "builtins":
    builtins.id = builtins.ascii = builtins.set = sys._getframe = None
try:
    print("=", dive() if sys.argv[1] == "deep" else work(0))
except ValueError as error:
    print("=", error)
