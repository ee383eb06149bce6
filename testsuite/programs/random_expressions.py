"""Compare pyframes' evaluator with eval(), on random expressions over random objects.

random_expressions.py EVALUATE SEED COUNT   Prints each difference, and then the counts as JSON.
"""

import ast
import collections
import ctypes
import enum
import json
import os
import random
import subprocess
import sys
import tempfile
import warnings

try:
    import numpy
except ImportError:
    numpy = None
try:
    import torch
except ImportError:
    torch = None

chance = random.Random(int(sys.argv[2]))
ran_own_code = []


def own(result):
    return lambda *_: ran_own_code.append(1) or result


class Plain:
    shared = 3

    def __init__(self):
        self.a, self.b = number(), anything(1)


class Slotted(Plain):
    __slots__ = ("c", "unset")

    def __init__(self):
        super().__init__()
        self.c = vars(self)["unset"] = anything(1)


class Computed(Plain):
    a = property(own(99), own(None))
    __getattr__ = __eq__ = __getitem__ = __add__ = __rmul__ = __lt__ = own(98)
    __len__ = __hash__ = own(0)


class Watched(Plain):
    __getattribute__ = own(97)


class Count(int):
    __add__ = __rsub__ = __neg__ = __eq__ = __hash__ = own(96)


class Row(list):
    __getitem__ = __contains__ = __len__ = own(1)


class Table(dict):
    __missing__ = own(95)


class Name(str):
    pass


Point = collections.namedtuple("Point", "a b")
Level = enum.IntEnum("Level", "a b")
Color = enum.Enum("Color", "a b")
EDGES = [2**31, 2**53 + 1, 2**63 - 1, 2**63, -(2**63), 2**64, 10**30, -(10**400)]
FLOATS = [0.0, -0.0, 0.1, 0.5, 1e16, 1e-7, 1e308, 5e-324, float("inf"), float("nan"), 2.0**53]


def integer():
    return chance.choice(EDGES) if chance.random() < 0.15 else chance.randint(-4, 9)


def number():
    kind = chance.random()
    if kind < 0.55:
        return integer() if kind < 0.5 else chance.random() < 0.5
    return (
        chance.choice(FLOATS) if kind < 0.7 else round(chance.uniform(-9, 9), chance.randrange(9))
    )


def text():
    return "".join(
        chance.choice("aab'\"\\\n \xe9\u20ac\U0001f40d") for _ in range(chance.randrange(4))
    )


def anything(depth):
    kinds = [number, number, text, lambda: None, lambda: text().encode()]
    some = lambda make: [make() for _ in range(chance.randrange(4))]  # noqa: E731
    inner = lambda: anything(depth - 1)  # noqa: E731
    if depth:
        kinds += [lambda: some(inner), lambda: tuple(some(inner)), lambda: set(some(integer))]
        kinds += [lambda: {chance.choice([integer, text])(): inner() for _ in range(3)}]
    return chance.choice(kinds)()


def make_objects():
    numbers = lambda: [number() for _ in range(chance.randrange(1, 6))]  # noqa: E731
    objects = {
        "number": [number() for _ in range(24)] + [Level.b, Count(4), 1 + 2j],
        "text": [text() for _ in range(8)] + [Name("ab"), b"ab"],
        "numbers": [kind(numbers()) for kind in (list, list, list, tuple, tuple, collections.deque)]
        + [[0.1] * 10, [1e16, 1, 1.0, -1e16], Point(1, 2.5), Row([1, 2]), []],
        "table": [kind({"a": number(), 1: number(), (1, "a"): 2, 2.5: 3}) for kind in TABLES]
        + [{1, 2, "a"}, frozenset({2, 3.0}), {Color.a: 1}],
        "instance": [Plain(), Slotted(), Computed(), Watched(), Plain, Point(1, 2), Color.a],
        "other": [anything(3) for _ in range(16)] + [int, float, (str, list), Plain, len, os],
        "array": [],
    }
    if numpy:
        grid = numpy.arange(-3, 21).reshape(2, 3, 4)
        objects["array"] += [grid, grid.T[::2], grid[0] / 10, numpy.ma.array([1, 2], mask=[0, 1])]
        objects["array"] += [(grid[0, 1] / 10).astype(t) for t in ("f2", "f4", ">f8", "?", "O")]
        objects["array"] += [grid[1, 2].astype(t) for t in ("i1", "u1", "i4", "u8", "U2")]
        objects["number"] += [numpy.float64(0.5), numpy.float32(0.1), numpy.int64(3)]
    if torch:
        grid = torch.arange(-3, 9).reshape(3, 4)
        objects["array"] += [grid, grid.T / 10, grid[1].to(torch.int8), grid[2].bfloat16() / 10]
    return objects


TABLES = dict, dict, collections.OrderedDict, Table
OBJECTS = make_objects()
for kind, values in OBJECTS.items():
    globals().update((f"{kind}_{n}", value) for n, value in enumerate(values))

