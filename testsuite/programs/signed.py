"""signed.py LIBRARY: crash with functions of signed.c above and below a Python frame."""

import ctypes
import sys

library = ctypes.CDLL(sys.argv[1])


def callback():
    return library.inner_call(None)


def main():
    library.outer_call(ctypes.CFUNCTYPE(ctypes.c_int)(callback))


main()
