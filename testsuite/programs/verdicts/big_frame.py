"""big_frame.py LIBRARY read-only|writable loop|memset|stray: in a thread with 1 MiB of stack."""

import ctypes
import mmap
import sys
import threading

library = ctypes.CDLL(sys.argv[1])
library.mallopt(-8, 1)  # so that no arena comes between the stack and the mapping
library.mmap.restype = ctypes.c_void_p


def work():
    protection = mmap.PROT_READ | mmap.PROT_WRITE * (sys.argv[2] == "writable")
    flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS
    below = library.mmap(None, 30_000_000, protection, flags, -1, ctypes.c_long(0))
    if sys.argv[3] == "stray":
        library.write_at(ctypes.c_void_p(below + 29_999_000))
    library.solve(sys.argv[3] == "memset")


threading.stack_size(1 << 20)
threading.Thread(target=work).start()
