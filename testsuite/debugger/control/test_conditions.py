"""The conditions of Python breakpoints, against Python's own `eval`."""

import re
import subprocess

import matrix
import pytest
from adapters import Adapter
from debuggers import Machine
from stops import FOLDER, at, line, place_of, session

PROGRAM = "conditions.py"
VISIT = at(PROGRAM, "visit")
# `index` and `time` are functions of the C library too, and `long` is a word of C.
CONDITIONS = [
    "index == 3",
    "time >= 1.25",
    "long",
    "not long and index % 2 == 1",
    "index == job.index",
    "index < limit or index > 9 and long",
    "(index < limit or index > 9) and long",
    "not (index > 2)",
    'job.name == "job1"',
    "job.name != 'job2'",
    'job.name[3] < "2"',
    "name is None",
    "name is not None and name",
    "long is True",
    "len(job.parts) >= 2",
    "job.parts and job.parts[-1] == 1",
    'table["a or b"] % 4 == 3',
    'table["none"] == name',
    "index > 100",
    "9 > index > 2 and job",
    "(index + 1) % 2 == 0",
    "index // 4 in (0, 2) if long else job.parts[::-1] == [1, 0]",
]


def expected(conditions):
    words = [matrix.program("python-3.13"), FOLDER / PROGRAM, *conditions]
    return [int(word) for word in subprocess.check_output(words).split()]


def hits(listing):
    rows = re.split(r"^\d+ +breakpoint", listing, flags=re.M)[1:]
    return [int((re.findall(r"already hit (\d+)", row) or [0])[0]) for row in rows]


def counted(breaks, **options):
    commands = [word for command in breaks for word in (command, "ignore $bpnum 100")]
    outputs = session(PROGRAM, [*commands, "run", "info breakpoints"], **options)
    assert "pyframes:" not in str(outputs) and "rror" not in str(outputs), outputs
    return hits(outputs[-1])


@pytest.mark.parametrize("debugger", matrix.here(*matrix.DEBUGGERS))
def test_the_debuggers_own_if_agrees_with_python(debugger):
    breaks = [f"break {VISIT} if {condition}" for condition in CONDITIONS]
    assert counted([*breaks, f"break {VISIT}"], debugger=debugger) == [*expected(CONDITIONS), 12]


def test_py_break_agrees_with_python():
    conditions = [*CONDITIONS, 'job.name[2:] > "b1"', "len(job.parts[1:]) == 1"]
    breaks = [f"py-break {VISIT} if {condition}" for condition in conditions]
    assert counted(breaks) == expected(conditions)


@pytest.mark.parametrize("debugger", ["gdb-10.2", "gdb", "gdb-18.1"])
def test_a_condition_can_be_given_later_changed_and_taken_away(debugger):
    commands = ["py-break visit", "condition 1 index == 2", "run", "print index", "delete 1"]
    commands += [f"break {line(PROGRAM, 'visit')} if time > 1", "continue", "print index"]
    commands += ["condition $bpnum job.name == 'job1'", "continue", "print index"]
    commands += ["condition $bpnum", "continue", "print index"]
    commands += ["condition $bpnum $_thread == 2", "continue"]
    outputs = session(PROGRAM, commands, debugger=debugger)
    assert re.findall(r"\$\d = (\d+)", str(outputs)) == ["2", "5", "7", "8"], outputs
    assert "exited normally" in outputs[-1]


@pytest.mark.parametrize(
    ("condition", "cause"),
    [
        ("missing == 1", "NameError: name 'missing' is not defined"),
        ("job.name.upper() == 1", "str.upper needs code"),
        ("name < 3", "TypeError: '<' not supported"),
        ("len(index) == 1", "TypeError: object of type 'int' has no len"),
    ],
)
def test_one_that_cannot_be_tested_stops_and_says_why(condition, cause):
    _, stop, index = session(PROGRAM, [f"break {VISIT} if {condition}", "run", "print index"])
    assert f"the condition of breakpoint 1 cannot be tested: {cause}" in stop
    assert place_of(stop)[1] == VISIT and index == "$1 = 0\n"


