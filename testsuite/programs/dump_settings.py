"""Print what the real driver makes of the variables for GPU dumps, which needs no GPU."""

import ctypes
import json
import sys

driver = ctypes.CDLL(sys.argv[1])
driver.cuInit(0)


def setting(number, size):
    value = ctypes.c_uint32()
    size = ctypes.c_size_t(size)
    assert driver.cuCoredumpGetAttributeGlobal(number, ctypes.byref(value), ctypes.byref(size)) == 0
    return value.value


print(
    json.dumps({"on_exception": setting(1, 1), "on_request": setting(4, 1), "flags": setting(7, 4)})
)
