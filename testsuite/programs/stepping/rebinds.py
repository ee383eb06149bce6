"""Rebind the kind of variable that the argument names. Each line that does so says `stop: KIND`."""

import sys
import threading


class Plain:
    pass


class Slotted:
    __slots__ = ("other", "size")


def grow(names):
    """Make a dict move its values."""
    names.update((f"name{n}", n) for n in range(100))


def local(size):
    other = size  # stop: start local
    size = [other]  # stop: local
    size.append(2)
    size = str(other) * 2  # stop: local 2
    size += "!"  # stop: local 3
    del size  # stop: local 4
    return other


def cell(size):
    def inner():
        nonlocal size
        size = "set"  # stop: cell

    inner()  # stop: start cell
    return size


def module():
    global size
    grow(globals())  # stop: start module
    size = 2.5  # stop: module
    thread = threading.Thread(target=globals().update, kwargs={"size": None})
    thread.start(), thread.join()


def attribute(kind):
    box, twin = kind(), kind()
    twin.size = "not that one"  # stop: start attribute
    box.other = 1
    box.size = 1  # stop: attribute
    if kind is Plain:
        grow(vars(box))
    box.size = 1
    setattr(box, "si" + "ze", 2)  # stop: attribute 2
    del box
    return kind()


size = 0
if sys.argv[1] in ("local", "cell"):
    list(map(globals()[sys.argv[1]], [1, 7]))
elif sys.argv[1] == "module":
    module()
else:
    attribute(globals()[sys.argv[1]]).size = 3
