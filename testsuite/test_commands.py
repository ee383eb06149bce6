"""Python frames under the debugger's own commands, and the py-* ones."""

import re

import matrix
import pytest
from debuggers import Machine, debug, parse_backtrace
from targets import PROGRAMS, SCRIPT, marked_frames

every_debugger = pytest.mark.parametrize("debugger", matrix.DEBUGGERS)
STEPS = PROGRAMS / "steps.py"
LINES = dict(marked_frames("steps.py"))


@pytest.fixture
def crashed(start, natives):
    """Arguments for a debugger: steps.py, blocked inside Trainer.step."""
    blocking = f"import ctypes, os, runpy, sys; sys.argv = ['', '{natives}']; "
    blocking += "ctypes.CDLL.work = staticmethod(lambda _: os.abort()); "
    target = start(
        matrix.program("python-3.12"),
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
    assert '{name="flags",value="[True, None]"}' in listed


@every_debugger
def test_the_py_commands(debugger, crashed):
    commands = [
        "py-up",
        "py-locals",
        "py-print self",
        "py-print greeting",
        "py-print len",
        "py-print absent",
    ]
    commands += [
        "py-list",
        "py-list 1, 2",
        "frame",
        "py-up",
        "py-bt",
        "py-bt-full",
        "py-down",
        "py-down",
        "py-down",
    ]
    outputs = debug(debugger, crashed, commands)
    (
        up,
        variables,
        own,
        global_,
        builtin,
        absent,
        listing,
        ranged,
        frame,
        _,
        bt,
        full,
        down,
        _,
        bottom,
    ) = outputs
    place = rf"Frame 0x[0-9a-f]+, for file {STEPS}, line"
    level = re.match(rf"#(\d+) {place} {LINES['step']}, in step \(self=<Trainer>, count=5, ", up)[1]
    assert re.match(rf"#{level} +{matrix.PYTHON_PC}\w+ in steps.Trainer.step", frame) and down == up
    assert values_in(variables)["half"] == "2.5" and own == "local 'self' = <Trainer epochs=3>\n"
    assert global_ == "global 'greeting' = 'hello'\n" and absent == "'absent' not found\n"
    assert builtin == "builtin 'len' = <built-in function len>\n"
    assert f" >{LINES['step']}            return library" in listing and listing.count("\n") == 11
    assert ranged.startswith('   1    """steps.py') and ranged.count("\n") == 2
    assert bt.startswith(
        "Traceback (most recent call first):\n"
        f'  File "{STEPS}", line {LINES["malloc"]}, in malloc\n'
        "    return Trainer().step(value)  # frame: malloc\n"
    )
    assert re.match(rf"#{int(level) + 1} {place} {LINES['malloc']}, in malloc \(value=5\)\n", full)
    assert bottom == "Unable to find a newer python frame\n"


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
