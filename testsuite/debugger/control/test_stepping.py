"""Stepping from Python into native code and back, and the ways in which a step ends."""

import re
import shutil
import textwrap
from pathlib import Path

import extensions
import matrix
import pytest
from adapters import Adapter, Variables, fields_of, tuples_of
from debuggers import Machine, debug, parse_backtrace
from stops import FOLDER, at, line, place_of, printed, session
from targets import environment, run

MIXED = "mixed.py"
CALLBACK = """import ctypes, sys
def twice(n):
    return 2 * n
ctypes.CDLL(sys.argv[1]).add_one_to(ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_int)(twice))
"""
either_way = pytest.mark.parametrize("monitor", ["off", "on"])


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stepping")
    extensions.build(Path(shutil.copy(FOLDER / "scaling.c", folder)))
    return folder


@pytest.fixture(scope="module")
def built_all(built):
    includes = f"-I{extensions.folder_of('purelib')}/pybind11/include"
    source = Path(shutil.copy(FOLDER / "throwing.cpp", built))
    extensions.build(source, "-std=c++17", "-O1", "-g1", includes)
    run(extensions.interpreter(), "-m", "cython", "-3", shutil.copy(FOLDER / "doubling.pyx", built))
    extensions.build(built / "doubling.c", "-O2")
    return built


@pytest.mark.parametrize("debugger", matrix.here(*matrix.DEBUGGERS))
@pytest.mark.each_debugger
def test_the_cli_goes_into_c_and_back(debugger, built):
    commands = [f"break {at(MIXED, 'before')}", "run", "bt 2", "next", "step", "next", "finish"]
    commands += ["next", "print scaled + 1", "info breakpoints", "delete", "continue"]
    outputs = session(MIXED, commands, built, python="extras", debugger=debugger)
    _, hit, stack, over, into, in_c, back, onward, value, listing, *_ = outputs
    assert "Breakpoint 1, " in hit and place_of(hit) == ("mixed.apply", at(MIXED, "before"))
    assert [frame.function for frame in parse_backtrace(stack)] == ["mixed.apply", "mixed.<module>"]
    assert place_of(over) == ("mixed.apply", at(MIXED, "call"))
    assert place_of(into) == ("scale", at("scaling.c", "scale"))
    assert in_c.startswith(f"{line('scaling.c', 'twice')}\t")
    assert place_of(back) == ("mixed.apply", at(MIXED, "call")) and "The call gave 2.0\n" in back
    assert place_of(onward) == ("mixed.apply", at(MIXED, "after"))
    assert value == "$1 = 3.0\n"
    assert re.findall(r"^\d+", listing, re.M) == ["1"] and "already hit 1 time" in listing
    assert printed(outputs) == ["3.0", "5.0"]
    assert "pyframes:" not in str(outputs) and "rror" not in str(outputs)


def stop_of(record):
    fields = fields_of(record.split(",args=")[0]) | fields_of(record.rsplit("],", 1)[-1])
    assert "func" in fields, record
    return fields["reason"], fields["func"], f"{Path(fields['file']).name}:{fields['line']}"


@pytest.mark.parametrize("debugger", matrix.here(*matrix.DEBUGGERS))
def test_an_ides_buttons_go_into_c_and_back(debugger, built):
    arguments = ["--args", extensions.interpreter(), FOLDER / MIXED, built]
    with Machine.start(debugger, arguments) as machine:
        machine.send(f"-gdb-set mi-async {'on' if len(debugger) % 2 else 'off'}")
        assert machine.send(f'-break-insert "{FOLDER}/{at(MIXED, "call")}"').startswith("^done")
        hit = machine.send("-exec-run")
        assert stop_of(hit) == ("breakpoint-hit", "mixed.apply", at(MIXED, "call"))
        assert 'bkptno="1"' in hit
        assert machine.functions()[:2] == ["mixed.apply", "mixed.<module>"]
        assert Variables(machine, "mixed.apply").create("before")["value"] == "1"
        # This one is before a line that has a breakpoint, to which gdb would move it.
        earlier = fields_of(machine.send(f'-break-insert -f "{FOLDER}/{at(MIXED, "before")}"'))
        assert earlier["line"] == str(line(MIXED, "before"))
        steps = ["-exec-step", "-exec-finish", "-exec-next", "-exec-finish", "-exec-continue"]
        assert [stop_of(machine.send(f"{step} --thread 1")) for step in steps] == [
            ("end-stepping-range", "scale", at("scaling.c", "scale")),
            ("function-finished", "mixed.apply", at(MIXED, "call")),
            ("end-stepping-range", "mixed.apply", at(MIXED, "after")),
            ("function-finished", "mixed.<module>", at(MIXED, "print")),
            ("breakpoint-hit", "mixed.apply", at(MIXED, "before")),
        ]
        numbers = re.findall(r'bkpt={number="(\d+)"', machine.send("-break-list"))
        assert numbers == ["1", earlier["number"]]
        machine.send(f"-break-delete {' '.join(numbers)}")
        assert "exited-normally" in machine.send("-exec-continue")


