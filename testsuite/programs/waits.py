"""A thread for each way to wait. Python 2.7+."""

import ctypes
import os
import sys
import threading
import time

native = ctypes.CDLL(sys.argv[1])
entered, bare, reentrant = threading.Lock(), threading.Lock(), threading.RLock()
left, lent = threading.Lock(), threading.Lock()
table = {"rows": [threading.Lock()]}
never = threading.Event()


class Account(object):
    def __init__(self):
        self.guard = threading.Lock()

    def enter(self):
        with self.guard:
            pass


def start(name, function, *arguments):
    thread = threading.Thread(target=function, name=name, args=arguments)
    thread.daemon = True
    thread.start()
    if name.startswith("holder"):
        held.acquire()
    return thread


def hold_all(account):
    with left:
        pass
    bare.acquire()
    reentrant.acquire()
    native.lock_ledger()
    for _ in [1]:
        with entered, account.guard, table["rows"][0]:
            try:
                held.release()
                time.sleep(3600)
            finally:
                pass


def lend():
    with lent:
        held.release()
        threading.Condition(lent).wait()


def enter(lock):
    with lock:
        pass


def hold_imports():
    __import__("_imp" if sys.version_info[0] > 2 else "imp").acquire_lock()
    held.release()
    time.sleep(3600)


def main():
    account = Account()
    holder = start("holder", hold_all, account)
    start("holder-lends", lend)
    lent.acquire()
    left.acquire()
    for name in "entered bare reentrant left lent".split():
        start(name, enter, globals()[name])
    start("attribute", account.enter)
    start("item", lambda: table["rows"][0].acquire())
    start("mutex", native.lock_ledger)
    start("join", holder.join)
    start("event", never.wait)
    if sys.version_info[0] > 2:
        start("timed", lambda: entered.acquire(timeout=3600))
        with open("slow_module.py", "w") as file:
            file.write("import __main__, time\n__main__.held.release()\ntime.sleep(3600)\n")
        sys.path.insert(0, os.getcwd())
        start("holder-module", __import__, "slow_module")
        importer = start("module", __import__, "slow_module")
        while sys._current_frames()[importer.ident].f_code.co_name != "acquire":
            time.sleep(0.01)
        time.sleep(0.05)
    start("holder-imports", hold_imports)
    start("imports", hold_imports)


held = threading.Semaphore(0)
main()
os.write(1, b"ready\n")
time.sleep(3600)
