"""Python frames under the debugger's own commands, and the py-* ones."""

import re
import subprocess
from pathlib import Path

import matrix
import pytest
from cpython_test_gdb import run_test_gdb
from debuggers import Machine, debug, parse_backtrace
from targets import PROGRAMS, SCRIPT, marked_frames

every_debugger = pytest.mark.parametrize("debugger", matrix.DEBUGGERS)
STEPS = PROGRAMS / "steps.py"
LINES = dict(marked_frames("steps.py"))


@pytest.fixture
def crashed(start, natives, interpreter):
    """Arguments for a debugger: steps.py, blocked inside Trainer.step."""
    blocking = f"import ctypes, os, runpy, sys; sys.argv = ['', '{natives}']; "
    blocking += "ctypes.CDLL.work = staticmethod(lambda _: os.abort()); "
    target = start(
        matrix.program(interpreter),
        "-c",
        blocking + f"runpy.run_path('{STEPS}', run_name='__main__')",
    )
    return [target.command[0], target.core()]


def values_in(text):
    return dict(line.split(" = ", 1) for line in text.splitlines())


@every_debugger
def test_the_debuggers_own_commands_work_in_a_python_frame(debugger, crashed):
    (backtrace,) = debug(debugger, crashed, ["bt"])
    level = next(f.level for f in parse_backtrace(backtrace) if f.function == "steps.Trainer.step")
    commands = [f"frame {level}", "info args", "info locals", "print count + 1", "print rate * 2"]
    commands += ["print label", "list", "up", "down", "down", "bt full 0", "info stack"]
    frame, arguments, variables, count, rate, label, listing, up, down, *_ = debug(
        debugger, crashed, commands
    )
    assert (
        f"steps.Trainer.step (self=<Trainer>, count=5, rate=0.1) at {STEPS}:{LINES['step']}"
        in frame
    )
    assert "# frame: step" in frame and "# frame: step" in listing and "def step" in listing
    assert values_in(arguments) == {"self": "<Trainer>", "count": "5", "rate": "0.1"}
    assert values_in(variables) == {
        "label": "'café'",
        "half": "2.5",
        "flags": "[True, None]",
        "done": "False",
    }
    assert (count, rate, label) == ("$1 = 6\n", "$2 = 0.2\n", "$3 = 'café'\n")
    assert "steps.malloc (value=5)" in up and down == frame


@every_debugger
def test_mi_lists_a_python_frames_variables(debugger, crashed):
    with Machine.start(debugger, crashed, load="-x") as machine:
        level = machine.functions().index("steps.Trainer.step")
        listed = machine.send(f"-stack-list-variables --thread 1 --frame {level} --all-values")
    assert '{name="count",arg="1",value="5"}' in listed and '{name="half",value="2.5"}' in listed
    assert '{name="flags",value="{True, None}"}' in listed


@every_debugger
def test_the_py_commands(debugger, crashed):
    commands = ["py-up", "py-up", "py-locals", "py-list", "py-list 1, 2", "frame"]
    commands += [f"py-print {name}" for name in ("self", "greeting", "len", "absent")]
    commands += ["py-up", "py-bt", "py-bt-full", "py-down", "py-down", "py-down"]
    first, up, variables, listing, ranged, frame, *rest = debug(debugger, crashed, commands)
    own, global_, builtin, absent, _, bt, full, down, innermost, bottom = rest
    place = rf"Frame 0x[0-9a-f]+, for file {STEPS}, line"
    level = re.match(rf"#(\d+) {place} {LINES['step']}, in step \(self=<Trainer>, count=5, ", up)[1]
    assert ", in <lambda> (" in first and innermost == first
    assert re.match(rf"#{level} +{matrix.PYTHON_PC}\w+ in steps.Trainer.step", frame) and down == up
    assert variables.startswith("Locals for step\nself = <Trainer epochs=3>\ncount = 5\n")
    assert "\nLocals for malloc\nvalue = 5\n" in variables
    assert own == "local 'self' = <Trainer epochs=3>\n"
    assert global_ == "global 'greeting' = 'hello'\n" and absent == "'absent' not found\n"
    assert builtin.startswith("builtin 'len' = <built-in method len of module object at remote 0x")
    assert f" >{LINES['step']}            return library" in listing and listing.count("\n") == 11
    assert ranged.startswith('   1    """steps.py') and ranged.count("\n") == 2
    assert bt.startswith(
        "Traceback (most recent call first):\n"
        f'  File "{STEPS}", line {LINES["malloc"]}, in malloc\n'
        "    return Trainer().step(value)  # frame: malloc\n"
    )
    assert re.match(rf"#{int(level) + 1} {place} {LINES['malloc']}, in malloc \(value=5\)\n", full)
    assert bottom == "Unable to find a newer python frame\n"


