"""Call one Numba function in several ways. Each call from the main thread reaches numba_gamma."""

import ctypes
import math
import threading
import time

import numpy as np
from numba import njit

pause = ctypes.CDLL(None).pause
pause.argtypes = []


@njit(nogil=True)  # defines: descend
def descend(out, depth, scale, parks):
    if depth:
        return descend(out, depth - 1, scale, parks) + 1.0
    out[0] = 1.0
    if parks:
        pause()
    return math.gamma(scale)


@njit  # defines: twice
def twice(out, depth):
    return descend(out, depth, 1.5, False) + descend(out, depth, 2.5, False)


parked = np.zeros(3)
threading.Thread(target=descend, args=(parked, 2, 0.5, True), daemon=True).start()
while not parked[0]:
    time.sleep(0.01)
descend(np.zeros(8), 1, 1.5, False)
descend(np.zeros(9), np.int64(3), np.float64(2.25), np.False_)
twice(np.zeros(4), 1)
