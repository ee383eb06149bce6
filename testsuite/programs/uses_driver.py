"""Load the driver and block; with an argument, inside it."""

import ctypes
import os
import time
from sys import argv

driver = ctypes.CDLL("libcuda.so.1")
if len(argv) > 1:
    # cuInit() opens this, and no one writes to it.
    os.mkfifo("log")
    os.environ["CUDA_LOG_FILE"] = "log"
    print("ready", flush=True)
driver.cuInit(0)
print("ready", flush=True)
time.sleep(3600)
