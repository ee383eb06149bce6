"""Python breakpoints are the debugger's own, are never silently dead, and leave nothing behind."""

import re
import subprocess

import matrix
import pytest
from debuggers import Machine, debug
from stops import FOLDER, at, line, place_of, printed, session
from targets import environment, run

TRAINING = "training.py"
RESULTS = ["0.5", "1.5", "2.5"]
either_way = pytest.mark.parametrize("monitor", ["off", "on"])


def feed(target, *words):
    """A command that gives an attached process its input."""
    return f"shell printf '%s\\n' {' '.join(words)} >/proc/{target.pid}/fd/0"


def on(mark):
    return at(TRAINING, mark)


@either_way
def test_the_debuggers_commands_work_on_them(monitor, tmp_path):
    script = tmp_path / "commands.gdb"
    script.write_text("commands 2\nsilent\nprint number\ncontinue\nend\n")
    commands = [f"pyframes set monitor {monitor}", f"break {on('callee')}", "ignore 1 3"]
    commands += [f"break {on('last')}", f"source {script}", f"tbreak {on('generator')}", "run"]
    commands += ["continue", "print value", "disable 1", "info breakpoints", "continue"]
    outputs = session(TRAINING, commands)
    assert "Temporary breakpoint 3, " in outputs[6]
    assert place_of(outputs[6]) == ("training.batches", on("generator"))
    assert "Breakpoint 1, " in outputs[7] and "$1 = 0" in outputs[7] and outputs[8] == "$2 = 2\n"
    assert re.findall(r"^(\d+) +breakpoint +keep (.)", outputs[10], re.M) == [
        ("1", "n"),
        ("2", "y"),
    ]
    assert "already hit 4 times" in outputs[10]
    assert re.findall(r"\$\d = (\d)", outputs[11]) == ["1", "2"]
    assert printed(outputs) == RESULTS and "pyframes:" not in str(outputs)


@pytest.mark.parametrize("debugger", matrix.here("gdb-10.2", "cuda-gdb-12.1", "gdb"))
def test_the_commands_of_a_script_keep_their_arguments(debugger, tmp_path):
    script = tmp_path / "script.gdb"
    lines = [
        f"break {on('callee')}",
        "break Py_Exit",
        f"run {FOLDER / TRAINING}",
        "next 2",
        "frame 1",
    ]
    script.write_text("\n".join([*lines, "print number + 7", "info breakpoints 2", ""]))
    (output,) = debug(debugger, [matrix.program("python-3.13")], [f"source {script}"])
    assert "#1  " in output and "$1 = 7" in output, output
    assert re.findall(r"^\d+ +breakpoint.*(Py_Exit)", output, re.M) == ["Py_Exit"]


def test_a_line_with_no_code_moves_to_the_next_and_says_so():
    commands = [
        f"break {FOLDER}/{on('comment')}",
        f"break {on('docstring')}",
        "break training.py:999",
    ]
    commands += ["break absent.py:3", "run", "continue", "delete 1 2", "continue"]
    comment, _, _, _, first, second, _, end = session(TRAINING, commands)
    assert f"1 is at line {line(TRAINING, 'loop')}, since line" in comment
    assert f"2 is at line {line(TRAINING, 'first')}, since line" in first
    assert "breakpoint 3 has no code to stop in" in first
    assert [place_of(text)[1] for text in (first, second)] == [on("first"), on("loop")]
    assert "breakpoint 4 was never armed: the program loaded no absent.py" in end


def test_a_name_that_several_files_have(tmp_path):
    texts = {"moved": "x = 1\n\nx = 3\n", "exact": "x = 1\nx = 2\nx = 3\n"}
    texts |= {"later": texts["moved"]} | {f"more{n}": "def f():\n    pass\n" for n in range(5)}
    for package, text in texts.items():
        (tmp_path / package).mkdir()
        (tmp_path / package / "twin.py").write_text(text)
    (tmp_path / "main.py").write_text("".join(f"import {package}.twin\n" for package in texts))
    commands = ["pyframes set monitor off", "break twin.py:2", "run", *["continue"] * 2]
    _, _, *stops, end = session(tmp_path / "main.py", commands)
    assert [place_of(stop) for stop in stops] == [
        ("moved.twin.<module>", "twin.py:3"),
        ("exact.twin.<module>", "twin.py:2"),
    ]
    assert "more files than there are debug registers" in end and "exited normally" in end


