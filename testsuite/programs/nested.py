"""nested.py SEED: a frame of random nested data. Prints expressions with what they give. 2.7+."""

import json
import os
import random
import sys

random.seed(int(sys.argv[1]))
NAMES = ["alpha", "beta", "gamma", "delta"]


class Plain(object):
    def __init__(self, attributes):
        for name, value in attributes:
            setattr(self, name, value)


class Slotted(object):
    __slots__ = NAMES
    __init__ = Plain.__dict__["__init__"]


def any_int():
    return int(random.getrandbits(random.choice([3, 20, 61])) - 4)


def any_float():
    return random.choice([random.random(), 0.1, 2.5, -3.0, random.random() * 1e30, 1e-7])


def any_text():
    return random.choice(["", "a b", "it's", "]", 'say "x"', "a,b", "\\", "\n\x01", None])


def maker(depth):
    """A function that makes values of one shape, which C has a type for."""
    if depth == 0:
        return random.choice([any_int, any_float, any_text, lambda: random.random() < 0.5])
    kind, count = random.choice([list, tuple, dict, Plain, Slotted]), random.randint(1, 3)
    if kind in (list, tuple):
        item = maker(depth - 1)
        return lambda: kind(item() for _ in range(count))
    parts = [(name, maker(random.randrange(depth))) for name in random.sample(NAMES, count)]
    return lambda: kind([(name, part()) for name, part in parts])


def any_value(depth):
    if depth == 0:
        return random.choice([maker(0)(), maker(0)(), (), 2**70, 1j])
    items = [any_value(random.randrange(depth)) for _ in range(random.randint(1, 3))]
    keys = [any_int(), any_text(), (1, "a b"), 2.5, b"\xff", "k"]
    return random.choice(
        [items, tuple(items), dict(zip(random.sample(keys, 3), items)), Plain(zip(NAMES, items))]
    )


def any_path(path, value):
    """To a leaf."""
    while True:
        if isinstance(value, (Plain, Slotted)):
            step = "." + random.choice([n for n in NAMES if hasattr(value, n)])
        elif isinstance(value, dict):
            step = "[%r]" % (random.choice(list(value)),)
        elif isinstance(value, (list, tuple)) and value:
            step = "[%d]" % random.randrange(-len(value), len(value))
        else:
            return path
        path, value = path + step, eval("value" + step)


values = {"r%d" % n: maker(random.randint(1, 4))() for n in range(25)}
values.update({"w%d" % n: any_value(4) for n in range(15)})
cases = {"print": [], "py-print": []}
for name in sorted(values) * 2:
    python = any_path(name, values[name])
    result = eval(python, dict(values))
    cases["py-print"].append([python, repr(result)])
    if name[0] == "r":
        cases["print"].append([python, repr(result)])
    if name[0] == "r" and type(result) is int:
        cases["print"].append([python + " * 2 - 1", repr(eval(python + " * 2 - 1", dict(values)))])

made = {"os": os, "text": (json.dumps(cases) + "\n").encode()}
exec("def holder(%s):\n    os.read(0 * os.write(1, text), 1)" % ", ".join(values), made)
made["holder"](**values)