def ide_on(folder, name, source, debugger="gdb"):
    (folder / name).write_text(source)
    return Machine.start(debugger, ["--args", matrix.program("python-3.13"), folder / name])


def test_an_ides_lists_have_none_of_the_breakpoints_of_a_step(tmp_path):
    with ide_on(tmp_path, "grows.py", GROWS) as ide:
        for command in "-break-insert -f sync", "-break-insert -t -f grows.py:3", "-exec-run":
            ide.send(command)
        for count, listing in enumerate(["-break-list", "-break-info", "-break-list"]):
            for line_number in 2, 3:
                assert stop_of(ide.send("-exec-step"))[2] == f"grows.py:{line_number}"
            assert re.findall(r'bkpt={number="(\d+)"', ide.send(listing)) == ["1"]
            assert Variables(ide, "grows.<module>").create("text")["value"] == repr(
                "x" * (count + 1)
            )


def test_an_ides_step_that_meets_a_new_breakpoint_runs_its_commands_once(tmp_path):
    source = "import os\nwhile True:\n    n = 1\n    os.getloadavg()\n"
    with ide_on(tmp_path, "calls.py", source) as ide:
        for command in "-break-insert -t -f calls.py:3", "-exec-run", *["-exec-next"] * 7:
            ide.send(command)
        number = fields_of(ide.send("-break-insert getloadavg"))["number"]
        assert 'reason="breakpoint-hit"' in ide.send("-exec-next")
        assert "calls.<module>" in ide.functions()
        ide.send("-gdb-set $hits = 0")
        ide.send(f'-break-commands {number} "set $hits++"')
        for hits in 1, 2:
            assert 'reason="breakpoint-hit"' in ide.send("-exec-continue")
            assert f'value="{hits}"' in ide.send("-data-evaluate-expression $hits")


LATE = """import os, sys, threading, time
def late():
    while not os.path.exists(sys.argv[1]):
        time.sleep(0.01)
    return 5
threading.Thread(target=late).start()
os.chdir(".")
"""


def test_in_non_stop_mode_a_thread_meets_its_breakpoint_while_another_is_stopped(tmp_path):
    (tmp_path / "late.py").write_text(LATE)
    program = ["--args", matrix.program("python-3.11"), tmp_path / "late.py", tmp_path / "go"]
    with Machine.start("gdb", program) as ide:
        for command in "-gdb-set mi-async on", "-gdb-set non-stop on":
            ide.send(command)
        for place in "late.py:5", "chdir":
            ide.send(f"-break-insert -f {place}")
        assert 'bkptno="2"' in ide.send("-exec-run")
        ide.send("-break-list")
        (tmp_path / "go").touch()
        stop = ide.read_until(r"\*stopped|=thread-exited")[-1]
        assert re.search('bkptno="1".*func="late.late".*line="5"', stop)
        assert re.findall(r'bkpt={number="(\d+)"', ide.send("-break-list")) == ["1", "2"]