def test_cpythons_own_tests_of_the_py_commands_pass():
    """docs/support.md has the command for all of them, which takes minutes."""
    picked = ["PyBtTests.test_[btgw]", "StackNavigation", "PyLocals", "PyPrint", "modern_class"]
    patterns = [f"*{name}*" for name in picked]
    assert run_test_gdb("ours", patterns, stderr=subprocess.DEVNULL) == (16, 0, [])


BUILTINS = """
import functools, os, time
def key(*items):
    stale = [time.sleep, os.getpid]
    os.read(0 * os.write(1, b"ready\\n"), 1)
functools.reduce(key, [1, 2])
"""


@pytest.mark.parametrize("name", ["python-2.7", "python-debian", "python-3.12", "python-3.14t"])
def test_py_bt_names_the_builtins_that_are_running_and_no_others(name, start):
    target = start(matrix.program(name), "-c", BUILTINS).ready()
    (traceback,) = debug("gdb-minimal", ["-p", target.pid], ["py-bt"])
    assert re.findall(r"(?:<built-in \w+|, in) (\w+|<module>)", traceback) == [
        "read",
        "key",
        "reduce",
        "<module>",
    ]


THREADS = """
import os, threading
def wait():
    os.read(0 * os.write(1, b"%d\\n" % threading.get_native_id()), 1)
threading.Thread(target=wait, name="loader\\x1b[2J\\n$arg0\\\\").start()
"""


@pytest.mark.parametrize("debugger", ["gdb-minimal", "gdb-18.1"])
def test_threads_are_listed_with_their_names_and_lines(debugger, start):
    name = r"loader\x1b[2J\x0a$arg0" + "\\"
    target = start(matrix.program("python-3.12"), "-c", THREADS).ready()
    commands = ["thread 2", "pyframes threads", "info threads", "thread name own", "info threads"]
    _, listed, named, _, renamed = debug(debugger, ["-p", target.pid], commands)
    assert re.findall(r'\) "(.*?)" ', named) == ["MainThread", name]
    assert re.findall(r'\) "(.*?)" ', renamed) == ["MainThread", "own"]
    with Machine.start(debugger, ["-p", target.pid]) as machine:
        assert 'name="MainThread"' in machine.send("-thread-info")
    assert Path(f"/proc/{target.pid}/comm").read_text() == "python\n"
    _, main, loader = listed.splitlines()
    assert re.match(rf"  1 +{target.pid} +MainThread +_shutdown at .*threading.py:\d+$", main)
    assert loader.split() == [
        "*",
        "2",
        target.greeting.strip(),
        name,
        "wait",
        "at",
        "<string>:4",
    ]


def test_helper_commands_are_not_completed(crashed):
    _, listed = debug("gdb-minimal", crashed, ["bt", "complete pyf"])
    assert listed == "pyframes\n"


def test_py_bt_prints_what_cpythons_own_does(core_of):
    arguments = [matrix.program("python-dbg"), core_of("python-dbg", "crash_plain.py")]
    commands = ["py-bt", "py-list", "py-print absent"]
    theirs = debug("gdb", arguments, commands, load=None)
    assert "line 5, in inner" in theirs[0]
    assert list(debug("gdb", arguments, commands)) == list(theirs)


@pytest.mark.parametrize("load", ["-ix", "-x"])
@pytest.mark.parametrize("way", ["core", "run", "attach", "file"])
def test_our_py_commands_win_over_cpythons(load, way, core_of, python):
    program = matrix.program("python-dbg")
    arguments, commands = {
        "core": lambda: ([program, core_of("python-dbg", "crash_plain.py")], []),
        "run": lambda: (["--args", program, PROGRAMS / "crash_plain.py"], ["run"]),
        "attach": lambda: (["-p", python("python-dbg", "hang_plain.py").ready().pid], []),
        "file": lambda: (
            [],
            [f"file {program}", f"core-file {core_of('python-dbg', 'crash_plain.py')}"],
        ),
    }[way]()
    outputs = debug(
        "gdb",
        arguments,
        [*commands, "info auto-load python", "show user py-bt", "py-bt"],
        load=load,
    )
    assert re.search(r"Yes .*python3.*-gdb.py", outputs[-3]) and "pyframes" in outputs[-2]
    assert "in inner" in outputs[-1] and "edefine" not in str(outputs)


def test_status_and_view_say_what_there_is(crashed):
    nothing, traceback = debug("gdb", [], ["pyframes status", "py-bt"])
    assert "no process or core file" in nothing and "no process or core file" in traceback
    status, wrong = debug("gdb", crashed, ["pyframes status", "pyframes view all"])
    assert "Python: 3.12." in status and "1 with Python frames" in status
    assert "The view is full" in wrong and "full|brief|off" in wrong


def test_the_script_can_be_sourced_twice(crashed):
    outputs = debug("gdb", crashed, [f"source {SCRIPT}", "bt"])
    assert outputs[0] == "" and outputs[1].count("steps.main") == 1
