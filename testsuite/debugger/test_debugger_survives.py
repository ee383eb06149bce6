"""Whatever the user types, and whatever the shell does, the debugger lives and keeps its place."""

import os
import re

import matrix
import pytest
import random_commands
from consoles import Screen
from debuggers import debug, options_for, parse_backtrace
from targets import PROGRAMS, environment, run

every_debugger = pytest.mark.parametrize("debugger", matrix.DEBUGGERS)
CODE = "def f(_): return chr(65)\ndef g(): sorted([1], key=f)\ng()\nprint('done')"
STOP = ["break builtin_chr", "run", "delete"]


def arguments(debugger="gdb"):
    return ["--args", matrix.program(matrix.python_beside(debugger)), "-S", "-c", CODE]


@pytest.mark.parametrize(
    ("debugger", "interface"),
    [
        ("gdb", "tui"),
        ("gdb", "mi"),
        ("gdb-18.1", "mi"),
        ("gdb-18.1", "cli"),
        ("cuda-gdb-13.2", "cli"),
    ],
)
def test_random_commands(debugger, interface, natives):
    assert random_commands.fire(debugger, interface, 1, natives, 60) >= 60


@pytest.mark.parametrize("debugger, target", matrix.pairs(matrix.DEBUGGERS, ["process", "core"]))
def test_a_python_frame_stays_selected(debugger, target, core_of):
    start, where = STOP, arguments(debugger)
    if target == "core":
        start, where = [], [where[1], core_of(matrix.python_beside(debugger), "crash_plain.py")]
    changes = ["echo", "pyframes view brief", "bt", "pyframes view full", "info frame", "x/i $pc"]
    changes += ["frame apply all -q info frame"]
    if target == "process":
        changes += ["print (int) getpid()", "watch -l *(int *) $sp", "watch nothing"]
    outputs = debug(
        debugger, where, [*start, "py-up", *(c for one in changes for c in (one, "frame"))]
    )
    frames = {parse_backtrace(output)[0].function for output in outputs[len(start) + 2 :: 2]}
    assert frames == {"__main__.f" if target == "process" else "crash_plain.inner"}
    assert not re.search("restore|Cannot access", "".join(outputs[len(start) :]))


@every_debugger
def test_finish_from_a_python_frame_is_the_same_in_every_view(debugger):
    ends = {
        debug(
            debugger,
            arguments(debugger),
            [*STOP, f"pyframes view {view}", "py-up", "finish", "p/a $pc"],
        )[-1]
        for view in ("full", "brief")
    }
    assert len({end.split("<")[1] for end in ends}) == 1


@pytest.mark.parametrize("debugger", ["gdb", "gdb-15.1", "gdb-18.1"])
def test_the_assembly_window_on_a_python_frame(debugger, tmp_path):
    screen = Screen([matrix.program(debugger), *options_for("-ix"), *arguments()], tmp_path)
    try:
        down, up = "\x1bOB", "\x1bOA"
        for keys in (
            "set pagination off",
            "set confirm off",
            *STOP,
            "py-up",
            "layout asm",
            down,
            up,
            "down",
            "up",
            down,
        ):
            screen.type(keys)
        assert "__main__.f" in screen.ask("frame")
        screen.type("frame 0")
        assert "off" in screen.ask("show trust-readonly-sections")
    finally:
        screen.close()


@pytest.mark.parametrize("debugger", ["gdb-minimal", "cuda-gdb-13.2"])
def test_an_empty_path_costs_nothing(debugger):
    outputs = debug(debugger, arguments(debugger), [*STOP, "bt"], env=environment(PATH=""))
    assert "__main__.g" in outputs[-1]