def test_a_first_breakpoint_from_an_ide_is_armed_by_its_continue(python):
    target = python("python-3.13", "stepping/serving.py").ready()
    with Machine.start("gdb", ["-p", target.pid]) as machine:
        assert machine.send("-thread-info").startswith("^done")
        machine.send(f"-break-insert -f {at('serving.py', 'answer')}")
        target.process.stdin.write(b"thread\n")
        hit = machine.send("-exec-continue")
        assert stop_of(hit) == ("breakpoint-hit", "serving.answer", at("serving.py", "answer"))
        assert 'thread-id="2"' in hit and 'bkptno="1"' in hit
        assert tuples_of(machine.send("-stack-list-arguments 1 0 0"))[0]["value"] == "'thread'"
    assert target.read_line() == "THREAD\n"


@pytest.mark.parametrize("debugger", ["gdb-15.1", "gdb-18.1"])
def test_gdbs_debug_adapter_goes_into_c_and_back(debugger, built):
    with Adapter(debugger) as adapter:

        def stop():
            event = adapter.wait_for(event="stopped")["body"]
            top, *_ = adapter.ask("stackTrace", threadId=event["threadId"], levels=1)["stackFrames"]
            return top["name"], f"{top['source']['name']}:{top['line']}"

        adapter.ask("initialize", adapterID="test")
        source, wanted = {"path": str(FOLDER / MIXED)}, [{"line": line(MIXED, "call")}]
        adapter.ask("setBreakpoints", source=source, breakpoints=wanted)
        adapter.send("launch", program=extensions.interpreter(), args=[source["path"], str(built)])
        adapter.send("configurationDone")
        assert stop() == ("mixed.apply", at(MIXED, "call"))
        adapter.ask("stepIn", threadId=1)
        assert stop() == ("scale", at("scaling.c", "scale"))
        adapter.ask("stepOut", threadId=1)
        assert stop() == ("mixed.apply", at(MIXED, "call"))
        wanted = [{"line": line(MIXED, "before")}]
        adapter.ask("setBreakpoints", source=source, breakpoints=wanted)
        adapter.ask("continue", threadId=1)
        assert stop() == ("mixed.apply", at(MIXED, "before"))
        adapter.ask("disconnect", terminateDebuggee=True)


@pytest.mark.parametrize(
    ("kind", "python", "monitor", "entry"),
    [
        ("ctypes", "extras", "on", at("scaling.c", "plain")),
        ("pybind11", "extras", "off", at("throwing.cpp", "triple")),
        ("cython", "extras", "off", at("doubling.pyx", "double")),
        ("numba", "python-3.12", "off", at("callers.py", "numba")),
    ],
)
def test_a_step_enters_each_kind_of_native_code(built_all, kind, python, monitor, entry):
    commands = [f"pyframes set monitor {monitor}", f"tbreak {at('callers.py', 'call')}", "run"]
    commands += ["py-step", "bt 4", "py-finish", "continue"]
    outputs = session("callers.py", commands, built_all, kind, python=python)
    file, number = entry.split(":")
    # Optimised code may start at the line that opens the function.
    places = {f"{Path(f.file or '').name}:{f.line}" for f in parse_backtrace(outputs[4])}
    assert places & {f"{file}:{int(number) - before}" for before in range(3)}, outputs[4]
    assert place_of(outputs[5]) == ("callers.<module>", at("callers.py", "call"))
    assert len(printed(outputs)) == 1


@pytest.mark.parametrize(("kind", "step"), [("library", "step"), ("throws", "next")])
def test_a_step_stays_out_of_the_interpreter_and_of_cpp_handlers(built_all, kind, step):
    commands = [f"tbreak {at('callers.py', 'call')}", "run", step]
    outputs = session("callers.py", commands, built_all, kind, python="extras")
    assert place_of(outputs[-1]) == ("callers.<module>", at("callers.py", "after"))


def ending(kind, mark, commands, monitor):
    start = [f"pyframes set monitor {monitor}", f"tbreak {at('endings.py', mark)}", "run"]
    outputs = session("endings.py", [*start, *commands, "continue"], kind)
    assert printed(outputs) == ["done"] and "exited normally" in outputs[-1], outputs
    return outputs[len(start) : -1]


