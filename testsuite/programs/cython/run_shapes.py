"""Block a thread in each function of my_package._shapes. Print Cython's own traceback of each."""

import builtins
import importlib
import json
import sys
import threading
import traceback

sys.path.insert(0, sys.argv[1])
NAME = "my_package._shapes"
CALLS = [
    "first(then)",
    "second(then)",
    "included(then)",
    "load_data(then)",
    "calls_c(then)",
    "both(then)",
    "recurses(then)",
    "recurses_in_c(then)",
    "fused_def(then, 1.5)",
    "fused_both(then, 1)",
    "outer(then)",
    "next(produces(then))",
    "awaits(then).send(None)",
    "Box(then, True)",
    "Box(then).method()",
    "Box(then).size",
    "Box(then)[0]",
    "list(Box(then))",
    "plain().go(then)",
]
arrived = threading.Semaphore(0)


def fail():
    raise ZeroDivisionError


def block():
    arrived.release()
    threading.Event().wait()


def run_all():
    names = vars(sys.modules[NAME])
    tracebacks = {}
    for call in CALLS:
        try:
            eval(call, {**names, "then": fail})
        except ZeroDivisionError as error:
            entries = traceback.extract_tb(error.__traceback__)
            tracebacks[call] = [(entry.filename, entry.lineno) for entry in reversed(entries)]
        arguments = (call, {**names, "then": block})
        threading.Thread(target=eval, args=arguments, name=call, daemon=True).start()
        arrived.acquire()
    print(json.dumps(tracebacks), flush=True)
    block()


builtins.while_importing = run_all
importlib.import_module(NAME)
