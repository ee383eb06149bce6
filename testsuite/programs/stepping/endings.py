"""The ways in which a frame is left. Its argument picks one."""

import _thread
import os
import signal
import sys
import time


def fail():
    raise KeyError  # stop: raise


def relay():
    fail()


def exception():
    try:
        relay()
    except KeyError:  # stop: except
        pass


def work(done):
    done.release()  # stop: last of thread


def thread():
    done = _thread.allocate_lock()
    done.acquire()
    _thread.start_new_thread(work, (done,))
    done.acquire()
    while _thread._count():
        time.sleep(0.01)


def wait():
    os.kill(os.getpid(), signal.SIGINT)


def interrupt():
    wait()  # stop: interrupted
    return None  # stop: after interrupt


def execute():
    os.execv(sys.executable, [sys.executable, __file__, "exception"])


globals()[sys.argv[1]]()
print("= done")