@either_way
def test_the_threads_end_ends_a_step(monitor):
    stop, refusal = ending("thread", "last of thread", ["next", "next"], monitor)
    assert "this thread has run its last line" in stop and "use `continue`" in refusal


@pytest.mark.parametrize("debugger", matrix.here(*matrix.DEBUGGERS))
@pytest.mark.each_debugger
def test_a_day_in_the_life_of_a_pdb_user(debugger):
    def stop(function, mark):
        return f"daily.{function}", at("daily.py", mark)

    monitor = "on" if debugger == "gdb-18.1" else "off"
    script = [
        (f"pyframes set monitor {monitor}", None, ""),
        (f"tbreak {at('daily.py', 'wrapped')}", None, ""),
        ("py-catch ValueError", None, ""),
        ("run", stop("<module>", "wrapped"), ""),
        ("step", stop("section", "own"), ""),
        (f"advance {at('daily.py', 'await')}", stop("fetch", "await"), "delay=0.3"),
        ("next", stop("fetch", "after"), ""),
        ("print delay", None, "= 0.3"),
        ("continue", stop("reject", "raise"), "text='ten'"),
        ("next", stop("<module>", "handler"), ""),
        (f"advance {line('daily.py', 'result')}", stop("double", "result"), "n=21"),
        ("watch n + 1", None, "only a variable"),
        ("until nowhere", None, "not defined"),
        ("until 999", None, "no code"),
        ("frame", stop("double", "result"), ""),
        ("finish", stop("<module>", "call"), "Value returned is 42\n"),
        ("skip function daily.double", None, ""),
        (f"advance {line('daily.py', 'body')}", stop("count", "body"), ""),
        ("step", stop("count", "loop"), ""),
        ("until", stop("count", "body"), ""),
        ("until", stop("count", "long loop"), ""),
        (f"until {line('daily.py', 'counted')}", stop("count", "counted"), ""),
        ("next", stop("<module>", "counted all"), ""),
        ("next", stop("<module>", "last"), ""),
        ("next", stop("reject", "raise"), "RuntimeError('last') ends the program"),
        ("py-print text", None, "'last'"),
        ("continue", None, "exited with code 01"),
        ("delete", None, ""),
        (f"break {at('daily.py', 'result')}", None, "Breakpoint 3 "),
        ("run", stop("double", "result"), ""),
        ("display n", None, ""),
        (f"run {FOLDER}/daily.py child", stop("double", "result"), "1: n = 21\n"),
        ("delete", None, ""),
        ("set follow-fork-mode child", None, ""),
        (f"break {at('daily.py', 'child')}", None, "Breakpoint 4 "),
        ("continue", stop("work", "child"), "job='resize'"),
    ]
    commands = [command for command, *_ in script]
    outputs = session("daily.py", commands, python="python-3.13", debugger=debugger)
    for (command, place, said), output in zip(script, outputs, strict=True):
        assert said in output and (not place or place_of(output) == place), (command, output)
    assert not printed(outputs[: commands.index("finish") + 1]) and printed(outputs) == ["42"] * 2


@either_way
def test_finish_leads_from_a_callback_to_the_users_c_and_on_to_python(monitor, compiled, tmp_path):
    library = compiled("stepping/calls_back.c", "-shared", "-fPIC")
    (tmp_path / "a.py").write_text(CALLBACK)
    commands = [f"pyframes set monitor {monitor}", "tbreak a.py:3", "run", "finish", "finish"]
    arguments = ["--args", matrix.program("python-3.13"), tmp_path / "a.py", library]
    *_, in_c, in_python = debug("gdb", arguments, commands)
    assert "Value returned is 8\n" in in_c and place_of(in_c)[0] == "add_one_to"
    assert "The call gave 9\n" in in_python and place_of(in_python) == ("a.<module>", "a.py:4")


@pytest.mark.parametrize("debugger", ["gdb", "gdb-18.1"])
def test_a_bare_until_in_compiled_code_without_lines_is_refused(debugger):
    commands = [
        "set breakpoint pending on",
        "tbreak numba_gamma",
        "run",
        "finish",
        "until",
        "frame",
    ]
    arguments = ["--args", matrix.program("python-3.12"), FOLDER.parent / "numba_calls.py"]
    *_, refusal, frame = debug(debugger, arguments, commands)
    assert "`until` needs a location" in refusal and "descend" in frame, (refusal, frame)


