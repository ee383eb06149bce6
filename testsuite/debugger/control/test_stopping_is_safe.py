"""Python breakpoints and steps neither harm the program nor miss a line without a word."""

import ctypes
import os
import re
import shutil
import signal
from pathlib import Path

import matrix
import pytest
import random_stops
from consoles import Console, Frontend
from debuggers import debug, options_for
from stops import FOLDER, at, line, place_of, printed, session
from targets import children_of, environment, run

either_way = pytest.mark.parametrize("monitor", ["off", "on"])
MONITOR = "pyframes set monitor on"


@pytest.fixture
def console(tmp_path):
    opened = []

    def console(*arguments, debugger="gdb", kind=Console):
        words = [matrix.program(debugger), *options_for("-ix"), "-iex", "set confirm off"]
        opened.append(kind([*words, *arguments], tmp_path))
        return opened[-1]

    yield console
    for one in opened:
        one.close()


def stops_in(outputs):
    return re.findall(r"Breakpoint \d+(?:\.\d+)?, .* \((.*)\) at \S+/(\w+\.py:\d+)", str(outputs))


@pytest.mark.parametrize(
    "event, step, monitor, ending",
    [
        ("crash", "py-next", "off", "SIGSEGV"),
        ("interrupt", "py-step", "on", "SIGINT"),
        ("breakpoint", "py-next", "on", "getppid"),
    ],
)
def test_a_count_of_steps_ends_at_any_other_stop(event, step, monitor, ending):
    program = "counted_steps.py"
    commands = [f"pyframes set monitor {monitor}", f"tbreak {at(program, 'first')}", "run"]
    outputs = session(program, [*commands, "break getppid", f"{step} 9", "py-bt"], event)
    assert ending in outputs[-2] and "went on" not in str(outputs)
    assert f"line {line(program, 'event')}, in work" in outputs[-1]


def test_a_count_of_steps_from_native_code_takes_them_all():
    commands = ["set breakpoint pending on", "tbreak getppid", "run", "py-next 3"]
    outputs = session("counted_steps.py", commands, "breakpoint", debugger="gdb-15.1")
    event = line("counted_steps.py", "event")
    assert re.findall(r"^(\d+)\t", outputs[-1], re.M) == [str(event + n) for n in (1, 2, 3)]


@pytest.mark.parametrize("name", ["python-3.13", "python-3.14t"])
def test_a_detach_after_a_step_raises_in_no_thread(python, name):
    program = "detach_after_step.py"
    target = python(name, f"stepping/{program}").ready(idle=False)
    commands = [MONITOR, f"break {at(program, 'loop')}", "continue", "py-next", "detach"]
    assert stops_in(debug("gdb", ["-p", target.pid], commands))
    target.process.stdin.close()
    assert target.read_line() == "errors []\n"


@pytest.mark.parametrize(
    "debugger, kind, last",
    [
        ("gdb", Console, "delete"),
        ("gdb-18.1", Frontend, "next"),
        ("gdb-10.2", Console, MONITOR),
        ("gdb", Console, "stepi 4"),
        ("gdb-18.1", Frontend, "nexti 4"),
    ],
)
def test_the_program_outlives_a_debugger_that_is_killed(python, console, debugger, kind, last):
    target = python("python-3.13", "stepping/serving.py").ready()
    gdb = console("-p", target.pid, debugger=debugger, kind=kind)
    gdb.type(f"break {at('serving.py', 'answer')}")
    target.process.stdin.write(b"one\ntwo\n")
    assert stops_in(gdb.type("continue"))
    gdb.type(last)
    gdb.process.kill()
    assert [target.read_line(), target.read_line()] == ["ONE\n", "TWO\n"]


def test_nor_does_a_killed_debuggers_pending_stop_hold_the_program(python, console):
    """Threads that hit breakpoints at once leave such a signal."""
    target = python("python-3.13", "stepping/serving.py").ready()
    gdb = console("-p", target.pid)
    gdb.type(f"break {at('serving.py', 'answer')}")
    target.process.stdin.write(b"one\n")
    assert stops_in(gdb.type("continue"))
    assert ctypes.CDLL(None).tgkill(target.pid, target.pid, signal.SIGSTOP) == 0
    gdb.process.kill()
    assert target.read_line() == "ONE\n"


@pytest.mark.parametrize("debugger", ["gdb", "gdb-18.1"])
def test_jump_and_return_are_refused_in_python_code(debugger):
    program = "jump_to_line.py"
    last, number = at(program, "last"), line(program, "last")
    refused = [f"jump {last}", f"jump {number}", "return"]
    commands = [f"tbreak {at(program, 'first')}", f"tbreak {last}", "run", *refused, "delete"]
    commands += ["tbreak PyFile_WriteObject", "continue", f"j {last}", "py-up", *refused, "frame 0"]
    outputs = session(program, [*commands, "continue"], debugger=debugger)
    assert str(outputs).count("works in native code only") == 7
    assert "total 111" in outputs[-1] and "exited normally" in outputs[-1]