def test_a_line_number_alone_is_in_the_python_frames_file_and_a_second_run_works():
    commands = [f"break {on('first')}", "run", f"tbreak {line(TRAINING, 'last')}", "continue"]
    outputs = session(TRAINING, [*commands, "run", "print number"])
    assert place_of(outputs[3]) == ("training.Trainer.step", on("last"))
    assert place_of(outputs[4]) == ("training.Trainer.step", on("first"))
    assert outputs[5] == "$1 = 0\n"


@pytest.mark.parametrize(("python", "monitor"), [("python-3.10", "off"), ("python-3.14", "on")])
def test_py_break_takes_a_function_and_a_condition(python, monitor):
    commands = [f"pyframes set monitor {monitor}", "py-break training.Trainer.step if number == 1"]
    commands += [f"py-break {on('callee')} if value >= 2.5", f"py-break {on('last')} if total < 0"]
    commands += [f'py-break {on("native")} if self.name != "it\'s me"', "run", "py-print number"]
    commands += ["continue", "py-print value", "delete", "py-break batches if missing == 1", "run"]
    outputs = session(TRAINING, commands, python=python)
    assert "Breakpoint 1, " in outputs[5] and place_of(outputs[5])[1] == on("first")
    assert outputs[6] == "local 'number' = 1\n"
    assert "Breakpoint 2, " in outputs[7] and outputs[8] == "local 'value' = 3\n"
    assert "cannot be tested: NameError: name 'missing'" in outputs[-1]
    assert place_of(outputs[-1])[0] == "training.batches"


def test_what_py_break_and_py_condition_cannot_take_is_named():
    commands = [
        "py-break a.py",
        "py-break f if n = 1",
        "py-break f if [n for n in m]",
        "py-break " + "f" * 2000,
    ]
    commands += ["py-condition 7 f", "py-condition", "py-next", "info breakpoints"]
    *answers, listing = session(TRAINING, commands)
    causes = [
        "neither",
        "SyntaxError",
        "comprehensions",
        "at most",
        "no breakpoint",
        "usage",
        "not being run",
    ]
    assert [cause in text for cause, text in zip(causes, answers, strict=True)] == [True] * 7, (
        answers
    )
    assert listing.startswith("No breakpoints")


@pytest.mark.parametrize("python", ["python-2.7", "python-3.8", "python-3.14t"])
def test_py_condition_stops_a_c_breakpoint_only_under_that_function(python, tmp_path):
    program = tmp_path / TRAINING
    program.write_text((FOLDER / TRAINING).read_text().replace(", flush=True", ""))
    commands = [
        "set breakpoint pending on",
        "break getppid if $_thread == 1",
        "py-condition 1 Trainer.step",
    ]
    commands += ["run", "py-print number", "py-condition 1", "info breakpoints", "run", "py-bt"]
    outputs = session(program, commands, python=python)
    assert outputs[4] == "local 'number' = 0\n", (
        "the function `step`, which comes first, is another"
    )
    assert "stop only if $_thread == 1\n" in outputs[6]
    assert "stop: namesake" in outputs[8]