@pytest.mark.parametrize("when", ["-iex", "-ex"])
@pytest.mark.parametrize("broken", ["cat", "sh"])
@pytest.mark.parametrize("debugger", ["gdb-minimal", "gdb-18.1"])
def test_a_broken_shell_costs_nothing(debugger, broken, when, tmp_path):
    (tmp_path / "program.py").write_text(CODE)
    breaks = f"shell mount --bind /bin/false {os.path.realpath('/bin/' + broken)}"
    commands = ["set startup-with-shell off", "break builtin_chr", "run", "pyframes why"]
    commands += [breaks] if when == "-ex" else []
    commands += [
        "stepi",
        "echo [broken]\\n",
        "pyframes why",
        "bt",
        "continue",
    ]
    options = [*(["-iex", breaks] if when == "-iex" else []), *options_for("-ix"), "-batch"]
    script = [word for command in commands for word in ("-ex", command)]
    command = [
        "unshare",
        "-m",
        matrix.program(debugger),
        *options,
        *script,
        *arguments()[:3],
        tmp_path / "program.py",
    ]
    result = run(*command, check=False)
    output = result.stdout.split("[broken]")[1]
    assert "builtin_chr" in output and "Py_RunMain" in output and "exited normally" in output
    assert "No fault" in output and "in program.g ()" in output


@pytest.mark.parametrize("debugger", ["gdb", "gdb-18.1", "cuda-gdb-13.2"])
def test_a_breakpoint_with_many_locations_brings_only_the_debuggers_own_warning(debugger, natives):
    program = ["--args", matrix.program("python-3.12"), PROGRAMS / "steps.py", natives]
    commands = ["set breakpoint pending on", "tbreak leaf", "run", "py-up", "break Py_DECREF"]
    commands += ["bt", "continue", "py-up", "pyframes view brief", "bt", "finish", "bt"]
    outputs = debug(debugger, program, commands)[3:]
    # From gdb 13, after any symbol file is loaded at such a stop: see docs/debugger.md.
    lost = "warning: location number not found"
    assert all(text.startswith(lost) for text in random_commands.warnings_in("".join(outputs)))
    assert max(output.count(lost) for output in outputs) <= 6


@pytest.mark.parametrize("debugger", ["gdb", "gdb-18.1"])
def test_a_python_frame_is_selected_in_any_language_without_running_the_target(debugger):
    commands = []
    for language in "c++", "rust", "ada", "pascal", "fortran", "d", "objective-c", "opencl", "asm":
        commands += [f"set language {language}", "py-up", "info frame", "frame 0"]
    outputs = debug(debugger, arguments(debugger), [*STOP, "set may-call-functions off", *commands])
    assert all("in f (_=1)" in output for output in outputs[5::4])
    assert all("Previous frame's sp" in output for output in outputs[6::4])
    assert not re.search("(?i)cannot|may-call|error", "".join(outputs[4:]))


@pytest.mark.parametrize("debugger", ["gdb-10.2", "gdb", "gdb-18.1", "cuda-gdb-13.2"])
def test_files_are_listed_again_only_when_they_change(debugger, natives, tmp_path):
    hook = tmp_path / "count.gdb"
    hook.write_text("set $listings = 0\ndefine info hook-target\nset $listings++\nend\n")
    code = "def f(): chr(65)\nf(); f(); f()\nimport ctypes\n"
    code += f"def g(): ctypes.CDLL('{natives}').work(1)\ng()"
    look = ["bt", "print $listings"]
    commands = [f"source {hook}", "set breakpoint pending on", "break builtin_chr", "run", *look]
    commands += ["continue", *look, "delete", "break leaf", "continue", *look]
    commands += ["nosharedlibrary", "stepi", *look]
    outputs = debug(debugger, [*arguments()[:-1], code], commands)
    looks = [outputs[n : n + 2] for n, command in enumerate(commands) if command == "bt"]
    for (stack, _), name in zip(looks, "ffgg", strict=True):
        assert f"__main__.{name} (" in stack and "__main__.<module> (" in stack
    assert [int(count.split()[-1]) for _, count in looks] == [1, 1, 2, 3]
