"""Variables, against repr()."""

import json
import re

import matrix
import pytest
from debuggers import debug
from targets import PYFRAMES, dump, run

every_python = pytest.mark.parametrize("name", matrix.PYTHONS)


def locals_of(target, function):
    frames = [f for thread in dump(target, "--locals")["threads"] for f in thread["frames"]]
    return next(frame["locals"] for frame in frames if frame.get("function") == function)


@every_python
def test_random_values_equal_repr(name, python):
    target = python(name, "values.py", matrix.PYTHONS.index(name)).ready()
    found = locals_of(target.pid, "holder")
    assert {key: found[key] for key in target.report()} == target.report()


def test_random_values_equal_repr_in_the_debugger(python):
    target = python("python-3.12", "values.py", 100).ready()
    # Short enough to be whole in a debugger's variables.
    expected = {key: text for key, text in target.report().items() if len(text.encode()) < 900}
    commands = [
        "py-up",
        "py-up",
        "info locals",
        "py-locals",
        *(f"py-print {key}" for key in list(expected)[:5]),
    ]
    _, _, listed, py_listed, *printed = debug("gdb", ["-p", target.pid], commands)
    assert printed == [f"local '{key}' = {text}\n" for key, text in list(expected.items())[:5]]
    listed, py_listed = (dict(re.findall(r"^(\w+) = (.*)$", t, re.M)) for t in (listed, py_listed))
    for key, text in expected.items():
        assert py_listed[key] == text
        # A float is a number to the debugger, which writes an exponent in its own way.
        assert listed[key] == text or repr(float(listed[key].split("(")[0])) == text


@every_python
def test_other_objects_are_named_bounded_and_never_trusted(name, python):
    target = python(name, "objects.py").ready()
    found = locals_of(target.pid, "holder")
    expected = {
        "argument": "7",
        "rest": "(8,)",
        "named": "{'key': 9}",
        "shared": "'in a cell'",
        "point": "<Point x=1>",
        "with_dict": "<Point x=1>",
        "slotted": "<Slotted first=[2]>",
        "classic": "<Classic y=None>",
        "loop": "<Point x=<Point>>",
        "label": "Label('text')",
        "counts": "collections.defaultdict({'a': 1})",
        "cell": "<cell 'in a cell'>",
        "huge": "<int of 1000001 bits>",
        "deep": "[" * 17 + "..." + "]" * 17,
        "control": r"'\x1b[2J\n'",
    }
    assert {key: found[key] for key in expected} == expected
    assert re.fullmatch(r"<module 'json' from '.*/json/__init__.pyc?'>", found["module"])
    assert re.fullmatch(r"\[<unreadable at 0x[0-9a-f]+>\]", found["damaged"])
    assert re.fullmatch(r"'x{8000,8200}'\.\.\.", found["long_text"])
    assert re.fullmatch(r"\[(0, ){2000,3000}\.\.\.\]", found["long_list"])
    assert len(found["wide"]) < 9000 and "unbound" not in found


def assert_reads_as_reported(target):
    found = locals_of(target.pid, "holder")
    assert [(found[key], text) for key, text in target.report().items() if found[key] != text] == []


@every_python
def test_objects_of_the_standard_library_equal_repr(name, python):
    assert_reads_as_reported(python(name, "library_values.py", matrix.PYTHONS.index(name)).ready())


@pytest.mark.parametrize(
    ("name", "libraries"),
    [("python-3.8", ["numpy"]), ("numba-pypi", ["numpy", "pandas"]), ("torch", ["torch"])],
)
def test_arrays_tensors_and_tables_read_as_their_libraries_say(name, libraries, python):
    assert_reads_as_reported(python(name, "array_values.py", len(name), *libraries).ready())


HOSTILE = r"""
import os, sys, threading
touch = "touch " + sys.argv[1]
text = f'a"\'\\\n shell {touch}\n$({touch}) | {touch} || {touch}\x1b[2J\u202e\udcff'
def holder(argument):
    os.read(0 * os.write(1, b"ready\n"), 1)
code = holder.__code__
names = dict.fromkeys(["co_name", "co_qualname", "co_filename"], text)
holder.__code__ = code.replace(co_varnames=(text,), **names)
threading.current_thread().name = globals()["__name__"] = text
holder(type(text[:-1], (), {})())
"""


def test_no_name_or_value_becomes_a_command_or_reaches_the_terminal(start, tmp_path):
    victim = tmp_path / "created"
    target = start(matrix.program("python-3.12"), "-c", HOSTILE, victim).ready()
    commands = [
        "bt full",
        "py-bt",
        "py-bt-full",
        "py-list",
        "py-locals",
        "info args",
        "pyframes status",
    ]
    outputs = debug("gdb", ["-p", target.pid], commands)
    text = run(PYFRAMES, "dump", "--locals", target.pid).stdout
    for output in outputs[0], outputs[1], outputs[2], outputs[4], text:
        assert r"\x0a shell touch" in output and r"\x1b[2J\u202e" in output
        assert "\x1b" not in output and "\u202e" not in output and "\n shell" not in output
    assert not victim.exists()
    line = run(PYFRAMES, "dump", "--json", "--locals", target.pid).stdout
    assert line.isascii() and line.count("\n") == 1
    assert json.loads(line)["processes"][0]["threads"][0]["name"].endswith("\x1b[2J\u202e\\xff")
