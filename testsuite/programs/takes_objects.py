"""takes_objects.py LIBRARY: passes objects to takes_objects.c. Python 2.7+."""

import ctypes
import sys

library = ctypes.PyDLL(sys.argv[1])
library.take.argtypes = [ctypes.py_object, ctypes.py_object, ctypes.c_char_p]


class Point(object):
    def __init__(self):
        self.x = 1


items = [1.5]
for value in [{"key": 1}, 42, None, Point()]:
    library.take(value, items, b"not an object")
    items[0] += 1
library.drop()
