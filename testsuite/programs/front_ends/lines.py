import ctypes
import sys

scale = ctypes.CDLL(sys.argv[1]).plain_scale


def work():
    first = 1  # stop: 0
    second = first + 1  # stop: 1
    third = second + 1  # stop: 2
    return scale(third)  # stop: 3


work()
