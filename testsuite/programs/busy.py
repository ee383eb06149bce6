"""Always inside outer(), and always entering and leaving the eval loop. Python 3."""

import sys


def numbers():
    yield 1


def direct(value):
    return value


def key(value):
    return direct(value)


def outer():
    print("ready", flush=True)
    while True:
        for _ in map(key, numbers()):
            pass


if sys.argv[1:]:
    sys.monitoring.use_tool_id(2, "busy")
    sys.monitoring.register_callback(2, sys.monitoring.events.PY_START, lambda *_: None)
    sys.monitoring.set_events(2, sys.monitoring.events.PY_START)
outer()
