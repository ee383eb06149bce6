"""Waits with as many MiB of arrays as its argument says."""

import sys
import threading

import numpy

SETTINGS = {"rate": 0.5, "layers": [3, 4]}


class Model:
    def __init__(self):
        self.weights = numpy.full(int(sys.argv[1]) << 17, 7.0)
        self.parts = [numpy.arange(100) + n for n in range(20000)]
        self.password = "hunter2hunter2"

    def step(self, batch):
        print(flush=True)
        threading.Event().wait()


Model().step([1, "two"])
