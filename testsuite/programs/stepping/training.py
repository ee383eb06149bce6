"""A program to stop in. Each `# stop:` line is one that a test names."""

import os


class Trainer:
    def __init__(self):
        self.rate, self.name = 0.5, "it's me"

    def step(self, batch, number):
        """Line without code."""  # stop: docstring
        total = 0.0  # stop: first

        # stop: comment
        for value in batch:  # stop: loop
            total += scale(value, self.rate)  # stop: body
        os.getppid()  # stop: native
        return total  # stop: last


def step():
    os.getppid()  # stop: namesake


def scale(value, rate):
    return value * rate  # stop: callee


def batches(count):
    for n in range(count):
        yield [n, n + 1]  # stop: generator


trainer = Trainer()  # stop: module
step()
for number, batch in enumerate(batches(3)):  # stop: outer
    print("=", trainer.step(batch, number), flush=True)  # stop: print
