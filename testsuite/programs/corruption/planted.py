"""planted.py LIBRARY ALLOCATOR BUG SIZE SEED: healthy work, with one misuse of one block in it."""

import ctypes
import random
import sys

library, allocator, bug, size, seed = ctypes.CDLL(sys.argv[1]), *sys.argv[2:]
size, chance = int(size), random.Random(seed)
pointer, number = ctypes.c_void_p, ctypes.c_long
library.poke.argtypes = library.peek.argtypes = [pointer, number]
library.make_by_malloc.restype = library.make_by_new.restype = pointer
library.drop_by_malloc.argtypes = library.drop_by_new.argtypes = [pointer]
if allocator in ("numpy", "torch"):
    package = __import__(allocator)


def make(size):
    """Gives the owner, the address, and the size of what the owner's user may touch."""
    if allocator == "numpy":
        owner = package.zeros(size, "u1")  # numpy
        return owner, owner.ctypes.data, size
    if allocator == "torch":
        owner = package.zeros(size, dtype=package.uint8)  # torch
        return owner, owner.data_ptr(), size
    if allocator == "ctypes":
        owner = ctypes.create_string_buffer(size)  # ctypes
        return owner, ctypes.addressof(owner), size
    if allocator == "bytes":
        owner = bytes(size)  # bytes
        return owner, id(owner) + sys.getsizeof(b"") - 1, size + 1
    if allocator == "bytearray":
        owner = bytearray(size)  # bytearray
        return owner, ctypes.addressof(ctypes.c_char.from_buffer(owner)), size + 1
    owner = getattr(library, "make_by_" + allocator)(size)  # malloc # new
    return owner, owner, size


def drop(owner):
    if isinstance(owner, int):
        getattr(library, "drop_by_" + allocator)(owner)


def work(kept):
    for _ in range(chance.randrange(40)):
        kept.append(make(int(2 ** chance.uniform(5, 16))))
        library.poke(kept[-1][1], kept[-1][2] - 2)
        if chance.random() < 0.5:
            drop(kept.pop(chance.randrange(len(kept)))[0])


def main():
    kept = []
    work(kept)
    owner, start, length = make(size)
    work(kept)
    if bug in ("write-past", "read-past", "write-before"):
        access = library.peek if bug == "read-past" else library.poke
        access(start, -1 if bug == "write-before" else length)  # out-of-bounds
    drop(owner)
    del owner
    work(kept)
    if bug == "use-after-free":
        library.poke(start, size // 2)  # use-after-free
    if bug == "double-free":
        drop(start)  # double-free


main()
