"""Breakpoints, steps and variables in a .pyx file."""

import re
import shutil

import extensions
import matrix
import pytest
from debuggers import Machine, debug
from stops import FOLDER, at, place_of, with_headings
from targets import run

SOURCE = "summing.pyx"


@pytest.fixture(scope="module", params=["-O0", "-O2"])
def program(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("cython")
    run(extensions.interpreter(), "-m", "cython", "-3", shutil.copy(FOLDER / SOURCE, folder))
    extensions.build(folder / "summing.c", request.param)
    (folder / "use.py").write_text(
        "import summing\nresult = summing.total([1, 2], 0.5)\nprint(result)\n"
    )
    return ["--args", extensions.interpreter(), folder / "use.py"]


def test_a_function_is_stepped_through_by_its_own_lines(program):
    marks = ["names", "loop", "if", "loop", "if", "append", "loop", "return"]
    commands = [f"break {at(SOURCE, 'size')}", "run", *["next"] * len(marks), "print names"]
    outputs = with_headings(debug("gdb", program, [*commands, "print size / 4 + scale", "next"]))
    assert "Breakpoint 1, summing.total (" in outputs[1] and "start=0.5" in outputs[1]
    assert [place_of(text)[1] for text in outputs[2:-3]] == [at(SOURCE, mark) for mark in marks]
    assert outputs[-3].endswith("= ['4']\n") and outputs[-2].endswith("= 10.5\n")
    assert place_of(outputs[-1]) == ("use.<module>", "use.py:3")
    assert "pyframes:" not in str(outputs)


@pytest.mark.parametrize("debugger", matrix.here("gdb-10.2", "gdb-18.1", "cuda-gdb-13.2"))
def test_py_break_a_condition_and_finish(program, debugger):
    commands = ["py-break total", f"break {at(SOURCE, 'if')} if size == 2 and names == []", "run"]
    commands += ["ignore 2 1", "continue", "py-locals", "finish", "continue"]
    outputs = debug(debugger, program, commands)
    assert place_of(outputs[2]) == ("summing.total", at(SOURCE, "size"))
    assert (
        place_of(outputs[4]) == ("summing.total", at(SOURCE, "if")) and "size = 2\n" in outputs[5]
    )
    assert "The call gave (2, 0.5, ['4'])" in outputs[6] and "exited normally" in outputs[7]


def test_an_ide_sets_one(program):
    with Machine.start("gdb", program) as machine:
        assert machine.send(f"-break-insert {at(SOURCE, 'names')}").startswith("^done")
        stop = machine.send("-exec-run")
        assert re.search(r'breakpoint-hit.*func="summing.total"', stop), stop
        assert machine.send("-data-evaluate-expression size") == '^done,value="2"'


def test_what_cython_code_raises_is_caught_at_the_line_that_called_it(program):
    python = program[1]
    code = program[2].with_name("fails.py")
    code.write_text(
        "import summing\ntry:\n    summing.total(7, 0.5)\nexcept TypeError:\n    pass\n"
    )
    _, stop, end = debug("gdb", ["--args", python, code], ["py-catch TypeError", "run", "continue"])
    assert place_of(stop) == ("fails.<module>", "fails.py:3") and "exited normally" in end
