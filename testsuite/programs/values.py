"""values.py SEED: a frame of random values; prints the repr of each. Python 2.7+."""

import json
import os
import random
import struct
import sys

random.seed(int(sys.argv[1]))
character = getattr(sys.modules[type(int).__module__], "unichr", chr)
EDGES = [0, 1, -1, 2**30, -(2**30), 2**60, 2**63 - 1, -(2**63), 2**63, 2**64, 10**9, 10**400]
FLOATS = [
    0.0,
    -0.0,
    0.1,
    1e15,
    1e16,
    1e-4,
    1e-5,
    1e22,
    1e23,
    5e-324,
    100.0,
    float("inf"),
    float("nan"),
]


def any_int():
    return random.choice([random.choice(EDGES), random.getrandbits(random.randint(1, 300)) - 2**40])


def any_float():
    bits = struct.unpack("d", struct.pack("Q", random.getrandbits(64)))[0]
    return random.choice(
        [bits, random.choice(FLOATS), 2.0 ** random.randint(-1070, 1020), random.random()]
    )


def any_text():
    top = random.choice([0x7F, 0xFF, 0xFFFF, sys.maxunicode])
    letters = [character(random.randint(0, top)) for _ in range(random.randint(0, 12))]
    return type(character(0))().join(letters + random.sample("'\"\\\n\ta ", random.randint(0, 3)))


def any_bytes():
    return bytes(bytearray(random.randint(0, 255) for _ in range(random.randint(0, 12))))


def any_key():
    return random.choice(
        [
            any_int,
            any_float,
            any_text,
            any_bytes,
            lambda: complex(any_float(), any_float()),
            lambda: random.choice(
                [None, True, False, (), (1,), frozenset(), frozenset([1, 2]), 2j]
            ),
        ]
    )()


def with_removals(container, remove):
    for key in list(container)[::3]:
        remove(container, key)
    return container


class Plain(object):
    pass


def shared_dict():
    """Instances of one class share their keys, but each has its own order."""
    instance = Plain()
    for name in random.sample("abcdef", random.randint(0, 6)):
        setattr(instance, name, any_int())
    return instance.__dict__


def any_value(depth=2):
    if depth == 0 or random.random() < 0.4:
        return any_key()
    size = range(random.randint(0, 4))
    return random.choice(
        [
            lambda: [any_value(depth - 1) for _ in size],
            lambda: tuple(any_value(depth - 1) for _ in size),
            lambda: with_removals({any_key(): any_value(depth - 1) for _ in size}, dict.pop),
            lambda: with_removals({any_key() for _ in size}, set.remove),
            lambda: (
                {"k%d" % n: n for n in range(random.choice([3, 90, 200]))} if depth == 2 else {}
            ),
            lambda: random.choice([KeyError, ValueError])(*[any_key() for _ in size]),
            shared_dict,
        ]
    )()


def cycles():
    items, table = [1], {"k": 1}
    items.append(items)
    table["self"] = (table, items)
    return [items, table]


def hold(values):
    names = ["v%d" % n for n in range(len(values))]
    source = "def holder(values, wait):\n    %s = values\n    wait()\n" % ", ".join(names)
    made = {}
    eval(compile(source, "<values>", "exec"), made)
    text = json.dumps(dict(zip(names, map(repr, values)))) + "\n"
    made["holder"](values, lambda: (sys.stdout.write(text), sys.stdout.flush(), os.read(0, 1)))


hold([any_value() for _ in range(240)] + cycles() + [hold, Plain, int, len])
