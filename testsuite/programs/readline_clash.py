"""libedit comes into the global scope first, as it does with LLVM, and then readline is used."""

import ctypes

ctypes.CDLL("libedit.so.2", ctypes.RTLD_GLOBAL)
__import__("readline")
