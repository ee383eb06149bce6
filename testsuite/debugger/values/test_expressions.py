"""In a Python frame, an expression has eval()'s value, by whichever command it comes."""

import json
import os
import re

import matrix
import pytest
from adapters import Adapter, Variables, fields_of
from consoles import Console, Frontend
from debuggers import Machine, debug, options_for
from stops import FOLDER, at, line, session
from targets import BUILD, PROGRAMS, run

PROGRAM = "expressions.py"
HERE = at(PROGRAM, "here")
PYTHON = matrix.program("python-3.12")
WORDS = ["--args", PYTHON, FOLDER / PROGRAM]
NEED_CODE = ["model.width", "masked[1]"]
every_debugger = pytest.mark.parametrize("debugger", matrix.here(*matrix.DEBUGGERS))


@pytest.fixture(scope="module")
def answers():
    text = re.sub(r"np\.int64\((\d+)\)", r"\1", run(PYTHON, FOLDER / PROGRAM, "print").stdout)
    found = dict(row.split(" -> ") for row in text.splitlines())
    return found | dict.fromkeys(NEED_CODE, "raises needs code")


@pytest.fixture(scope="module")
def core(tmp_path_factory):
    path = tmp_path_factory.mktemp("expressions") / "core"
    commands = ["set breakpoint pending on", "break getppid", "run", f"gcore {path}"]
    debug("gdb", WORDS, commands, load=None)
    yield path
    path.unlink()


def assert_agree(answers, found):
    """Each of `found` is a value after " = ", or an error."""
    for (expression, answer), text in zip(answers.items(), found, strict=True):
        if answer.startswith("raises "):
            assert answer.removeprefix("raises ") in text, (expression, text)
        else:
            assert text.rstrip("\n").endswith(f" = {answer}"), (expression, text)


def evaluated(machine, expression):
    record = machine.send(f"-data-evaluate-expression {json.dumps(expression)}")
    return f" = {fields_of(record)['value']}" if record.startswith("^done") else record


@every_debugger
@pytest.mark.each_debugger
def test_a_live_process_under_mi_and_in_its_console(debugger, answers, tmp_path):
    ide = Frontend(
        [matrix.program(debugger), "-q", "-nx", "-ix", BUILD / "gdbinit/pyframes", *WORDS], tmp_path
    )
    try:
        ide.send(f"-break-insert -c {json.dumps('sizes[1:] == [5, 8]')} {HERE}")
        assert 'func="expressions.look"' in ide.send("-exec-run")
        assert_agree(answers, [evaluated(ide, expression) for expression in answers])
        assert ide.type("print n / 2").endswith(" = 3.5\n")
    finally:
        ide.close()


@every_debugger
@pytest.mark.each_debugger
def test_a_core_by_print_and_py_print(debugger, answers, core):
    commands = [f"{word} {expression}" for word in ("print", "py-print") for expression in answers]
    _, *outputs = debug(debugger, [PYTHON, core], ["py-up", *commands])
    assert_agree(answers, outputs[: len(answers)])
    assert_agree(answers, outputs[len(answers) :])


@every_debugger
@pytest.mark.each_debugger
def test_a_live_process_by_conditions_and_print(debugger, answers):
    values = {e: answer for e, answer in answers.items() if not answer.startswith("raises")}
    holds = " and ".join(f"({e}) == {answer}" for e, answer in values.items())
    fails = " or ".join(f"({e}) != {answer}" for e, answer in values.items())
    commands = [f"break {HERE} if {holds}", f"break {HERE} if {fails}", "run", "info breakpoints"]
    outputs = session(
        PROGRAM, commands + [f"p {e}" for e in answers], python="python-3.12", debugger=debugger
    )
    assert "Breakpoint 1, " in outputs[2] and outputs[3].count("already hit") == 1
    assert "pyframes:" not in str(outputs)
    assert_agree(answers, outputs[4:])


def test_a_core_under_mi(answers, core):
    with Machine.start("gdb", [PYTHON, core]) as machine:
        machine.send(f"-stack-select-frame {machine.functions().index('expressions.look')}")
        assert_agree(answers, [evaluated(machine, expression) for expression in answers])


