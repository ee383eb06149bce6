"""Python variables as the debugger's own values: in expressions, in displays and in an IDE."""

import re

import matrix
import pytest
from adapters import Adapter, Variables
from debuggers import Machine, debug
from targets import PROGRAMS, marked_frames

every_debugger = pytest.mark.parametrize("debugger", matrix.DEBUGGERS)
TRAINS = ["--args", matrix.program("python-3.12"), PROGRAMS / "trains.py"]
TO_FIRST_STOP = ["set breakpoint pending on", "break getloadavg", "run"]
STEP = "trains.Trainer.step"


def value_in(output):
    found = re.fullmatch(r"\$\d+ = (.*)\n", output)
    return found and found[1]


def printed(debugger, arguments, first, command, expressions):
    outputs = debug(debugger, arguments, [*first, *(f"{command} {e}" for e in expressions)])
    return dict(zip(expressions, outputs[len(first) :], strict=True))


@pytest.fixture(scope="module")
def trains_core(tmp_path_factory):
    core = tmp_path_factory.mktemp("trains") / "core"
    debug("gdb", TRAINS, [*TO_FIRST_STOP, f"gcore {core}"], load=None)
    yield [TRAINS[1], core]
    core.unlink()


VALUES = {
    "self.lr * 2": "0.2",
    "self.lr * batch[3]": repr(0.1 * 3.0),
    "self.lr + half": "2.6",
    "(long) self.count + (int) (double) self.lr": "1",
    "self.history['loss'][1]": "2.5",
    "names[0]": "'a'",
    "batch[3]": "3.0",
    "grid[1][2] + 1": "7",
    "ragged[1][1]": "3",
    "mixed[1]": "'two'",
    "samples[1].name": "'b'",
    "corner.y": "8",
    "slotted.size": "4",
    "strided[:]": "[[19, 13, 7, 1], [21, 15, 9, 3], [23, 17, 11, 5]]",
    "queue[99]": "99",
    "label": "'café'",
    "loop": "[1, [...]]",
}
MEANINGLESS = ["names + 1", "label + 1", "nothing * 2", "self - 1", "ragged[0][1] + 1", "-label"]
MEANINGLESS += ["*names", "(long) label", "self.history.loss"]
ASSIGNMENTS = ["half = 1", "self.count = 5", "grid[0][0] = 5", "batch[0] = 5", "label = 1"]
ASSIGNMENTS += ["self.count = corner.x", "grid[0] = grid[1]", "self.history.loss = batch"]


@pytest.mark.parametrize("debugger", ["gdb-10.2", "gdb-18.1"])
def test_variables_are_values(debugger):
    # The debugger may not allocate in the target, as it does for an array that is in no place.
    arguments, first = TRAINS, [*TO_FIRST_STOP, "set may-call-functions off", "py-up"]
    expressions = [*ASSIGNMENTS, *MEANINGLESS, *VALUES, "self.count"]
    found = printed(debugger, arguments, first, "print", expressions)
    assert {e: value_in(found[e]) for e in VALUES} == VALUES
    assert not [e for e in MEANINGLESS if value_in(found[e]) or "may-call" in found[e]], found
    assert all("cannot be assigned" in found[assignment] for assignment in ASSIGNMENTS), found
    assert value_in(found["self.count"]) == "1"


def test_lists_stay_as_python_writes_them_and_what_is_cut_is_marked(trains_core):
    commands = ["py-up", "bt full 1", "frame", "info args", "info locals", "py-up"]
    commands += ["print huge", "print huge[9999999]"]
    *_, frame, arguments, variables, _, huge, last = debug("gdb-minimal", trains_core, commands)
    assert (
        f"{STEP} (self=<Trainer>, batch=<numpy.ndarray dtype=float64 shape=(4,)>, names=[" in frame
    )
    assert arguments.startswith("self = <Trainer>\n") and arguments.count("\n") == 3
    assert variables.startswith("grid = [[1, 2, 3], [4, 5, 6]]\n") and variables.count("\n") == 12
    assert value_in(huge).endswith(" 0, 0, ...]") and value_in(last) == "7"


KEYWORDS = """
import os
def inner(new, template):
    os.read(0 * os.write(1, b"ready\\n"), 1)
def outer(this, true):
    inner([4, 5], {"operator": 6})
outer([7], 8)
"""