def test_an_ides_jump_and_return_are_refused_too(console):
    program = "jump_to_line.py"
    gdb = console("--args", matrix.program("python-3.13"), FOLDER / program, kind=Frontend)
    gdb.type(f"-break-insert {at(program, 'first')}")
    gdb.type("-exec-run")
    for command in f"-exec-jump {at(program, 'last')}", "-exec-return --thread 1 --frame 0":
        assert "works in native code only" in gdb.type(command)
    assert "exited normally" in gdb.type("-exec-continue")


def test_an_ides_return_through_gdbserver_leaves_a_real_pc(console):
    python = matrix.program("python-3.13")
    gdb = console("-iex", "set sysroot /", python, kind=Frontend)
    gdb.type(f"target remote | gdbserver - {python} -c 'import os; os.getppid()'")
    gdb.type("-break-insert -f getppid")
    gdb.type("-exec-continue")
    names = gdb.functions()
    level = names.index("_PyEval_EvalFrameDefault")
    assert names[level + 1] == "__main__.<module>"
    gdb.type(f"-exec-return --thread 1 --frame {level}")
    gdb.type("maint flush register-cache")
    assert f"<{names[level + 2]}+" in gdb.type("output $pc")


def test_jump_and_return_still_work_in_c(console):
    gdb = console("--args", matrix.program("python-3.13"), "-c", "import os; print(os.getppid())")
    for command in "set breakpoint pending on", "break getppid", "run", "bt", "delete":
        gdb.type(command)
    gdb.type("tbreak *$pc")
    assert "Temporary breakpoint 2, " in gdb.type("jump *$pc")
    assert "in os_getppid ()" in gdb.type("return")
    assert "exited normally" in gdb.type("continue")


@pytest.mark.parametrize(
    "name, inside", [("python-3.13", "pthread_cond_signal"), ("python-3.14", "pthread_cond_signal")]
)
def test_the_monitor_loads_while_a_thread_has_the_gils_mutex(python, name, inside):
    target = python(name, "stepping/busy_gil.py").ready(idle=False)
    commands = [f"tbreak {inside}", "continue", MONITOR, f"break {at('busy_gil.py', 'loop')}"]
    outputs = debug("gdb", ["-p", target.pid], [*commands, "continue", "continue"])
    assert len(stops_in(outputs)) == 2


def with_monitor(program, mark, turns, *arguments):
    commands = ["set breakpoint pending on", "tbreak getppid", "run", MONITOR]
    return session(program, [*commands, f"break {at(program, mark)}", *turns], *arguments)


def test_an_audit_hook_keeps_the_monitor_out():
    outputs = with_monitor("audit_hook.py", "loop", ["continue", "continue"])
    assert "not armed: the program has an audit hook" in outputs[-2]
    assert "total 3" in outputs[-1] and "exited normally" in outputs[-1]


def test_the_monitor_calls_nothing_of_the_programs():
    outputs = with_monitor("own_exec.py", "loop", ["continue"] * 4)
    assert len(stops_in(outputs)) == 3 and "ran ['a', 'b', 'c']" in outputs[-1]


@pytest.mark.parametrize("what, stops", [("hook", 0), ("builtins", 1), ("deep", None)])
def test_the_monitor_raises_nothing_into_the_program(what, stops):
    outputs = with_monitor("meddles.py", "first", ["continue"] * 3, what)
    assert printed(outputs) == ["2"] and "exited normally" in str(outputs)
    assert stops is None or len(stops_in(outputs)) == stops
    assert stops_in(outputs) or "a stop may be missed" in str(outputs)


def test_what_a_signal_handler_raises_in_the_monitor_reaches_the_program():
    outputs = with_monitor(
        "meddles.py", "first", ["continue", "delete", "signal SIGUSR1"], "signal"
    )
    assert printed(outputs) == ["expired"]


@either_way
@pytest.mark.parametrize("mark", ["coroutine", "replace", "marshal"])
def test_a_copy_of_the_code_stops_too(mark, monitor):
    place = at("copied_code.py", mark)
    commands = [f"pyframes set monitor {monitor}", f"break {place}", "run", "continue"]
    outputs = session("copied_code.py", commands)
    assert [stop[1] for stop in stops_in(outputs)] == [place] and "results 1 4 9" in outputs[-1]


