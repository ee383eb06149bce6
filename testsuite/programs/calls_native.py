"""calls_native.py LIBRARY FUNCTION: block inside a function of natives.c. Python 2.7+."""

import ctypes
import sys

from oracle import report

library = ctypes.CDLL(sys.argv[1])


def inner():
    function = getattr(library, sys.argv[2])
    function(library.block, report())


def outer():
    inner()


library.start_native_thread()
outer()