@pytest.mark.parametrize("debugger", ["gdb-10.2", "gdb-18.1", "cuda-gdb-13.2"])
def test_a_variable_that_is_a_keyword_of_cpp_is_a_value_too(debugger, start):
    target = start(matrix.program("python-3.12"), "-c", KEYWORDS)
    commands = ["py-up", "print new[1] + template['operator']", "info locals"]
    commands += ["py-up", "print this[0] + true"]
    _, inner, variables, _, outer = debug(
        debugger, [target.command[0], target.ready().abort()], commands
    )
    assert (value_in(inner), variables, value_in(outer)) == ("11", "No locals.\n", "15")


@pytest.mark.parametrize("debugger", ["gdb-minimal", "cuda-gdb-13.2"])
def test_py_print_takes_attributes_and_subscripts(debugger, trains_core):
    shown = {
        "self.history['loss'][-1]": "2.5",
        'self.history[ "two words" ]': "1",
        "self.history['--a || b']": "2",
        "self.history[1, 'a']": "3",
        "self.history[(1,'a')]": "3",
        "self.history['l\\x6fss'][0]": "3.0",
        "self.limit": "9",
        "grid[self.count][-1]": "6",
        "corner.x": "7",
        "corner[1:]": "(8,)",
        "strided[2, 1]": "17",
        "strided[1:][0]": "[21, 15, 9, 3]",
        "strided[:, 0]": "[19, 21, 23]",
        "strided.shape": "(3, 4)",
        "strided[0].shape[-1]": "4",
        "queue[70:72]": "[70, 71]",
        "label[2:]": "'fé'",
        "loop[1][1][1][0]": "1",
    }
    refused = {
        "self.doubled": "Trainer.doubled needs code",
        "self.absent": "has no attribute 'absent'",
        "slotted.unset": "has no attribute 'unset'",
        "self.history['absent']": "KeyError: 'absent'",
        "self.history['5']": "KeyError: '5'",
        "names[2]": "index 2 is out of range for a length of 2",
        "half[0]": "'float' object is not subscriptable",
        "strided[0, 0, 0]": "too many indices",
        "names[absent]": "name 'absent' is not defined",
    }
    outer = {"huge[9999999]": "7", "huge[-2:]": "[0, 7]", "table[999]": "-999"}
    outer["tags[998:]"] = "{998, 999}"
    outer["table[998:]"] = "{998: -998, 999: -999}"
    commands = [f"py-print {e}" for e in [*shown, *refused]] + ["py-up", "py-up"]
    outputs = iter(debug(debugger, trains_core, commands + [f"py-print {e}" for e in outer]))
    for expression, text in shown.items():
        assert next(outputs) == f"local '{expression}' = {text}\n"
    for expression, reason in refused.items():
        assert re.fullmatch(
            rf"'{re.escape(expression)}' cannot be shown: .*{reason}.*\n", next(outputs)
        )
    assert list(outputs)[2:] == [f"local '{e}' = {text}\n" for e, text in outer.items()]


@pytest.mark.parametrize("version", ["2.7", "3.8", "3.12", "3.14", "3.14t"])
def test_random_nested_values_equal_eval(version, python):
    name = f"python-{version}"
    target = python(name, "nested.py", matrix.PYTHONS.index(name)).ready()
    cases = [(command, *case) for command, some in target.report().items() for case in some]
    commands = [f"{command} {expression}" for command, expression, _ in cases]
    _, *outputs = debug("gdb-minimal", ["-p", target.pid], ["py-up", *commands])
    assert len(cases) > 130
    for (command, expression, text), output in zip(cases, outputs, strict=True):
        if command == "py-print":
            assert output == f"local '{expression}' = {text}\n"
        else:
            assert value_in(output) == text, (expression, output)


@pytest.mark.parametrize("debugger", ["gdb-10.2", "gdb-minimal", "cuda-gdb-13.2"])
def test_a_display_follows_its_variable_and_is_never_stale(debugger):
    commands = [*TO_FIRST_STOP, "py-up", "display self.count", "display label", "display batch[0]"]
    commands += ["continue", "continue", "delete", "break Py_Finalize", "break Py_FinalizeEx"]
    *_, second, third, _, _, _, last = debug(debugger, TRAINS, [*commands, "continue"])
    shown = [re.findall(r"^\d: .* = (.*)", stop, re.M) for stop in (second, third, last)]
    assert shown == [["2", "'other'", "-1.0"], ["3", "'café'", "1.0"], ["<out of scope>"] * 3]