@either_way
def test_code_in_a_subinterpreter_stops_or_is_named(monitor):
    place = at("jump_to_line.py", "first")
    commands = [f"pyframes set monitor {monitor}", f"break {place}", "run", "continue"]
    outputs = session("subinterpreter.py", commands)
    assert stops_in(outputs) == ([("total=1", place)] if monitor == "off" else [])
    assert ("subinterpreters" in str(outputs)) == (monitor == "on") and "total 111" in str(outputs)


@pytest.mark.parametrize("name", ["debian-13", "python-3.13"])
def test_a_breakpoint_after_an_attach(python, name):
    target = python(name, "stepping/attach_in_join.py").ready(idle=False)
    place = at("attach_in_join.py", "loop")
    outputs = debug("gdb", ["-p", target.pid], [f"break {place}", "continue"])
    assert "pending" not in outputs[0] and "pyframes:" not in str(outputs)
    assert place_of(outputs[1]) == ("attach_in_join.work", place)


def test_a_collector_that_does_not_fit_is_named(python):
    target = python("dwarf-3.12", "stepping/serving.py").ready()
    lists = "_PyRuntime._main_interpreter.gc.generations"
    commands = [f"set var {lists}[{n}].head._gc_next = 8" for n in range(3)]
    outputs = debug("gdb", ["-p", target.pid], [*commands, f"break {at('serving.py', 'answer')}"])
    assert "lays out its garbage collector in an unknown way" in outputs[-1]


@pytest.mark.parametrize("name", ["python-3.10", "python-3.11", "python-3.12", "python-3.14"])
def test_a_program_that_traces_itself_never_stops_twice(name):
    commands = [f"break {at('own_tracer.py', 'loop')}", "run"] + ["print n", "continue"] * 3
    outputs = session("own_tracer.py", commands, python=name)
    turns = re.findall(r"^\$\d = (\d)", str(outputs), re.M)
    assert turns == ["0", "1", "2"] or not turns and "not armed" in str(outputs)
    assert "lines 3" in str(outputs)


@pytest.mark.parametrize("name", ["python-3.10", "python-3.11"])
def test_nor_does_a_step_there(name):
    commands = [f"tbreak {at('own_tracer.py', 'loop')}", "run"] + ["next"] * 6
    outputs = session("own_tracer.py", commands, python=name)
    loop = line("own_tracer.py", "loop")
    lines = [int(re.findall(r"^(\d+)\t", text, re.M)[-1]) - loop for text in outputs[2:]]
    assert lines == [-1, 0, -1, 0, -1, 1]


@pytest.mark.parametrize("debugger, terms", [("gdb", 90), ("gdb-10.2", 250)])
def test_a_long_command_keeps_its_line(debugger, terms, tmp_path):
    program = "long_condition.py"
    condition = " or ".join(f"n == {n}" for n in [*range(1000, 1000 + terms), 3])
    (tmp_path / "commands").write_text(f"break {at(program, 'loop')} if {condition}\n")
    commands = [f"break {at(program, 'first')}", f"break {at(program, 'last')}", "run"]
    commands += [f"source {tmp_path}/commands", "continue", "print n"]
    outputs = session(program, commands, debugger=debugger)
    assert f"line {line(program, 'loop')}." in outputs[3]
    assert place_of(outputs[4])[1] == at(program, "loop") and outputs[5] == "$1 = 3\n"


def worker_of(gdb):
    names = {pid: Path(f"/proc/{pid}/comm").read_text() for pid in children_of(gdb.process.pid)}
    return next(pid for pid, name in names.items() if name == "pyframes\n")


@either_way
def test_the_workers_death_leaves_no_breakpoint_of_ours(console, monitor):
    gdb = console("--args", matrix.program("python-3.13"), FOLDER / "own_exec.py")
    for command in f"pyframes set monitor {monitor}", f"break {at('own_exec.py', 'loop')}", "run":
        gdb.type(command)
    os.kill(worker_of(gdb), signal.SIGKILL)
    last = gdb.type("continue")
    assert "will no longer stop" in last and "ran ['a', 'b', 'c']" in last
    assert "$pyframes" not in gdb.type("info breakpoints")


def test_a_py_condition_outlives_the_worker_and_the_debugger(compiled, natives, tmp_path):
    """The `bt` makes the worker crash in libdw, and start again."""
    program = tmp_path / "two.py"
    program.write_text(
        "import ctypes, os, sys\nclass A_X:\n def f(self): os.getppid()\ndef g(): os.getppid()\n"
        "os.getpgrp()\nctypes.CDLL(sys.argv[1]).call_back(ctypes.pythonapi.getpgid, 1)\n"
        "for _ in range(3): g(), A_X().f()\n"
    )
    shim = compiled("breaks_libdw.c", "-shared", "-fPIC", "-D_GNU_SOURCE")
    env = environment(LD_PRELOAD=shim, BROKEN_PART="file", BROKEN_BY="crash")
    words = ["--args", matrix.program("python-3.13"), program, natives]
    start, end = ["set breakpoint pending on", "tbreak getpgrp", "run"], ["continue", "py-bt"]
    commands = ["break getppid", "py-condition 2 A_X.f", f"save breakpoints {tmp_path}/saved"]
    commands += ["tbreak getpgid", "continue", "bt"]
    first = debug("gdb", words, start + commands + end, env=env)
    second = debug("gdb", words, [*start, f"source {tmp_path}/saved", *end])
    assert "may be damaged" in first[-3]
    assert "line 3, in f" in first[-1] and "line 3, in f" in second[-1]


