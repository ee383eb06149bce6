"""Calls the extension in the folder that it is given."""

import sys

sys.path.insert(0, sys.argv[1])
import scaling  # noqa: E402


def apply(value):
    before = value + 1  # stop: before
    scaled = scaling.scale(before)  # stop: call
    after = scaled + 1  # stop: after
    return after  # stop: return


for number in range(2):  # stop: loop
    print("=", apply(number), flush=True)  # stop: print