FIRST_STOP = {
    "self": {
        "lr": "0.1",
        "count": "1",
        "name": "'first'",
        "history": {
            "loss": {"0": "3.0", "1": "2.5"},
            "['two words']": "1",
            "['--a || b']": "2",
            "[5]": "None",
            "[(1, 'a')]": "3",
        },
    },
    "names": {"0": "'a'", "1": "'b'"},
    "ragged": {"[0]": {"0": "1"}, "[1]": {"0": "2", "1": "3"}},
    "mixed": {"[0]": "1", "[1]": "'two'", "[2]": "3.5"},
    "samples": {"0": {"weight": "1", "name": "'a'"}, "1": {"weight": "2", "name": "'b'"}},
    "slotted": {"size": "4", "large": {"[0]": str(2**70), "[1]": str(2**71)}},
    "corner": {"x": "7", "y": "8"},
    "label": "'café'",
}
STRIDED_ROW = {"0": "21", "1": "15", "2": "9", "3": "3"}


@every_debugger
def test_an_ide_opens_variables_and_follows_them(debugger):
    with Machine.start(debugger, TRAINS) as machine:
        machine.send("-break-insert -f getloadavg")
        machine.send("-exec-run")
        frame = Variables(machine, STEP)
        assert len(set(frame.names())) == len(frame.names()) == 15
        made = {name: frame.create(name) for name in frame.names()}
        floating = frame.create("names", "@")
        opened = {name: frame.open(variable) for name, variable in made.items()}
        assert {name: opened[name] for name in FIRST_STOP} == FIRST_STOP
        assert opened["strided"]["1"] == STRIDED_ROW and made["self"]["type"] == "Trainer"
        assert frame.create("self.lr * batch[3]")["value"] == repr(0.1 * 3.0)
        count, first = made["self"]["name"] + ".count", made["batch"]["name"] + ".0"
        for refused in f"-var-assign {count} 5", f'-var-create {frame.place} - * "names + 1"':
            assert machine.send(refused).startswith("^error")

        machine.send("-exec-continue")
        frame = Variables(machine, STEP)
        changes = frame.update()
        assert frame.line == dict(marked_frames("trains.py"))["second"]
        assert (changes[count]["value"], changes[first]["value"]) == ("2", "-1.0")
        assert not [name for name in changes if name.startswith(made["grid"]["name"] + ".")]
        # These have other types now, so the IDE must ask for them anew.
        assert {changes[made[name]["name"]]["in_scope"] for name in ("names", "label")} == {"false"}
        assert changes[floating["name"]]["new_num_children"] == "3"
        assert frame.open(frame.create("names"))["2"] == "'c'"

        machine.send("-exec-continue")
        assert Variables(machine, STEP).update()[count]["value"] == "3"
        machine.send("-break-delete")
        machine.send("-break-insert Py_FinalizeEx")
        machine.send("-exec-continue")
        assert 'in_scope="false"' in machine.send(f"-var-update {made['self']['name']}")


@pytest.mark.parametrize("debugger", ["gdb-15.1", "gdb-18.1"])
def test_the_debug_adapter_opens_variables(debugger):
    def look(adapter):
        thread = adapter.wait_for(event="stopped")["body"]["threadId"]
        frames = adapter.ask("stackTrace", threadId=thread, levels=20)["stackFrames"]
        frame = next(frame["id"] for frame in frames if frame["name"] == STEP)
        scopes = adapter.ask("scopes", frameId=frame)["scopes"]
        opened = {}
        for scope in scopes:
            if scope["name"] in ("Arguments", "Locals"):
                opened |= adapter.open(scope["variablesReference"])
        watched = adapter.ask("evaluate", expression="self.lr * 2", frameId=frame, context="watch")
        assert watched["result"] == "0.2"
        return thread, opened

    with Adapter(debugger) as adapter:
        adapter.ask("initialize", adapterID="test")
        adapter.ask("setFunctionBreakpoints", breakpoints=[{"name": "getloadavg"}])
        adapter.send("launch", program=TRAINS[1], args=[str(TRAINS[2])])
        adapter.send("configurationDone")
        thread, opened = look(adapter)
        assert {name: opened[name] for name in FIRST_STOP} == FIRST_STOP
        assert opened["strided"]["1"] == STRIDED_ROW
        adapter.ask("continue", threadId=thread)
        _, opened = look(adapter)
        assert (opened["self"]["count"], opened["names"]["2"]) == ("2", "'c'")
        adapter.ask("disconnect", terminateDebuggee=True)
