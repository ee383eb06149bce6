"""For a real GPU: run one of the kernels of troubles.cu, from its cubin, in a thread of its own.

The main thread makes the context, so it owns that and is not the one that launches.
"""

import ctypes
import sys
import threading

driver = ctypes.CDLL("libcuda.so.1")
context, module, kernel, cells = (ctypes.c_void_p() for _ in range(4))


def call(name, *arguments):
    status = getattr(driver, name)(*arguments)
    assert status == 0, (name, status)


def launch():
    call("cuCtxSetCurrent", context)
    parameters = (ctypes.c_void_p * 1)(ctypes.addressof(cells))
    call("cuLaunchKernel", kernel, 2, 1, 1, 128, 1, 1, 0, None, parameters, None)
    print(threading.get_native_id(), flush=True)
    call("cuCtxSynchronize")  # waits


call("cuInit", 0)
call("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
call("cuCtxSetCurrent", context)
call("cuModuleLoad", ctypes.byref(module), sys.argv[1].encode())
call("cuModuleGetFunction", ctypes.byref(kernel), module, sys.argv[2].encode())
call("cuMemAlloc_v2", ctypes.byref(cells), ctypes.c_size_t(4 * 128))
# Each kernel of troubles.cu goes wrong on this value.
call("cuMemsetD32_v2", cells, 50, ctypes.c_size_t(128))
threading.Thread(target=launch).start()