@pytest.mark.parametrize("debugger", ["gdb-10.2", "gdb", "gdb-18.1"])
def test_saved_breakpoints_keep_their_conditions(debugger, tmp_path):
    breaks = [f"break {VISIT} if index == 4", f"break {VISIT} if job.name == 'job2'"]
    breaks += [f"py-break {VISIT} if index < 1 and (time > -1 or task == 'a, b')"]
    session(PROGRAM, [*breaks, "run", f"save breakpoints {tmp_path}/saved"], debugger=debugger)
    commands = [f"source {tmp_path}/saved", "run", *["continue"] * 3]
    stops = str(session(PROGRAM, commands, debugger=debugger))
    found = re.findall(r"^Breakpoint (\d), .* index=(\d+)", stops, re.M)
    assert found == [("3", "0"), ("2", "2"), ("1", "4"), ("2", "5")] and "rror" not in stops


def test_dprintf_prints_beside_a_breakpoint_on_its_line():
    commands = [f'dprintf {at(PROGRAM, "loop")},"plain\\n"', f'dprintf {VISIT},"is %d\\n",index']
    outputs = session(PROGRAM, [*commands, f"break {VISIT} if index == 2", "run"])
    assert "plain" in outputs[-1] and re.findall(r"is (\d)", outputs[-1]) == ["0", "1", "2"]


@pytest.mark.parametrize("debugger", ["gdb-10.2", "gdb", "cuda-gdb-13.2", "gdb-18.1"])
def test_an_ides_conditions(debugger):
    with Machine.start(
        debugger, ["--args", matrix.program("python-3.13"), FOLDER / PROGRAM]
    ) as ide:

        def index_after(command):
            assert "breakpoint-hit" in ide.send(command)
            return re.search(r'value="(\d+)"', ide.send("-data-evaluate-expression index"))[1]

        ide.send(f'-break-insert -f -c "n == 100" {FOLDER}/{at(PROGRAM, "end")}')
        ide.send(f"-break-insert -f -c \"job.name == 'job2'\" {FOLDER}/{VISIT}")
        assert index_after("-exec-run") == "2"
        assert ide.send("-break-condition 2 time > 1.5 and name is None") == "^done"
        assert index_after("-exec-continue") == "7"
        earlier = f"{FOLDER}/{PROGRAM}:{line(PROGRAM, 'visit') - 1}"
        assert ide.send(f'-break-insert -f -c "long" {earlier}').startswith("^done")
        ide.send("-break-delete 2")
        assert index_after("-exec-continue") == "10"
        assert "exited-normally" in ide.send("-exec-continue")


@pytest.mark.parametrize("debugger", ["gdb-15.1", "gdb-18.1"])
def test_the_debug_adapters_conditions(debugger):
    with Adapter(debugger) as adapter:

        def index_at_stop():
            adapter.wait_for(event="stopped")
            top, *_ = adapter.ask("stackTrace", threadId=1, levels=1)["stackFrames"]
            return adapter.ask("evaluate", expression="index", frameId=top["id"])["result"]

        adapter.ask("initialize", adapterID="test")
        source, visit = {"path": str(FOLDER / PROGRAM)}, line(PROGRAM, "visit")
        wanted = [{"line": visit, "condition": "index == 3"}]
        adapter.ask("setBreakpoints", source=source, breakpoints=wanted)
        adapter.send("launch", program=str(matrix.program("python-3.13")), args=[source["path"]])
        adapter.send("configurationDone")
        assert index_at_stop() == "3"
        wanted = [
            {"line": visit, "condition": "time > 2"},
            {"line": visit - 1, "condition": "long"},
        ]
        adapter.ask("setBreakpoints", source=source, breakpoints=wanted)
        for index in ("5", "9"):
            adapter.ask("continue", threadId=1)
            assert index_at_stop() == index
        adapter.ask("disconnect", terminateDebuggee=True)
