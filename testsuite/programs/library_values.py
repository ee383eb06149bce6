"""library_values.py SEED: objects of the standard library, and look-alikes. Python 2.7+."""

import collections
import ctypes
import datetime
import decimal
import gc
import os
import random
import sys
import time

from holding import hold

random.seed(int(sys.argv[1]))
PYTHON_3 = sys.version_info >= (3,)
cases = []


def as_repr(*values):
    cases.extend((value, repr(value)) for value in values)


def sometimes(top):
    return random.choice([0, random.randint(0, top)])


def subclass(base, **members):
    return type("Sub", (base,), members)


def with_own_repr(base):
    return subclass(base, __repr__=lambda self: "its own")


def add_times():
    zones = [None]
    if PYTHON_3:
        offset = datetime.timedelta(minutes=-210)
        zones += [datetime.timezone.utc, datetime.timezone(offset), datetime.timezone(offset, "N")]
    for _ in range(20):
        day = datetime.date.fromordinal(random.randint(1, 3652059))
        fold = {"fold": sometimes(1)} if PYTHON_3 else {}
        fields = sometimes(23), sometimes(59), sometimes(59), sometimes(999999)
        clock = datetime.time(*fields, tzinfo=random.choice(zones), **fold)
        delta = datetime.timedelta(sometimes(10**8), sometimes(86399), sometimes(999999))
        as_repr(day, clock, datetime.datetime.combine(day, clock), delta, -delta)
    as_repr(subclass(datetime.date)(2024, 5, 17), datetime.timedelta.min, datetime.datetime.max)
    cases.append((with_own_repr(datetime.date)(1, 2, 3), "Sub(datetime.date(1, 2, 3))"))
    if sys.version_info >= (3, 9):
        as_repr(__import__("zoneinfo").ZoneInfo("UTC"))


def add_decimals(decimal_class):
    texts = ["0", "-0", "0E+3", "0.000", "1.50", "-Inf", "NaN", "-sNaN", "NaN12", "1E-6", "1E-7"]
    for _ in range(30):
        digits = random.getrandbits(random.choice([4, 30, 64, 400]))
        texts.append("%s%dE%d" % (random.choice("+-"), digits, random.randint(-30, 5)))
    as_repr(subclass(decimal_class)("1.5"), *map(decimal_class, texts))
    cases.append((with_own_repr(decimal_class)("1.5"), "Sub(Decimal('1.5'))"))


def add_collections():
    for _ in range(12):
        limit = random.choice([None, None, 0, 5, 130])
        queue = collections.deque(range(random.choice([0, 1, 62, 64, 65, 300])), limit)
        queue.rotate(random.randint(-200, 200))
        queue.extendleft("ab"[: sometimes(2)])
        as_repr(queue)
    loop = collections.deque([1])
    loop.append(loop)
    point = collections.namedtuple("Point", "x y")
    as_repr(loop, subclass(collections.deque)([1]), point(1, [point("a", None)]))
    as_repr(subclass(point)(1, 2), collections.namedtuple("Empty", "")())
    if PYTHON_3:
        as_repr(sys.version_info, os.stat("/"), time.gmtime(0))
    cases.append((with_own_repr(point)(1, 2), "Sub(Point(x=1, y=2))"))
    cases.append((tuple.__new__(point, [1]), "Point((1,))"))
    cases.append((subclass(tuple, _fields=("x",))([1]), "Sub((1,))"))
    gc.disable()  # It would trip over the damage.
    damaged = collections.deque([1, 2])
    ctypes.memset(id(damaged) + object.__basicsize__ + 24, 0x41, 8)
    cases.append((damaged, "<collections.deque>"))


def add_paths():
    import pathlib

    pieces = ["a", "/", "//", "///", ".", "..", "", "b/", "./c", "/d//e", "it's", "\xe9\udcff\n"]
    for _ in range(40):
        parts = [random.choice(pieces) for _ in range(random.randint(0, 4))]
        # repr() makes a path parse itself, so it is given a twin.
        cases.append((pathlib.Path(*parts), repr(pathlib.Path(*parts))))
    as_repr(pathlib.Path("/data") / "in", pathlib.PurePath("a/b").parent, pathlib.Path())
    as_repr(pathlib.PureWindowsPath("C:\\a\\b"), pathlib.PureWindowsPath("C:a"))
    cases.append((with_own_repr(pathlib.PurePosixPath)("a"), "Sub(PurePath('a'))"))


def add_enums():
    import enum
    import signal

    phase, mode = enum.Enum("Phase", {"TRAIN": 1, "TEST": (2, "b")}), enum.IntFlag("Mode", "R W")
    word = enum.Enum("Word", {"YES": "y"}, type=str)
    as_repr(phase.TRAIN, phase.TEST, mode.W, word.YES, signal.SIGINT)
    if sys.version_info >= (3, 11):
        as_repr(mode.R | mode.W, mode(0))

    class Own(enum.Enum):
        A = 1

        def __repr__(self):
            return "its own"

    cases.append((Own.A, "Own(<Own.A: 1>)"))


def add_look_alikes():
    for name in "Decimal", "DataFrame", "PurePath", "Enum", "method", "datetime.date":
        instance = type(name, (object,), {})()
        instance._int = "1"
        cases.append((instance, "<%s _int='1'>" % name))
    hollow = type("Decimal", (object,), {"__module__": "decimal"})()
    cases.append((hollow, "<Decimal>"))


class Counted(tuple):
    def method(self):
        pass

    def __repr__(self):
        return "Counted(%s)" % tuple.__repr__(self)


add_times()
add_decimals(decimal.Decimal)
add_collections()
add_look_alikes()
as_repr([].append, dict.fromkeys, os.getpid, [].__len__, Counted([1]).method)
if PYTHON_3:
    add_decimals(__import__("_pydecimal").Decimal)
    cases.append((decimal.Decimal("7" * 9000), "<Decimal of 9000 digits>"))
    add_paths()
    add_enums()
hold(cases)
