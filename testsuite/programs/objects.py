"""A frame of objects whose text is not their repr, and of ones past each limit. Python 2.7+."""

import collections
import ctypes
import json
import os
import sys


class Point(object):
    def __init__(self):
        self.x = 1


class Slotted(object):
    __slots__ = ("first", "unset")


class Classic:
    pass


class Label(str):
    pass


def holder(argument, *rest, **named):
    shared = "in a cell"
    point, with_dict, slotted, classic, loop = Point(), Point(), Slotted(), Classic(), Point()
    vars(with_dict)
    slotted.first, classic.y, loop.x = [2], None, loop
    label, module, counts = Label("text"), json, collections.defaultdict(int, a=1)
    cell = (lambda: (shared, argument)).__closure__[1]
    long_text, long_list, huge = "x" * 10**6, [0] * 10**6, 1 << 10**6
    deep = wide = []
    for _ in range(100):
        deep, wide = [deep], [wide] * 9
    control = "\x1b[2J\n"
    damaged = [float(os.getpid()) + 0.5]
    type_pointer = id(damaged[0]) + object.__basicsize__ - 8
    unbound = None
    del unbound
    os.write(1, b"ready\n")
    ctypes.memset(type_pointer, 0x41, 8), os.read(0, 1)
    return point, label, module, counts, cell, long_text, long_list, huge, control, sys


holder(7, 8, key=9)
