"""The text under a frame is the line that is running, or there is none."""

import os
import re
import time

import matrix
import pytest
from targets import PROGRAMS, PYFRAMES, children_of, environment, run, wait_until

PROGRAM = """\
import os, sys


def staticmethod_like(function):
    return function


@staticmethod_like
def wait(token):
    os.write(1, b"ready\\n")
    return os.read(0, 1)  # \x1b[31m


def main():
    wait("hunter2")


if len(sys.argv) > 1:
    os.read(0, 1)
    if os.fork():
        os.wait()
main()
"""
LINES = ["return os.read(0, 1)  # \\x1b[31m", 'wait("<redacted>")', "main()"]

CELLS = """
import sys
from IPython.core.interactiveshell import InteractiveShell
from ipykernel.compiler import CachingCompiler
options = {"compiler_class": CachingCompiler} if sys.argv[1] == "kernel" else {}
shell = InteractiveShell.instance(**options)
shell.run_cell("import os\\ndef wait():\\n    print(flush=True)\\n    os.read(0, 1)", True)
shell.run_cell("rows = 3\\nwait()  # the second cell", True)
"""


def lines_shown(target, *options):
    text = run(PYFRAMES, "dump", *options, target).stdout
    assert "  python " in text
    return re.findall(r"^ +\| (.*)", text, re.M)


@pytest.fixture
def script(tmp_path):
    (tmp_path / "job.py").write_text(PROGRAM)
    return tmp_path / "job.py"


@pytest.mark.parametrize("name", ["python-2.7", "python-3.8", "python-3.12", "python-3.15"])
def test_the_users_lines_are_shown_live_and_from_a_core(name, start, script):
    target = start(matrix.program(name), script).ready()
    assert lines_shown(target.pid) == LINES
    assert 'wait("hunter2")' in lines_shown(target.pid, "--no-redact")
    assert lines_shown(target.abort()) == LINES


def test_a_librarys_lines_are_not_shown(start, tmp_path):
    (tmp_path / "site-packages").mkdir()
    (tmp_path / "site-packages/job.py").write_text(PROGRAM)
    target = start(matrix.program("python-3.12"), tmp_path / "site-packages/job.py").ready()
    assert lines_shown(target.pid) == []


def test_no_line_comes_from_a_file_that_was_written_since(start, script):
    target = start(matrix.program("python-3.12"), script).ready()
    before = script.stat()
    script.write_text(PROGRAM.replace("read(0, 1)", "read(7, 1)"))
    os.utime(script, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert lines_shown(target.pid) == []
    core = target.abort()
    os.utime(script, (core.stat().st_mtime + 1,) * 2)
    assert lines_shown(core) == []


def test_a_forked_child_is_as_old_as_its_parent(start, script):
    target = start(matrix.program("python-3.12"), script, "fork")
    wait_until(lambda: "job.py:19" in run(PYFRAMES, "dump", target.pid, check=False).stdout)
    script.write_text(PROGRAM.replace("read(0, 1)", "read(7, 1)"))
    target.process.stdin.write(b"\n")
    (child,) = children_of(target.ready().pid)
    assert lines_shown(child) == []


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("python-3.8", "import os", "# a new line\nimport os"),
        ("python-3.8", 'wait("hunter2")', 'rest("hunter2")'),
        ("python-3.8", "\nmain()", "\n\nmain()"),
        ("python-3.12", 'wait("hunter2")', 'wait("other")'),
        ("python-3.12", "os.read(0, 1)  #", "so.read(0, 1)  #"),
        ("python-3.12", "os.read(0, 1)  #", "os.read(7, 1)  #"),
        ("python-3.12", PROGRAM, ""),
    ],
)
def test_a_file_that_changed_before_the_core_was_written_is_known_by_its_text(
    name, old, new, start, script
):
    target = start(matrix.program(name), script).ready()
    script.write_text(PROGRAM.replace(old, new))
    small = script.with_name("small")
    assert lines_shown(target.abort(), "--core", small) == lines_shown(small) == []


@pytest.mark.parametrize("name", ["python-3.8", "python-3.15"])
@pytest.mark.parametrize("is_edited", [False, True])
def test_a_core_is_dated_by_the_import_of_logging(name, is_edited, start, script):
    text = PROGRAM.replace("import os", "import logging, os")
    script.write_text(text)
    target = start(matrix.program(name), script).ready()
    if is_edited:
        script.write_text(text.replace("read(0, 1)", "read(1, 0)"))
        os.utime(
            script, ns=(time.time_ns(),) * 2
        )  # A file's own clock is some milliseconds behind.
        time.sleep(0.02)
    assert lines_shown(target.abort()) == ([] if is_edited else LINES)


@pytest.mark.parametrize("name", ["python-3.8", "python-3.15"])
def test_words_that_the_compiler_drops_cost_a_core_no_line(name, start, script):
    lines = [
        "size: Unknown = inner(2**10, -3, 1.e3, 0x10, r'a', f'{os}', key=(70000, 5)) or None",
        "outer(10**3, step=4096) if True else None",
    ]
    waits = "def inner(*_, key): print(flush=True); os.read(0, 1)"
    script.write_text(f"import os\n{waits}\ndef outer(n, step):\n    {lines[0]}\n{lines[1]}\n")
    assert lines_shown(start(matrix.program(name), script).ready().abort()) == [waits, *lines]


@pytest.mark.parametrize("front_end", ["kernel", "terminal"])
def test_jupyters_cells_have_their_lines(front_end, start, tmp_path):
    env = environment(IPYTHONDIR=tmp_path, TMPDIR=tmp_path)
    target = start(matrix.program("jupyter"), "-c", CELLS, front_end, env=env).ready()
    cells = ["os.read(0, 1)", "wait()  # the second cell"]
    assert lines_shown(target.pid) == cells
    assert lines_shown(target.abort()) == cells


def test_a_numba_frame_has_its_line(core_of):
    program = "crash_njit_debug.py"
    source = (PROGRAMS / program).read_text().splitlines()
    text = run(PYFRAMES, "dump", core_of("python-3.12", program)).stdout
    line, shown = re.search(rf"^  numba .*{program}:(\d+).*\n +\| (.*)", text, re.M).groups()
    assert shown == source[int(line) - 1].strip()
