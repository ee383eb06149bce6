"""Calls native code of each kind. Its arguments are a folder that has them, and a kind."""

import ctypes
import sys

folder, kind = sys.argv[1:]
sys.path.insert(0, folder)
if kind == "ctypes":
    function = ctypes.CDLL(f"{folder}/scaling.so").plain
elif kind == "cython":
    function = __import__("doubling").double
elif kind == "pybind11":
    function = __import__("throwing").triple
elif kind == "throws":
    function = lambda value: hasattr(Throws(), "attribute")  # noqa: E731
elif kind == "library":
    function = abs
else:
    import numba

    @numba.njit("int64(int64)", debug=True)
    def function(value):
        return value + 1  # stop: numba


class Throws:
    def __getattr__(self, name):
        try:
            __import__("throwing").fail()
        except RuntimeError:
            raise AttributeError from None


result = function(4)  # stop: call
print("=", result)  # stop: after