CALLED_AGAIN = """def inner(n):
    return -n
def key(n):
    return inner(n)
def main():
    sorted([1, 2, 3], key=key)
    return 0
main(), main()
"""


@pytest.mark.parametrize("python", ["python-3.10", "python-3.11", "python-3.14"])
def test_a_callbacks_next_call_is_not_taken_for_the_one_that_has_returned(python, tmp_path):
    (tmp_path / "a.py").write_text(CALLED_AGAIN)
    commands = ["tbreak a.py:2", "run", "finish", "finish", "tbreak a.py:4", "continue", "next"]
    outputs = debug("gdb", ["--args", matrix.program(python), tmp_path / "a.py"], commands)
    assert "Value returned is -1\n" in outputs[3] and place_of(outputs[3]) == ("a.main", "a.py:6")
    assert place_of(outputs[6]) == ("a.main", "a.py:7")


@pytest.mark.parametrize("debugger", matrix.here(*matrix.DEBUGGERS))
@pytest.mark.each_debugger
def test_the_habits_of_a_gdb_user(debugger):
    def on(mark):
        return at("habits.py", mark)

    def source(mark):
        number = line("habits.py", mark)
        return f"{number}\t{(FOLDER / 'habits.py').read_text().splitlines()[number - 1]}\n"

    script = [
        (f"break {on('sum')}", "Breakpoint 1 "),
        ("run", "\nBreakpoint 1, habits.weigh (x=1) at "),
        ("display x", ""),
        (f"break {on('loop')}", "Breakpoint 2 "),
        ("run", "1: x = 1\n"),
        (f"break {on('bump')}", "Breakpoint 3 "),
        ("undisplay 1", ""),
        ("print pi + step", "= 103\n"),
        ("finish", "Value returned is 103\nhabits.main () at "),
        ("next", f"shown 103\n{source('made')}"),
        ("info line", f"Line {line('habits.py', 'made')} of "),
        ("print $sp", " 0x7f"),
        ("delete 1 2", ""),
        ("continue", "Breakpoint 3, "),
        ("watch self.count", "Watchpoint 4: "),
        ("continue", "Old value = 0\nNew value = 1\n"),
        ("delete", ""),
        ("next", source("loop")),
        (f"advance {on('last')}", source("last")),
        ("continue", "exited normally"),
    ]
    env = environment(PYTHONUNBUFFERED=1)
    outputs = debug(
        debugger,
        ["--args", matrix.program("python-3.13"), FOLDER / "habits.py"],
        [command for command, _ in script],
        env=env,
    )
    for (command, said), output in zip(script, outputs, strict=True):
        assert said in output and "<python step>" not in output, (command, str(outputs))
    assert outputs[9] == script[9][1] and not re.search(r"0x\w+ in habits", str(outputs))


def test_steps_enter_the_standard_library_on_request_and_then_stay():
    commands = ["pyframes set just-my-code off", f"tbreak {at('daily.py', 'wrapped')}", "run"]
    outputs = session("daily.py", [*commands, "step", "pyframes set just-my-code on", "step"])
    assert all(place_of(outputs[n])[1].startswith("contextlib.py:") for n in (3, 5))


@either_way
def test_ctrl_c_and_another_breakpoint_end_a_step(monitor):
    stop, after = ending("interrupt", "interrupted", ["next", "nexti"], monitor)
    assert "SIGINT" in stop
    assert "endings" not in after, "after any other stop, gdb's commands are its own"
    _, stop, *back = ending(
        "interrupt",
        "interrupted",
        [
            "tbreak kill",
            "next",
            "handle SIGINT nostop noprint nopass",
            "py-finish",
            "up",
            "py-next",
        ],
        monitor,
    )
    assert "Temporary breakpoint" in stop and "kill" in stop
    assert place_of(back[1])[0] == "endings.wait"
    assert place_of(back[3]) == ("endings.interrupt", at("endings.py", "after interrupt"))


