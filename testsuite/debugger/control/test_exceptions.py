"""py-catch, and steps over lines that raise."""

import re

import matrix
import pytest
from debuggers import debug, parse_backtrace
from stops import FOLDER, at, line, place_of, session

UNCAUGHT = "uncaught.py"


def own_frames(text):
    frames = [frame for frame in parse_backtrace(text) if (frame.file or "").endswith(UNCAUGHT)]
    return [(re.sub(r"^(uncaught|__main__)\.", "", f.function), f.line) for f in frames]


@pytest.mark.parametrize(
    "python", matrix.some(["python-3.10", "python-debian", "python-3.14t", "python-3.15"], 2)
)
def test_only_what_nothing_handles_stops_and_has_its_traceback(python):
    look = ["bt", "frame 4", "print name"]
    commands = ["py-catch uncaught", "run", *look, *["continue", *look] * 2, "continue"]
    outputs = session(UNCAUGHT, commands, "all", python=python)
    for number, name in enumerate(["thread", "task", "program"]):
        stop, stack, _, value = outputs[1 + 4 * number : 5 + 4 * number]
        assert re.search(rf"pyframes: JSONDecodeError\(.*\) ends (a|the) {name}\.", stop), stop
        assert place_of(stop)[0].endswith("raw_decode") and value.endswith(f"= '{name}'\n")
        assert own_frames(stack)[:2] == [(mark, line(UNCAUGHT, mark)) for mark in ("parse", "load")]
    assert own_frames(stack)[2:] == [("<module>", line(UNCAUGHT, "last"))]
    assert "exited with code 01" in outputs[-1]


@pytest.mark.parametrize("as_module", [False, True])
def test_the_programs_own_excepthook_hides_nothing(as_module):
    program = ["-m", "uncaught"] if as_module else [UNCAUGHT]
    arguments = [f"--cd={FOLDER}", "--args", matrix.program("python-3.12"), "-B", *program]
    _, stop, end = debug("gdb", [*arguments, "own hook"], ["py-catch uncaught", "run", "continue"])
    assert "ends the program" in stop and "exited with code 01" in end


@pytest.mark.parametrize("python", ["python-3.10", "python-debian", "python-3.15"])
def test_nor_does_it_after_a_block_has_let_the_exception_pass(python):
    def end_of(*commands):
        return session(UNCAUGHT, [*commands, "continue"], "own hook and block", python=python)[-2:]

    stepped = end_of(f"tbreak {at(UNCAUGHT, 'block')}", "run", "next", "next")
    for stop, end in end_of("py-catch uncaught", "run"), stepped:
        assert "ends the program" in stop and place_of(stop)[0].endswith("raw_decode"), stop
        assert "exited with code 01" in end


def test_a_librarys_exception_stops_once_it_reaches_the_users_code():
    commands = ["py-catch StopIteration", "py-catch json.JSONDecodeError", "py-catch two words"]
    commands += ["run", "next", "pyframes set just-my-code off", "continue"]
    _, _, usage, stop, handler, _, inner = session(UNCAUGHT, commands, "all")
    assert "Usage" in usage and "Breakpoint 2" in stop and place_of(stop)[0].endswith("raw_decode")
    assert place_of(handler) == ("uncaught.<module>", at(UNCAUGHT, "except"))
    assert "Breakpoint 1" in inner, "the library raises that one, and handles it"


@pytest.mark.parametrize("monitor", ["off", "on"])
def test_a_step_over_a_line_that_raises_says_so_and_never_just_ends(monitor):
    commands = [f"pyframes set monitor {monitor}", f"break {at(UNCAUGHT, 'load')}", "run", "next"]
    commands += ["ignore 1 1", "continue", "next", "continue", "finish", "py-next", "py-next"]
    outputs = session(UNCAUGHT, commands, "all")
    assert f"line {line(UNCAUGHT, 'load')} of load raised JSONDecodeError(" in outputs[3]
    assert place_of(outputs[3]) == ("uncaught.<module>", at(UNCAUGHT, "except"))
    assert place_of(outputs[6])[0] == "uncaught.job", "its `with` is left"
    assert "raised JSONDecodeError" in outputs[8] and "Value returned" not in outputs[8]
    assert "ends the program" in outputs[9] and place_of(outputs[9])[0].endswith("raw_decode")
    assert "no Python frame" in outputs[10]
