"""Call each LIBRARY:FUNCTION of the arguments, in a thread that has the function's name."""

import ctypes
import sys
import threading


def call(path, name):
    room = ctypes.create_string_buffer(4096)
    getattr(ctypes.CDLL(path), name)(room, 1, room, 0, 0, 0, 0)


for argument in sys.argv[1:]:
    path, name = argument.split(":")
    threading.Thread(target=call, args=(path, name), name=name).start()