@pytest.mark.parametrize("debugger", ["gdb-10.2", "gdb", "gdb-18.1"])
def test_the_debuggers_own_ways_keep_working(debugger, core, tmp_path):
    (tmp_path / "script").write_text(
        "p n / 2\ndefine half_of\nprint $arg0 / 2\nend\nhalf_of step\n"
    )
    shown = {
        "print pi": "$1 = 3",
        "print step": "$2 = 100",
        "print $1 * 2 + $": "$3 = 106",
        "p/x n * 3": "$4 = 0x15",
        "print /x sizes": "$5 = {0x3, 0x5, 0x8}",
        "print -pretty -- rate * 3": "$6 = 0.30000000000000004",
        "print title ": "$7 = 'run'",
        "print n / 2 + n + n + n + n ": "$8 = 31.5",
        "set variable $kept = n / 2": "",
        "print $kept + pi + (long) half": "$9 = 6.5",
        "output names[0]": "'ann'",
        "call len(d)": "$10 = 2",
        "print": "$11 = 2",
        "complete print model.d": "print model.depth",
        f"source {tmp_path}/script": "$12 = 3.5\n$13 = 50.0",
        "frame apply level 0 -q print 7 / 2": "$14 = 3",
        r'printf "%.1f, %d %d\n", n / 2, max(sizes[0], pi), $1 / 2': "3.5, 3 1",
        'printf "%f", sin': "NameError: name 'sin' is not defined",
        "print sin": "NameError: name 'sin' is not defined",
        "print n = 3": "the variables of a Python frame cannot be assigned to",
        "set var optind = 3": "the variables of a Python frame cannot be assigned to",
        "print [n for n in d]": "lambdas, comprehensions, await, yield and := are not evaluated",
        f"print {'(' * 200}n{')' * 200}": "an expression is at most 100 deep",
        f"print {'n+' * 5000}n": "an expression has at most 8192 bytes",
        "print 9 ** 9 ** 9": "this makes an int of over 1048576 bits",
        "alias show-it = print": "",
    }
    _, *outputs, unseen = debug(debugger, [PYTHON, core], ["py-up", *shown, "show-it n / 2"])
    # gdb 18 words each error as a missing symbol.
    plain = r'^No symbol "(.*)" in current context.$'
    outputs = [re.sub(plain, r"\1", text.strip()).replace("`", "'") for text in outputs]
    assert dict(zip(shown, outputs, strict=True)) == shown
    assert re.search("py.print", unseen)


def test_a_function_of_c_can_be_called_and_dprintf_prints_values():
    template = r'"is %3d %.2f %s %s %d\n", n // 2, rate, title, names[:1], title'
    commands = [f"dprintf {HERE},{template}", f"break {HERE}", "run", "print (int) abs(-n) + 1"]
    _, _, ran, called = session(PROGRAM, commands, python="python-3.12")
    assert "is   3 0.10 run ['ann'] <error: TypeError: %d cannot print a str>\n" in ran
    assert called == "$1 = 8\n"


def test_an_ides_watch_follows_its_expression_and_takes_no_assignment():
    with Machine.start("gdb", ["--args", PYTHON, FOLDER / "conditions.py"]) as machine:
        machine.send(f"-break-insert {at('conditions.py', 'visit')}")
        machine.send("-exec-run")
        frame = Variables(machine, "conditions.visit")
        half, parts = frame.create("index / 2"), frame.create("job.parts")
        assert half["value"] == "0.0"
        assert machine.send(f"-var-assign {half['name']} 5").startswith("^error")
        machine.send("-break-condition 1 index // 2 == 1")
        machine.send("-exec-continue")
        changes = Variables(machine, "conditions.visit").update()
        assert changes[half["name"]]["value"] == "1.0" and parts["name"] in changes


def test_a_front_end_on_a_terminal_of_its_own(core, tmp_path):
    ours, theirs = os.openpty()
    gdb = Console([matrix.program("gdb"), *options_for("-ix"), PYTHON, core], tmp_path)
    try:
        gdb.type(f"py-up\nnew-ui mi {os.ttyname(theirs)}")
        os.write(ours, b'5-data-evaluate-expression "n / 2"\n')
        gdb.output = ours
        assert re.findall(r"\d+\^.*\S", gdb.read_until(lambda text: b'.5"' in text)) == [
            '5^done,value="3.5"'
        ]
    finally:
        gdb.close()


@pytest.mark.parametrize("debugger", ["gdb-15.1", "gdb-18.1"])
def test_the_debug_adapters_hovers_watches_and_console(debugger):
    with Adapter(debugger) as adapter:
        adapter.ask("initialize", adapterID="test")
        place = {"line": line(PROGRAM, "here"), "condition": "(n) == 7"}
        point = {"line": place["line"] - 1, "logMessage": "is {n / 2} {title}"}
        adapter.ask(
            "setBreakpoints", source={"path": str(FOLDER / PROGRAM)}, breakpoints=[point, place]
        )
        adapter.send("launch", program=PYTHON, args=[str(FOLDER / PROGRAM)])
        adapter.send("configurationDone")
        thread = adapter.wait_for(event="stopped")["body"]["threadId"]
        logged = [m["body"]["output"] for m in adapter.messages if m.get("event") == "output"]
        assert [text for text in logged if text.startswith("is ")] == ["is 3.5 run"], logged
        frame = adapter.ask("stackTrace", threadId=thread, levels=1)["stackFrames"][0]["id"]
        for context, text in ("hover", "pi"), ("watch", "n / 2 - 0.5"), ("repl", "p n // 2"):
            result = adapter.ask("evaluate", expression=text, frameId=frame, context=context)
            assert re.fullmatch(r"(\$1 = )?3(\.0)?\s*", result["result"]), result
        adapter.ask("disconnect", terminateDebuggee=True)


@pytest.mark.parametrize(
    "name", ["python-3.6", "python-3.8", "python-3.14t", "python-3.15", "torch"]
)
def test_random_expressions_equal_eval(name):
    program = PROGRAMS / "random_expressions.py"
    text = run(matrix.program(name), program, BUILD / "testsuite/unit/evaluate", 1, 4000).stdout
    counts = json.loads(text.splitlines()[-1])
    assert "wrong" not in counts, text
    assert counts["equal"] > 2500 and counts["refused"] < 0.02 * (4000 - counts["needs code"])
