"""Real front ends set a breakpoint before `run`, step three lines, go into C and finish."""

import os
import re
import time

import matrix
import pytest
from consoles import Screen
from debuggers import options_for
from targets import PROGRAMS, SCRIPT, TIME_LIMIT, environment, line_with, run

FOLDER = PROGRAMS / "front_ends"
LINES = [line_with("front_ends/lines.py", f"stop: {n}") for n in range(4)]
IN_C = f"scale.c:{line_with('front_ends/scale.c', 'in C')}"
WANTED = [*(f"lines.py:{n}" for n in LINES), IN_C, f"lines.py:{LINES[-1]}"]


@pytest.fixture
def settings(compiled, tmp_path):
    return {
        "DEBUGGER": f"gdb -nx -ix {SCRIPT}",
        "PYTHON": matrix.program("python-3.11"),
        "PROGRAM": FOLDER / "lines.py",
        "ARGUMENT": compiled("front_ends/scale.c", "-shared", "-fPIC"),
        "LINE": LINES[0],
        "TIME_LIMIT": TIME_LIMIT // 8,
        "HOME": tmp_path,
    }


def test_emacs(settings, tmp_path):
    run("emacs", "-Q", "--batch", "-l", FOLDER / "gud.el", env=environment(**settings))
    assert (tmp_path / "stops").read_text().split() == WANTED


def test_vims_termdebug(settings, tmp_path):
    variables = [f"{name}={value}" for name, value in settings.items()]
    vim = Screen(
        ["env", *variables, "vim", "-Nnu", "NONE", "-S", FOLDER / "termdebug.vim"], tmp_path
    )
    try:
        vim.read_until(lambda _: (tmp_path / "stops").exists(), interval=0.01)
    finally:
        vim.close()
    assert (tmp_path / "stops").read_text().split() == WANTED


def test_cgdb(settings, tmp_path):
    program = [settings[name] for name in ("PYTHON", "PROGRAM", "ARGUMENT")]
    words = ["env", f"HOME={tmp_path}", "cgdb", "--", *options_for("-ix"), "--args", *program]
    cgdb, stops = Screen(words, tmp_path), []
    try:
        cgdb.read_until(lambda text: b"(gdb)" in text)
        cgdb.type(f"break lines.py:{LINES[0]}")
        # The prompt comes back as soon as the interpreter has started, before the stop.
        cgdb.type("run")
        deadline = time.monotonic() + TIME_LIMIT
        while "already hit 1 time" not in (listed := cgdb.ask("info breakpoints")):
            assert time.monotonic() < deadline, listed
        for command in "echo", "next", "next", "next", "step", "finish":
            cgdb.type(command)
            stops.append(os.path.basename(re.search(r" at (\S+:\d+)", cgdb.ask("frame"))[1]))
        os.write(cgdb.input, b"with confirm off -- quit\n")
    finally:
        cgdb.close()
    assert stops == WANTED