def test_nothing_is_written_to_a_library_that_may_be_closed(python, natives, tmp_path):
    copies = [shutil.copy(natives, tmp_path / f"lib{n}.so") for n in range(3)]
    program = tmp_path / "closes.py"
    program.write_text(
        "import _ctypes, os, sys\nhandles = [_ctypes.dlopen(name) for name in sys.argv[1:]]\n"
        "os.getppid()\nfor handle in handles:\n _ctypes.dlclose(handle)\nprint('= closed')\n"
    )
    commands = ["set breakpoint pending on", "tbreak getppid", "run", MONITOR, "break closes.py:5"]
    commands += ["continue", "info proc mappings", "print $pc", "print $pyframes_box"]
    words = ["--args", matrix.program("python-3.13"), program, *copies]
    outputs = debug("gdb", words, commands + ["continue"] * 3)
    ranges = re.findall(r"(0x\w+) +(0x\w+) .*/lib\d\.so", outputs[6])
    ours = [int(re.search(r"0x\w+", text)[0], 16) for text in outputs[7:9]]
    assert ranges and not any(int(a, 16) <= one < int(b, 16) for a, b in ranges for one in ours)
    assert len(stops_in(outputs)) == 3 and printed(outputs) == ["closed"]


def test_the_debugger_cannot_come_to_own_our_descriptors(console):
    gdb = console()
    gdb.type("echo")
    assert {*range(800, 1000)} <= {*map(int, os.listdir(f"/proc/{gdb.process.pid}/fd"))}


def test_a_debugger_whose_input_cannot_be_followed_is_named(tmp_path):
    """This one imports getc, which is the same function by another name."""
    copy = Path(shutil.copy(matrix.program("gdb-minimal"), tmp_path))
    copy.write_bytes(copy.read_bytes().replace(b"\0fgetc\0", b"\0getc\0\0", 1))
    for program, count in (copy, 1), (matrix.program("gdb-minimal"), 0):
        said = run(program, *options_for("-ix"), "-i=mi", input="-gdb-exit\n").stderr
        assert said.count("input cannot be followed") == count


def test_the_targets_text_cannot_forge_a_request(python, tmp_path):
    """A thread's name and a file's name are both printed in the description of a stop."""
    program = tmp_path / "forges.py"
    program.write_text(
        "import ctypes, mmap, sys\nsecret, plain = 1, 2\n"
        "ctypes.CDLL(None).prctl(15, b'\\n@threads\\n@end\\n')\n"
        "code = 'print(flush=True); sys.stdin.read()'\n"
        "exec(compile(code, 'a\\n@expression\\nsecret\\n@0 expression\\nsecret\\n', 'exec'))\n"
    )
    target = python("python-3.13", program).ready()
    outputs = debug("gdb", ["-p", target.pid], ["py-up", "py-print plain", "py-bt"])
    assert outputs[1] == "global 'plain' = 2\n" and "line 5, in <module>" in outputs[2]


@either_way
@pytest.mark.parametrize("seed, ending", enumerate(["kill", "quit", "detach", "continue"]))
def test_random_breakpoints_and_steps_change_nothing(seed, ending, monitor):
    assert random_stops.fire(seed, monitor, ending)


@pytest.mark.parametrize(("debugger", "ignored"), [("gdb-15.1", 0), ("gdb-18.1", 0), ("gdb", 1)])
def test_a_native_next_that_single_steps_onto_a_python_breakpoint(debugger, ignored):
    first, second = at("conditions.py", "loop"), at("conditions.py", "visit")
    commands = [f"tbreak {first}", "run", f"break {second}", f"ignore 2 {ignored}", "stepi", "next"]
    *outputs, listing = session(
        "conditions.py", [*commands, "print index", "info breakpoints"], debugger=debugger
    )
    assert ("Breakpoint 2, " in outputs[-2]) != ignored and "atchpoint" not in outputs[-2]
    assert "already hit 1 time" in listing
    assert place_of(outputs[-2]) == ("conditions.visit", second) and outputs[-1] == "$1 = 0\n"