def test_with_the_monitor_twenty_work_at_once_without_a_gil(tmp_path):
    program = tmp_path / "many.py"
    body = "".join(f"    total += {n}\n" for n in range(20))
    program.write_text(
        f"def count(total):\n{body}import threading\n"
        "threads = [threading.Thread(target=count, args=[0]) for _ in range(3)]\n"
        "[t.start() for t in threads], [t.join() for t in threads]\n"
    )
    commands = ["pyframes set monitor on", *(f"break many.py:{n}" for n in range(2, 22))]
    commands += [f"ignore {n} 3" for n in range(1, 20)]
    commands += ["run", "continue", "continue", "continue", "info breakpoints"]
    outputs = session(program, commands, python="python-3.14t")
    assert [place_of(text) for text in outputs[-5:-2]] == [("many.count", "many.py:21")] * 3
    assert outputs[-1].count("already hit 3 times") == 20


@pytest.mark.parametrize(
    "debugger, python",
    matrix.pairs(matrix.here("gdb", "gdb-18.1", "cuda-gdb-13.2"), ["3.12", "3.14"]),
)
@pytest.mark.parametrize("is_early", [True, False])
def test_a_program_that_was_launched_gets_the_monitor_when_registers_run_out(
    debugger, python, is_early
):
    breaks = [f"break {on(mark)}" for mark in ("first", "native", "last", "callee", "body", "loop")]
    start = [*breaks, "run"] if is_early else [f"tbreak {on('module')}", "run", *breaks, "continue"]
    commands = [*start, *["continue"] * 9]

    def stops(*setting):
        outputs = session(
            TRAINING, [*setting, *commands], debugger=debugger, python=f"python-{python}"
        )
        return [place_of(text) for text in outputs[-10:]], str(outputs)

    found, said = stops()
    assert found == stops("pyframes set monitor on")[0] and len(set(found)) == len(breaks)
    assert re.findall("pyframes: .*", said) == [
        "pyframes: watchpoints cannot do what is asked, so sys.monitoring is used."
    ]


def test_the_fifth_is_refused_at_once_and_armed_when_a_register_is_free():
    marks = ["first", "native", "last", "callee", "body"]
    commands = [f"tbreak {on('module')}", "run", *(f"break {on(mark)}" for mark in marks)]
    commands += ["continue", "next", "delete 1-3", "disable", "enable $bpnum", "continue"]
    _, *outputs = session(TRAINING, ["pyframes set monitor off", *commands])
    assert all("pyframes:" not in text for text in outputs[2:6])
    assert "is not armed: no debug register is left" in outputs[6] and "monitor on" in outputs[6]
    assert len(re.findall(r"breakpoint \d+ is suspended during this step", outputs[8])) == 3
    assert "is now armed" in outputs[-1] and place_of(outputs[-1])[1] == on("body")


@pytest.mark.parametrize(
    ("python", "setting", "variables", "cause"),
    [
        ("python-3.9", "echo", {}, "needs Python 3.10 or later"),
        ("python-3.14t", "echo", {}, "without a GIL .*pyframes set monitor on"),
        ("python-3.14", "echo", {"PYTHON_JIT": 1}, "JIT .*pyframes set monitor on"),
        ("python-3.13", "set can-use-hw-watchpoints 0", {}, "no hardware watchpoints .*monitor on"),
    ],
)
def test_one_that_cannot_be_armed_says_why(python, setting, variables, cause):
    commands = [setting, "pyframes set monitor off", f"break {on('first')}", "run"]
    outputs = session(TRAINING, commands, python=python, env=environment(**variables))
    assert re.search(f"breakpoint 1 is not armed: .*{cause}", outputs[-1])
    assert printed(outputs) == RESULTS


def test_after_an_attach_the_monitor_needs_leave(python):
    target = python("python-3.14t", "stepping/serving.py").ready()
    (said,) = debug("gdb", ["-p", target.pid], [f"break {at('serving.py', 'answer')}"])
    assert "is not armed" in said and "pyframes set monitor on" in said


def test_the_monitor_needs_no_watchpoints_and_sees_what_the_jit_would_run():
    commands = ["set can-use-hw-watchpoints 0", f"break {on('first')}"]
    options = {"python": "python-3.14", "env": environment(PYTHON_JIT=1)}
    outputs = session(TRAINING, [*commands, "run", "next"], **options)
    assert str(outputs).count("so sys.monitoring is used") == 1
    assert place_of(outputs[-1]) == ("training.Trainer.step", on("loop"))


