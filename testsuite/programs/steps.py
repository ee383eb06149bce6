"""steps.py LIBRARY: Python -> C -> Python -> C, under names that C functions also have."""

import ctypes
import sys

library = ctypes.CDLL(sys.argv[1])


class Trainer:
    def __init__(self):
        self.epochs = 3

    def step(self, count, rate=0.1):
        label, half, flags = "caf\u00e9", 2.5, [True, None]
        done = False
        return library.work(count) + len(label) + len(flags) + int(half) + done  # frame: step


def malloc(value):
    return Trainer().step(value)  # frame: malloc


def getpid(value):
    callback = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_int)(malloc)
    return library.call_back(callback, value)  # frame: getpid


def main():
    print("results", getpid(5), getpid(6))  # frame: main


greeting = "hello"
main()  # frame: <module>
