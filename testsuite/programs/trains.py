"""Calls getloadavg() twice in each of three steps, among many kinds of value. Needs NumPy."""

import collections
import dataclasses
import os

import numpy

Corner = collections.namedtuple("Corner", "x y")


@dataclasses.dataclass
class Sample:
    weight: int
    name: str


class Slotted:
    __slots__ = ("size", "large", "unset")


class Trainer:
    limit = 9

    def __init__(self):
        self.lr, self.count, self.name = 0.1, 0, "first"
        self.history = {"loss": [3.0, 2.5], "two words": 1, "--a || b": 2, 5: None, (1, "a"): 3}

    @property
    def doubled(self):
        return 2 * self.count

    def step(self, batch, names):
        grid, ragged, mixed = [[1, 2, 3], [4, 5, 6]], [[1], [2, 3]], [1, "two", 3.5]
        samples, corner, slotted = [Sample(1, "a"), Sample(2, "b")], Corner(7, 8), Slotted()
        strided = numpy.arange(24, dtype=numpy.int32).reshape(4, 6)[::-1, 1::2].T
        queue, label, nothing, half, loop = collections.deque(range(100)), "café", None, 2.5, [1]
        slotted.size, slotted.large = 4, [2**70, 2**71]
        loop.append(loop)
        self.count += 1
        os.getloadavg()  # frame: first
        self.count += 1
        batch[0], label = -1, "other"
        names.append("c")
        os.getloadavg()  # frame: second
        return grid, ragged, mixed, samples, corner, strided, queue, label, nothing, half


def train(huge, table, tags):
    trainer = Trainer()
    for n in range(3):
        trainer.step(numpy.arange(4.0) + n, ["a", "b"])
    return huge, table, tags


train([0] * (10**7 - 1) + [7], {n: -n for n in range(1000)}, set(range(1000)))
