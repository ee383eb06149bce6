"""Block under a chain of frames, each of which Numba's mangler has named at random."""

import ctypes
import json
import mmap
import os
import platform
import random
import re

from numba import types
from numba.core import itanium_mangler

COUNT = 300
# Push, call, pop, and return: the first function calls its argument, and each other the one before.
FIRST, OTHER = {
    "x86_64": ("53 ffd7 5b c3", "53 e8eaffffff 5b c3"),
    "aarch64": ("fd7bbfa9 00003fd6 fd7bc1a8 c0035fd6", "fd7bbfa9 fbffff97 fd7bc1a8 c0035fd6"),
}[platform.machine()]
chance = random.Random(7)
SCALARS = """int8 uint8 int16 uint16 int32 uint32 int64 uint64 float32 float64 complex64 complex128
    boolean""".split()


def identifier():
    letters = chance.choice(["abcXYZ_019", "abcdef_0123456789", "aéß数据_x1"])
    name = chance.choice("fgh_") + "".join(chance.choices(letters, k=chance.randint(1, 12)))
    # The mangler writes a name that spells out UTF-8 bytes just as it writes their character.
    return identifier() if re.search("_[c-f][0-9a-f]_[89ab][0-9a-f]", name) else name


def any_type(depth=2):
    scalar = getattr(types, chance.choice(SCALARS))
    array = types.Array(
        scalar, chance.randint(1, 4), chance.choice("CFA"), readonly=chance.random() < 0.2
    )
    if not depth:
        return chance.choice([scalar, array])
    inner = any_type(depth - 1)
    return chance.choice(
        [
            scalar,
            array,
            array,
            types.unicode_type,
            types.none,
            types.UniTuple(inner, chance.randint(1, 12)),
            types.Tuple([inner, types.unicode_type, scalar]),
            types.CPointer(scalar),
            types.ListType(array),
            types.DictType(types.int64, array),
            types.List(scalar),
            types.Optional(scalar),
        ]
    )


page = mmap.mmap(-1, 16 * COUNT, mmap.MAP_PRIVATE, 7)
base = ctypes.addressof(ctypes.c_char.from_buffer(page))
expected = []
with open(f"/tmp/perf-{os.getpid()}.map", "w") as perf_map:
    for i in range(COUNT):
        parts = [identifier() for _ in range(chance.randint(2, 4))]
        parts[1:1] = chance.choice([[], [], [identifier(), "<locals>"]])
        name = ".".join(parts + chance.choice([[], [], [], ["<lambda>"]]))
        arguments = [any_type() for _ in range(chance.randint(0, 4))]
        symbol = itanium_mangler.mangle(name, arguments, abi_tags=["c8tJTIeFIjxB"], uid=i + 1)
        perf_map.write(f"{base + 16 * i:x} 10 {symbol}\n")
        expected.append([name, f"({', '.join(map(str, arguments))})"])
        page.write(bytes.fromhex(OTHER if i else FIRST).ljust(16, b"\xcc"))
print(json.dumps(expected), flush=True)
ctypes.CFUNCTYPE(None, ctypes.c_void_p)(base + 16 * (COUNT - 1))(ctypes.CDLL(None).pause)