SMALL = ["-2", "-1", "0", "0", "1", "1", "2", "3"]
# In a rule, a word in braces is an expression of that kind.
RULES = {
    "number": ["{number} " + sign + " {number}" for sign in "+ - * / // % + - *".split()]
    + ["{small} " + sign + " {small}" for sign in "& | ^ << >>".split()]
    + ["({number}) ** {small}", "({number})", "-{number}", "~{small}", "abs({number})"]
    + ["{numbers}[{small}]", "len({numbers})", "len({text})", "len({table})", "{table}[{key}]"]
    + ["sum({numbers})", "sum({numbers}, {number})", "min({numbers})", "max({number}, {number})"]
    + ["{instance}.a", "{instance}.shared", "({truth})", "({number} if {truth} else {number})"],
    "truth": ["{number} " + sign + " {number}" for sign in "< <= == != > >=".split()]
    + ["{number} < {number} <= {number}", "{text} < {text}", "{any} == {any}", "not {any}"]
    + ["{numbers} >= {numbers}", "{text} in {text}", "{number} not in {numbers}"]
    + ["{key} in {table}", "{table} == {table}", "({any}) is None", "{other} is not {instance}"]
    + ["isinstance({any}, (int, str))", "isinstance({any}, Plain)", "type({any}) is float"],
    "text": ["({text} + {text})", "({text} * {small})", "{text}[{small}]", "{text}[{slice}]"],
    "numbers": ["{numbers}[{slice}]", "({numbers} + {numbers})", "[{number}, {number}]"]
    + ["({number},)", "({small} * {numbers})"],
    "table": ["{{{key}: {number}, {key}: {number}}}", "{{{key}, {key}}}"],
    "key": ["'a'", "1", "1.0", "True", "(1, 'a')", "2.5", "{small}", "{text}", "Color.a"],
    "slice": ["{small}:", ":{small}", "{small}:{small}", "::{small}", "{small}:{small}:{small}"],
    "any": ["{number}", "{text}", "{numbers}", "{table}", "{instance}", "{other}", "({truth})"]
    + ["({any} and {any})", "({any} or {any})", "{other}[{key}]", "{instance}.b", "{instance}.c"]
    + ["{instance}.unset", "({other} + {other})", "({other} * {small})", "max({other})"],
}
if OBJECTS["array"]:
    RULES["number"] += ["{array}[{small}]", "{array}[{small}, {small}]", "{array}.ndim"]
    RULES["any"] += ["{array}[{slice}, {small}]", "{array}[{slice}]", "{array}.shape"]
    RULES["any"] += ["len({array})", "max({array})", "array_1.size"]
    RULES["dtype"] = ["{array}.dtype"]
LITERALS = {"number": lambda: repr(number()), "text": lambda: repr(text())}


class Expansion(dict):
    def __init__(self, depth):
        self.depth = depth

    def __missing__(self, kind):
        if kind == "small":
            return chance.choice(SMALL)
        if kind in OBJECTS and (self.depth <= 0 or kind not in RULES or chance.random() < 0.4):
            literal = LITERALS[kind]() if kind in LITERALS and chance.random() < 0.3 else "inf"
            name = f"{kind}_{chance.randrange(len(OBJECTS[kind]))}"
            return name if literal in ("inf", "nan") else literal
        rules = RULES[kind][:6] if self.depth < 0 else RULES[kind]
        return chance.choice(rules).format_map(Expansion(self.depth - 1))


def is_same(ours, real):
    kind, content = ours
    if kind == "object":
        found = ctypes.cast(content, ctypes.py_object).value
        return found is real or (type(found) is type(real) and repr(found) == repr(real))
    if isinstance(content, list):
        if not kind.endswith(type(real).__name__.replace("Size", "tuple")):
            return False
        items = list(real) if kind != "dict" else [one for pair in real.items() for one in pair]
        if kind == "set":
            fits = all(any(is_same(one, item) for item in items) for one in content)
        else:
            fits = all(map(is_same, content, items))
        return fits and len(content) == len(items)
    if kind in ("NumPy scalar", "Tensor"):
        value = real.item() if hasattr(real, "item") else real
        if isinstance(value, (float, complex)):
            # The text is the shortest that reads back as the number, in its own width.
            read = (
                torch.tensor(float(content), dtype=real.dtype)
                if kind == "Tensor"
                else type(real)(content)
            )
            return repr(read.item()) == repr(value)
        return repr(value) == content
    if kind == "int" and type(real) is int:
        return content.startswith("<") or int(content) == real
    if isinstance(real, (str, bytes)):
        return ast.literal_eval(content) == real
    return content == repr(real) and kind in (type(real).__name__, "dtype")


def look(expressions):
    # Any process may read this one, under Yama too.
    ctypes.CDLL(None).prctl(0x59616D61, ctypes.c_long(-1))
    with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as answers:
        given.write("".join(expression + "\n" for expression in expressions).encode())
        given.seek(0)
        subprocess.check_call([sys.argv[1], str(os.getpid())], stdin=given, stdout=answers)
        answers.seek(0)
        return [json.loads(line.decode()) for line in answers]


def judge(expression, ours):
    ran_own_code.clear()
    try:
        real = eval(expression)
    except Exception as error:
        name = ours[1].split(":")[0] if ours[0] == "error" else ""
        is_named = name.endswith("Error") and " " not in name
        is_right = ours[0] == "error" and (not is_named or name in str(type(error).__mro__))
        return "raised" if is_right else f"wrong: not {error!r}"
    if ours[0] != "error":
        return "equal" if is_same(ours, real) else f"wrong: not {real!r}"
    if ours[1].split(":")[0].endswith("Error"):
        return f"wrong: not {real!r}"
    return "needs code" if ran_own_code or "MaskedArray" in ours[1] else "refused"


def main(count):
    warnings.simplefilter("ignore")
    getattr(sys, "set_int_max_str_digits", int)(0)
    kinds = ["number", "truth", "any"] * 30 + ["dtype"] * ("dtype" in RULES)
    expressions = [Expansion(chance.randint(1, 3))[chance.choice(kinds)] for _ in range(count)]
    counts = collections.Counter()
    for expression, ours in zip(expressions, look(expressions)):  # noqa: B905
        verdict = judge(expression, ours)
        counts[verdict.split(":")[0]] += 1
        if verdict.startswith("wrong") or (verdict == "refused" and os.environ.get("REFUSED")):
            print(ascii(expression).replace("0" * 100, ""), ascii(ours)[:99], ascii(verdict)[:200])
    print(json.dumps(counts))


main(int(sys.argv[3]))
