"""What scripts/demo steps through. Its argument is scale.c, as a library."""

import ctypes
import sys

scale = ctypes.CDLL(sys.argv[1]).scale


def step(batch: list[int], rate: int) -> int:
    total = 0
    for value in batch:
        total += scale(value, rate)
    return total


print(step([3, 4], 10))