def test_a_core_refuses_them(core_of):
    arguments = [matrix.program("python-3.13"), core_of("python-3.13", "crash_plain.py")]
    for text in debug("gdb", arguments, ["break crash_plain.py:5", "py-next"]):
        assert "needs a live process" in text


def test_they_follow_the_process_into_another_program():
    outputs = session("endings.py", [f"break {at('endings.py', 'raise')}", "run"], "execute")
    assert place_of(outputs[-1]) == ("endings.fail", at("endings.py", "raise"))


@pytest.mark.parametrize("debugger", ["gdb-10.2", "gdb", "gdb-18.1"])
def test_they_wait_for_a_python_that_a_launcher_starts(debugger):
    arguments = ["--args", "/usr/bin/env", matrix.program("python-3.13"), FOLDER / TRAINING]
    _, stop, listing = debug(
        debugger, arguments, [f"break {on('first')}", "run", "info breakpoints"]
    )
    assert place_of(stop) == ("training.Trainer.step", on("first")) and "rror" not in stop
    assert re.findall(r"^\d+", listing, re.M) == ["1"]
    with Machine.start(debugger, arguments) as machine:
        machine.send(f"-break-insert {on('first')}")
        assert 'func="training.Trainer.step"' in machine.send("-exec-run")


@either_way
@pytest.mark.parametrize("end", ["delete", "detach", "echo"])
def test_after_an_attach_they_fire_and_then_leave_nothing(python, monitor, end):
    """`echo` stands for the debugger's exit at a Python stop."""
    target = python("python-3.13", "stepping/serving.py").ready()
    commands = [f"pyframes set monitor {monitor}", f"break {at('serving.py', 'answer')}"]
    commands += [feed(target, "fork", "thread")]
    commands += ["continue", "py-print word", "continue", "py-print word", end]
    if end == "delete":
        commands += ["tbreak write", "continue", "maint info breakpoints"]
    outputs = debug("gdb", ["-p", target.pid], commands)
    assert [outputs[4], outputs[6]] == ["local 'word' = 'parent'\n", "local 'word' = 'thread'\n"]
    assert "$pyframes" not in outputs[-1]
    target.process.stdin.write(b"state\nlater\n")
    assert [target.read_line() for _ in range(4)] == ["0\n", "THREAD\n", "[]\n", "LATER\n"]


def test_the_interpreters_code_is_as_it_was(python):
    target = python("python-3.13", "stepping/serving.py").ready()

    def code():
        words = ["objcopy", "-O", "binary", "-j", ".text", target.command[0], "/dev/stdout"]
        text = subprocess.run(words, check=True, stdout=subprocess.PIPE).stdout
        with (
            open(f"/proc/{target.pid}/maps") as maps,
            open(f"/proc/{target.pid}/mem", "rb") as memory,
        ):
            start, end = (
                int(word, 16) for word in next(m for m in maps if "r-xp" in m).split()[0].split("-")
            )
            memory.seek(start)
            return text in memory.read(end - start)

    commands = [
        feed(target, "word"),
        f"break {at('serving.py', 'answer')}",
        "continue",
        "next",
        "py-finish",
    ]
    assert place_of(debug("gdb", ["-p", target.pid], commands)[-1])[0] == "serving.<module>"
    assert code() and target.read_line() == "WORD\n"


@pytest.mark.parametrize("debugger", ["gdb", "gdb-18.1"])
def test_a_user_with_only_c_breakpoints_sees_the_stock_debugger(debugger):
    commands = ["break no_such_function", "break python.c:99999", "break Py_BytesMain", "run"]
    commands += ["tbreak getppid", "continue", "info breakpoints", "print $bpnum"]
    ours, stock = (
        session(TRAINING, commands, debugger=debugger, load=load) for load in ("-ix", None)
    )
    for index in (0, 1, 2, 7):
        assert ours[index] == stock[index]
    assert re.findall(r"^\d+ ", ours[6], re.M) == ["1 "]
    with Machine.start(debugger, [matrix.program("python-3.13")]) as machine:
        assert machine.send("-break-insert no_such.c:3").startswith("^error")


