"""Calls getloadavg() for ever, and each time saves its arguments' reprs in the file argv[1]."""

import json
import os
import sys
import threading


def step(count, loss, ratio, label, is_odd, depth):
    if depth:
        return step(count + 1000, -loss, ratio, label, is_odd, depth - 1)
    frames, frame = [], sys._getframe()
    while frame.f_code.co_name == "step":
        names = frame.f_code.co_varnames[:6]
        frames.append({name: repr(frame.f_locals[name]) for name in names})
        frame = frame.f_back
    with open(sys.argv[1], "w") as truth:
        json.dump(frames, truth)
    del frames, frame, names, truth
    os.getloadavg()


def train():
    for count in range(1, 10**6):
        step(7**count % 2**59, 0.999**count, count / 4, f"phase {count // 25}", count % 2 == 1, 2)


threading.Thread(target=threading.Event().wait, daemon=True).start()
train()
