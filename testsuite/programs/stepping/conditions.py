"""Varied values at one line. Given conditions, it prints how often Python finds each true there."""

import sys


class Job:
    def __init__(self, index):
        self.index, self.name, self.parts = index, f"job{index % 3}", list(range(index % 4))


def visit(job, index, long, time, name, limit=4):
    table = {"a or b": index - 6, "none": None}
    return table, job, long, time, name, limit  # stop: visit


def count(frame, event, _):
    if event == "line" and "table" in frame.f_locals:
        for number, condition in enumerate(sys.argv[1:]):
            counts[number] += bool(eval(condition, {}, dict(frame.f_locals)))
    return count


counts = [0] * len(sys.argv[1:])
if counts:
    sys.settrace(count)
for n in range(12):
    visit(Job(n), n, n % 5 == 0, n / 4, None if n % 4 else "ab"[: n // 4])  # stop: loop
sys.settrace(None)
print(*counts)  # stop: end