@pytest.mark.parametrize("debugger", ["gdb-10.2", "gdb", "gdb-18.1"])
def test_a_line_that_numba_compiles_stops_there_as_before(debugger):
    compiled, after = at("callers.py", "numba"), at("callers.py", "after")
    commands = [f"break {compiled} if value * 2 > 100", f"break {compiled} if value * 2 < 100"]
    commands += [f"break {after}", "run", "bt 1", "info breakpoints", "continue"]
    options = {"python": "python-3.12", "debugger": debugger, "env": environment(NUMBA_OPT=0)}
    *_, stop, top, listing, later = session("callers.py", commands, ".", "numba", **options)
    assert place_of(stop)[1] == compiled and re.search(r"Breakpoint 2(\.\d)?, ", stop)
    assert re.findall(r"breakpoint (\d) is under (\S+):", stop) == [("2", "@numba.njit")]
    assert "warning" not in top and "MULTIPLE" not in listing
    assert place_of(later)[1] == after


def test_a_breakpoint_in_numba_keeps_the_displays():
    commands = [f"break {at('callers.py', 'call')}", "run", "display 6 * 7"]
    commands += [f"break {at('callers.py', 'numba')}", "continue"]
    stop = session("callers.py", commands, ".", "numba", python="python-3.12")[-1]
    assert place_of(stop)[1] == at("callers.py", "numba") and 'py("6 * 7") = 42' in stop


def test_a_c_line_by_its_number_writes_nothing_to_the_process():
    commands = ["set breakpoint pending on", "break getppid", "run", "bt", "up", "tbreak +1"]
    outputs = session(TRAINING, [*commands, "print !$pyframes_box"])
    assert "Temporary breakpoint 2" in outputs[-2] and outputs[-1] == "$1 = 1\n"


def test_tracing_the_debuggers_commands_loses_no_breakpoint():
    commands = [f"break {at('habits.py', 'bump')}", "set trace-commands on", "run"]
    text = str(session("habits.py", commands))
    assert "Breakpoint 1, habits." in text and "exited normally" not in text


# As cuda-gdb has them for a GPU's module: at address 0, and with a register that the host lacks.
GPU_RULES = """
.text; .skip 4096
.section .debug_frame
.long 2f - 1f; 1: .long -1; .byte 3, 0, 1, 0x78, 16, 0x0c; .uleb128 0x5000001, 8; .balign 8
2: .long 4f - 3f; 3: .long 0; .quad 0, 4096; 4:
"""


@pytest.mark.parametrize("monitor", ["off", "on"])
def test_a_gpus_unwind_rules_at_address_0_disturb_no_breakpoint(monitor, tmp_path):
    rules = tmp_path / "rules"
    run(
        "cc",
        "-nostdlib",
        "-static",
        "-Wl,-Ttext=0,-e0",
        "-xassembler",
        "-",
        "-o",
        rules,
        input=GPU_RULES,
    )
    commands = [f"pyframes set monitor {monitor}", f"add-symbol-file {rules}"]
    commands += [f"break {at('habits.py', 'bump')}", "run", "next", "continue"]
    text = str(session("habits.py", commands))
    assert text.count("Breakpoint 1, habits.") == 2 and "Error" not in text, text


def test_there_can_be_more_breakpoints_than_descriptors_for_their_files(tmp_path):
    program = tmp_path / "lines.py"
    program.write_text("total = 0\n" * 200)
    commands = [f"break lines.py:{number}" for number in range(1, 201)]
    *_, first, last = session(program, [*commands, "disable 1-6 8-199", "run", "continue"])
    assert [place_of(first)[1], place_of(last)[1]] == ["lines.py:7", "lines.py:200"]
