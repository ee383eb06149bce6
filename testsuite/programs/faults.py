"""faults.py LIBRARY EXPRESSION: evaluate it, with the library as `lib`."""

import ctypes
import faulthandler
import os
import sys
import threading

lib = ctypes.PyDLL(sys.argv[1])
names = {"c": ctypes, "faulthandler": faulthandler, "os": os, "threading": threading, "lib": lib}


def provoke():
    exec(compile(sys.argv[2], "/usr/lib/python3/library.py", "exec"), names)  # frame: provoke


provoke()