def test_a_name_in_the_debuggers_memory_is_not_taken_for_a_command(tmp_path):
    """`u.<module>` begins as `until` does when that is cut short."""
    program = tmp_path / "u.py"
    program.write_text("for n in range(9):\n    b = (lambda: n)()\n    b += 1\n")
    commands = ["tbreak u.py:2", "run", *["step", "until", "next", "py-step"] * 6]
    outputs = session(program, commands, python="python-3.11")
    assert [place_of(text) for text in outputs[3::4]] == [("u.<module>", "u.py:3")] * 6


GROWS = "text = ''\nwhile True:\n    text += 'x'\n"


@pytest.mark.parametrize("debugger", matrix.some(["gdb-10.2", "gdb-18.1", "cuda-gdb-12.9"], 2))
def test_many_steps_leave_few_symbol_files_and_true_values(debugger, tmp_path):
    (tmp_path / "grows.py").write_text(GROWS)
    commands = ["tbreak grows.py:3", "run", "print text", *["next"] * 100, "info locals", "bt 1"]
    commands += ["maint print objfiles fd/80[37]", "print $1"]
    program = ["--args", matrix.program("python-3.13"), tmp_path / "grows.py"]
    *_, variables, top, files, first = debug(debugger, program, commands)
    assert f"text = '{'x' * 50}'" in variables and "grows.py:3" in top and "''" in first
    assert 0 < files.count("Object file") < 64


def test_an_ide_steps_on_with_its_variable_objects_as_files_are_unloaded(tmp_path):
    with ide_on(tmp_path, "grows.py", GROWS) as ide:
        for command in "-break-insert -t -f grows.py:3", "-exec-run", "-var-create bound * text":
            ide.send(command)
        for _ in range(100):
            assert "grows.py" in ide.send("-exec-next")
            assert ide.send("-var-update --all-values *").startswith("^done")
        assert f"'{'x' * 50}'" in ide.send("-stack-list-variables --all-values")


@pytest.mark.parametrize("debugger", matrix.some(["gdb", "gdb-15.1", "gdb-18.1"], 2))
@pytest.mark.parametrize("what", ["@ box", "* boxes[-1]"])
def test_an_opened_variable_object_outlasts_many_steps(debugger, what, tmp_path):
    body = textwrap.indent("box = {'a': [1, 2]}\nboxes = [box]\n" + GROWS, "    ")
    with ide_on(tmp_path, "grows.py", f"def grow():\n{body}grow()\n", debugger) as ide:
        for command in "-break-insert -t -f grows.py:6", "-exec-run", *["-exec-next"] * 4:
            ide.send(command)
        ide.send(f"-var-create opened {what}")
        assert 'numchild="1",children' in ide.send("-var-list-children opened")
        for _ in range(70):
            assert "grows.py" in ide.send("-exec-next")
            assert ide.send("-var-update --all-values *").startswith("^done")
        assert 'exp="a"' in ide.send("-var-list-children opened")


@pytest.mark.parametrize("debugger", matrix.some(["gdb-10.2", "gdb", "gdb-18.1"], 2))
@pytest.mark.parametrize("has_display", [False, True])
def test_a_long_run_of_commands_leaves_few_symbol_files(debugger, has_display, tmp_path):
    (tmp_path / "calls.py").write_text("def f(s):\n    return s\nfor i in range(150): f(f'n{i}')\n")
    script = "break calls.py:2\ncommands\nsilent\nprint s + '!'\ncontinue\nend\n"
    (tmp_path / "script").write_text(script + "display 7\n" * has_display + "run\n")
    commands = [
        f"source {tmp_path}/script",
        "maint print objfiles fd/80[3678]",
        "print $1",
        "display",
    ]
    program = ["--args", matrix.program("python-3.13"), tmp_path / "calls.py"]
    output, files, first, displays = debug(debugger, program, commands)[-4:]
    assert re.findall(r"'n(\d+)!'", output) == [str(i) for i in range(150)] and "'n0!'" in first
    assert files.count("Object file") in ([8] if has_display else range(1, 4))
    assert ("7 = 7" in displays) == has_display
