"""What scripts/demo steps through. Its argument is scale.c, as a library."""

import ctypes
import sys

library = ctypes.CDLL(sys.argv[1])


def step(batch: list[int], rate: int) -> int:
    total = 0
    for value in batch:
        total += library.scale(value, rate)
    return total


print(step([3, 4], 10))
