"""Threads in every kind of frame. Python 2.7+."""

import os
import sys

from oracle import park, report, start

ASYNCHRONOUS = """
async def leaf():
    park()

async def ticks():
    yield await leaf()

async def branch():
    async for _ in ticks():
        pass

def coroutines():
    branch().send(None)
"""
UNICODE = """def gr\u00f6\u00dfe(): \u51fd\u6570()
def \u51fd\u6570(): \U00020000()
def \U00020000(): park()
"""
# Gaps that each line table has to split, in lines and in bytes, and a step back in lines.
FAR_APART = (
    "def far():\n"
    + "\n" * 700
    + "    x = ["
    + "far, " * 300
    + "]\n    return park(\n"
    + "\n" * 300
    + "*[])\n"
)


def define(source, path):
    names = {"park": park, "__name__": "made"}
    eval(compile(source, path, "exec"), names)
    return names


def generators():
    def inner():
        yield park()

    for _ in (item for item in inner()):
        pass


def comprehensions():
    return [{key: park() for key in "a"} for _ in "b"]


class Outer(object):
    class Inner(object):
        def __getattr__(self, name):
            class Body(object):
                park()

    def method(self):
        try:
            raise KeyError
        except KeyError:
            return self.Inner().missing


def through_c(depth=40):
    if depth == 0:
        park()
    elif depth % 3:
        through_c(depth - 1)
    else:
        sorted([0], key=lambda _: through_c(depth - 1))


def main():
    start(generators, "generators")
    start(comprehensions, "comprehensions")
    start(Outer().method, "classes")
    start(through_c, "through C")
    start(define(FAR_APART, "/no where/far.py")["far"], "far")
    if sys.version_info >= (3,):
        start(define(ASYNCHRONOUS, "<coroutines>")["coroutines"], "coroutines")
        start(
            define(UNICODE, "/tmp/d\u00e9j\u00e0/\u6587\U0001f40d.py")["gr\u00f6\u00dfe"],
            "\u00fcber \U0001f9f5",
        )
    os.read(report(), 1)


main()
