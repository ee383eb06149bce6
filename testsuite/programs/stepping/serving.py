"""Answers each line of its input, from a new thread, a forked child or its own loop."""

import os
import sys
import threading


def answer(word):
    reply = word.upper()  # stop: answer
    return reply


def state():
    """What a debugger might have left behind."""
    tools = [sys.monitoring.get_tool(n) for n in range(6)] if hasattr(sys, "monitoring") else []
    return [tool for tool in tools if tool]


print("ready", flush=True)
for line in sys.stdin:
    word = line.strip()
    if word == "thread":
        thread = threading.Thread(target=lambda: print(answer("thread"), flush=True))
        thread.start()
        thread.join()
    elif word == "fork":
        child = os.fork()
        if not child:
            os._exit(0 if answer("child") == "CHILD" and not state() else 1)
        print(os.waitpid(child, 0)[1], flush=True)
        answer("parent")
    elif word == "state":
        print(state(), flush=True)
    else:
        print(answer(word), flush=True)  # stop: plain
