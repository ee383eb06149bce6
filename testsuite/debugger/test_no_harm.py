"""With the module loaded, a debugger does what the stock one does."""

import itertools
import os
import re
import signal

import matrix
import pytest
from debuggers import VIRTUAL, Machine, batch, debug, parse_backtrace
from targets import PROGRAMS, PYFRAMES, SCRIPT, children_of, environment, marked_frames, run

# gdb 10.2 cannot read a recent dynamic loader, and so sets no breakpoint in a library: it stops in
# the interpreter itself, below.
LIBRARY_DEBUGGERS = [name for name in matrix.DEBUGGERS if name != "gdb-10.2"]
STOP_IN_LEAF = ["set breakpoint pending on", "break leaf", "run"]


@pytest.fixture
def steps(natives, interpreter):
    return ["--args", matrix.program(interpreter), PROGRAMS / "steps.py", natives]


def normalised(text):
    """Without what differs from run to run, or follows from there being more frames."""
    # An object's caption stands where the stock debugger has nothing, or a variable's name.
    text = re.sub(
        r"(0x[0-9a-f]+) <(?:.(?!0x[0-9a-f]+ <| 0x[0-9a-f]+ in )|(?<=at) )*?>(?=[,)\"\n])",
        r"\1",
        text,
    )
    text = re.sub(
        r"0x[0-9a-f]+|(process|LWP) \d+|(?<=#)\d+ *|(?<=level=\")\d+|core=\"\d+\"", "_", text
    )
    return re.sub(r"(\w+)=\1@entry=", r"\1=", text)


def compare(debugger, arguments, commands, view="full"):
    """Run each command with the Python frames in place, and without the module."""
    ours = debug(
        debugger,
        arguments,
        [f"pyframes view {view}"] + [c for text in commands for c in ("bt", text)],
    )
    stock = debug(debugger, arguments, commands, load=None)
    assert any(frame.is_python for output in ours for frame in parse_backtrace(output))
    assert list(map(normalised, ours[2::2])) == list(map(normalised, stock))
    return stock


@pytest.mark.parametrize("debugger", LIBRARY_DEBUGGERS)
def test_stepping_in_a_library(debugger, steps):
    commands = [*STOP_IN_LEAF, "display counter", "next", "next", "until", "until", "watch counter"]
    commands += [
        "up",
        "watch second",
        "down",
        "continue",
        "delete",
        "print leaf(1)",
        "call work(2)",
        "finish",
    ]
    commands += [
        "step",
        "step",
        "advance 14",
        "return 40",
        "stepi",
        "nexti",
        "info display",
        "continue",
    ]
    assert "exited normally" in compare(debugger, steps, commands)[-1]


@pytest.mark.parametrize(("debugger", "view"), matrix.in_turn(matrix.DEBUGGERS, ["full", "brief"]))
def test_stepping_out_of_the_eval_loop(debugger, view):
    code = "def f(_): return chr(65)\nsorted([1], key=f)\nsorted([1], key=f)\nprint('done')"
    arguments = ["--args", matrix.program("python-3.12"), "-S", "-c", code]
    commands = [
        "break builtin_chr",
        "run",
        "finish",
        "finish",
        "next",
        "step",
        "finish",
        "finish",
        "finish",
    ]
    commands += ["continue", "finish", "until", "delete", "continue"]
    assert "exited normally" in compare(debugger, arguments, commands, view)[-1]


@pytest.mark.parametrize("name", ["python-3.8", "python-debian", "python-dbg", "python-3.12"])
def test_finish_ends_the_selected_frame_whichever_it_is(name, natives):
    arguments = ["--args", matrix.program(name), PROGRAMS / "steps.py", natives]
    frames = parse_backtrace(debug("gdb-minimal", arguments, [*STOP_IN_LEAF, "bt"])[-1])
    first = next(frame.level for frame in frames if frame.is_python)
    count = next(frame.level for frame in frames[first:] if not frame.is_python) - first
    beyond = next(frame.level for frame in frames if frame.function == "call_back")
    skipped = sum(frame.is_python for frame in frames[:beyond])
    # The eval frame; a Python frame, which stands for it; and a frame past Python ones.
    for ours, stock in (
        (first - 1, first - 1),
        (first + count - 1, first - 1),
        (beyond, beyond - skipped),
    ):
        outputs = [
            debug(
                "gdb-minimal",
                arguments,
                [*STOP_IN_LEAF, "delete", f"frame {level}", "finish", "print $sp"],
                load=load,
            )
            for level, load in ((ours, "-ix"), (stock, None))
        ]
        # Less the source line: that a file is missing is said only the first time.
        ended = [normalised(re.sub(r"\n\d+\t.*", "", output[-2])) for output in outputs]
        assert ended[0] == ended[1]
        assert outputs[0][-1] == outputs[1][-1]


def test_return_from_the_eval_loop_writes_the_real_address_and_from_python_is_refused(steps):
    frames = parse_backtrace(debug("gdb", steps, [*STOP_IN_LEAF, "bt"])[-1])
    python = next(frame.level for frame in frames if frame.is_python)
    returns = [
        debug("gdb", steps, [*STOP_IN_LEAF, f"frame {level}", "return", "print/x $pc"], load=load)[
            -1
        ]
        for level, load in ((python - 1, None), (python - 1, "-ix"), (python, "-ix"))
    ]
    stock, ours, refused = (output.splitlines()[-1] for output in returns)
    assert ours == stock and matrix.PYTHON_PC in refused


@pytest.mark.parametrize("debugger", LIBRARY_DEBUGGERS)
def test_breakpoint_commands_run_to_their_end(debugger, steps, tmp_path):
    script = tmp_path / "commands"
    script.write_text(
        "set breakpoint pending on\nbreak leaf\n"
        "commands\nsilent\nbt\nprint value\ncontinue\nend\nrun\n"
    )
    (output,) = debug(debugger, steps, [f"source {script}"])
    assert re.findall(r"^\$\d = (\d+)", output, re.M) == ["5", "11", "6", "13"]
    assert re.findall(r"steps.getpid \(value=(\d)\)", output) == ["5", "5", "6", "6"]
    assert "exited normally" in output


@pytest.mark.parametrize("debugger", LIBRARY_DEBUGGERS)
def test_no_name_leads_to_a_python_frame(debugger, steps):
    line = dict(marked_frames("steps.py"))["malloc"]
    commands = [*STOP_IN_LEAF, "delete", "py-up", "print &main", "print &getpid", "print &malloc"]
    commands += [
        "print 'steps.main'",
        "break main",
        "break getpid",
        "break malloc",
        "break steps.main",
    ]
    commands += [
        f"break steps.py:{line}",
        "info breakpoints",
        "delete",
        "print (int) getpid() > 0",
        "continue",
    ]
    outputs = debug(debugger, steps, commands)
    assert matrix.PYTHON_PC not in "".join(outputs[5:]) and "= 'steps.main'" in outputs[8]
    assert outputs[-2].endswith("= true\n") and "exited normally" in outputs[-1]


@pytest.mark.parametrize("debugger", LIBRARY_DEBUGGERS)
def test_stepping_under_mi(debugger, steps):
    commands = [
        "-break-insert -f leaf",
        "-exec-run",
        "-exec-next",
        "-exec-step",
        "-break-watch counter",
    ]
    commands += [
        "-exec-continue",
        "-break-delete",
        "-data-evaluate-expression leaf(1)",
        "-exec-finish",
    ]
    commands += ["-exec-step", "-exec-until 14", "-exec-return", "-exec-next-instruction"]
    commands += [
        "-break-insert -t _PyEval_EvalFrameDefault",
        "-exec-continue",
        "-exec-next",
        "-exec-finish",
    ]
    commands += ["-break-insert -t _PyEval_EvalFrameDefault", "-exec-continue", "-exec-return"]
    results = {}
    for load in "-ix", None:
        with Machine.start(debugger, steps, load=load) as machine:
            results[load] = []
            for command in commands:
                results[load].append(normalised(machine.send(command)))
                if load and command == "-exec-next":
                    assert "steps.main" in machine.functions()
    assert results["-ix"] == results[None]


def test_mi_return_from_a_deeper_eval_frame_leaves_a_real_pc(steps):
    found = {}
    for load in "-ix", None:
        with Machine.start("gdb", steps, load=load) as machine:
            machine.send("-break-insert -f -t leaf")
            machine.send("-exec-run")
            level = machine.functions().index("_PyEval_EvalFrameDefault")
            machine.send(f"-exec-return --thread 1 --frame {level}")
            machine.send('-interpreter-exec console "maint flush register-cache"')
            found[load] = machine.send(
                "-data-list-register-values --thread 1 --frame 0 x 1 6 7 12 13 14 15 16"
            )
    assert int(re.findall(r'value="(\w+)"', found["-ix"])[-1], 16) < VIRTUAL
    assert re.findall(r'"(?:7|16)",value="\w+"', found["-ix"]) == re.findall(
        r'"(?:7|16)",value="\w+"', found[None]
    )


def test_a_breakpoint_on_a_numba_function_is_hit():
    arguments = ["--args", matrix.program("python-3.12"), PROGRAMS / "crash_njit_oob.py"]
    outputs = debug(
        "gdb", arguments, ["set breakpoint pending on", "break scatter", "run", "py-bt"]
    )
    assert re.search(r"Breakpoint 1[.\d]*, .*scatter", outputs[2]) and "in main" in outputs[3]


def test_finish_and_next_work_in_numba_code():
    code = "import numba, math\n@numba.njit\ndef f(x): return math.gamma(x) + len([x] * 3)\nf(2.0)"
    arguments = ["--args", matrix.program("python-3.12"), "-c", code]
    commands = [
        "set breakpoint pending on",
        "break numba_gamma",
        "run",
        "finish",
        "finish",
        "next",
        "continue",
    ]
    ours, stock = (debug("gdb", arguments, commands, load=load) for load in ("-ix", None))
    assert "in __main__.f ()" in ours[3] and "exited normally" in ours[-1]
    for mine, theirs in zip(ours[3:-1], stock[3:-1], strict=True):
        assert re.findall(r"^0x\w+(\w{3}) in", mine, re.M) == re.findall(
            r"^0x\w+(\w{3}) in", theirs, re.M
        )


@pytest.mark.parametrize("debugger", matrix.DEBUGGERS)
def test_a_program_without_python_looks_as_before(debugger, compiled, tmp_path):
    own = "define hook-stop\necho [my hook]\\n\nend\n"
    own += "define hook-next\nif 1\necho [mine too]\\n\nend\nend\n"
    for name in ".gdbinit", ".cuda-gdbinit":
        (tmp_path / name).write_text(own)
    commands = [
        "bt",
        "break square",
        "run",
        "display value",
        "bt",
        "list",
        "up",
        "list",
        "next",
        "print 1",
    ]
    commands += [
        "shell exit 3",
        "frame 1",
        "info frame",
        "finish",
        "print $_shell_exitcode",
        "print $",
    ]
    commands += [
        "delete",
        "continue",
        "bt full 1",
        "thread apply all bt",
        "info display",
        "kill",
        "bt",
    ]
    command = [matrix.program(debugger), "-q", "{}", compiled("plain.c")]
    env = environment(HOME=tmp_path)
    before = batch(command, commands, env=env)
    run(PYFRAMES, "setup", env=env)
    after = batch(command, [*commands, "pyframes status"], env=env)
    assert "pyframes 0." in after.pop() and "[my hook]" in before[2] and "[mine too]" in before[8]
    assert re.sub(r"threadid=\d+", "", normalised(str(after))) == re.sub(
        r"threadid=\d+", "", normalised(str(before))
    )


def test_hooks_that_the_user_defines_later_are_kept_and_do_not_remove_ours(steps, tmp_path):
    script = tmp_path / "hooks"
    script.write_text("define hook-finish\necho [my hook]\\n\nend\n")
    steps[1] = matrix.program("dwarf-3.12")
    outputs = debug("gdb", steps, [f"source {script}", *STOP_IN_LEAF, "delete", "py-up", "finish"])
    assert "[my hook]" in outputs[-1] and "Value returned" in outputs[-1]


def test_the_users_own_jit_reader_can_be_loaded():
    module = os.path.join(os.path.dirname(SCRIPT), "..", "jit-reader", "pyframes-reader.so")
    assert debug("gdb", [], [f"jit-reader-load {module}", "jit-reader-unload"]) == ["", ""]


@pytest.mark.parametrize("fate", [signal.SIGKILL, signal.SIGSTOP])
def test_without_its_worker_the_debugger_says_so_once_and_goes_on(fate, monkeypatch):
    monkeypatch.setenv("PYFRAMES_TIMEOUT", "2")
    arguments = ["--args", matrix.program("python-3.12"), PROGRAMS / "crash_njit_oob.py"]
    with Machine.start("gdb", arguments) as machine:
        machine.send("-exec-run")
        (worker,) = [
            pid
            for pid in children_of(machine.process.pid)
            if os.readlink(f"/proc/{pid}/exe") == PYFRAMES
        ]
        os.kill(worker, fate)
        machine.process.stdin.write(b"pyframes view full\nbt\nbt\n99-stack-list-frames\n")
        machine.process.stdin.flush()
        lines = machine.read_until(r"99\^")
    assert sum("the worker" in line for line in lines) == 1
    # The module still unwinds the JIT code that it took.
    functions = re.findall(r'func="(.*?)"', lines[-1])
    assert (
        functions[0].endswith("scatter")
        and "Py_RunMain" in functions
        and matrix.PYTHON_PC not in lines[-1]
    )


def test_running_again_and_inspecting_in_non_stop_mode(steps):
    commands = [
        "set non-stop on",
        *STOP_IN_LEAF,
        "display counter",
        "bt",
        "run",
        "bt",
        "continue",
        "py-locals",
    ]
    outputs = debug("gdb", steps, commands)
    assert "steps.main" in outputs[5] and "steps.main" in outputs[7] and "count = 5" in outputs[9]
    assert "1: counter = 30" in outputs[8] and "changed" not in str(outputs)


@pytest.mark.parametrize(
    ("strip", "view"),
    matrix.pairs(["--strip-all", "--strip-debug", "--keep-file-symbols"], ["full", "brief"]),
)
def test_each_frame_stays_selected_when_the_python_frames_go(strip, view, start, tmp_path):
    """That takes the debugger's own frame id, which for a cold part depends on the symbols."""
    original = matrix.program("python-3.8")
    run("objcopy", strip, original, tmp_path / "python")
    env = environment(PYTHONHOME=os.path.dirname(os.path.dirname(original)))
    target = start(tmp_path / "python", PROGRAMS / "stacks.py", env=env).ready()
    commands = [f"pyframes view {view}"]
    for thread, level in itertools.product([2, 3, 4, 7], range(4, 24)):
        commands += [f"thread {thread}", f"select-frame {level}", "_pyframes-leave-python-frame"]
        commands += ["output $sp", "_pyframes-hide", "output $sp"]
    outputs = debug("gdb-minimal", ["-p", target.pid], commands)
    assert outputs[4::6] == outputs[6::6] and len(set(outputs[4::6])) > 10
    assert not any(outputs[5::6])


@pytest.mark.parametrize("language", ["ada", "pascal", "fortran", "rust"])
def test_the_hooks_are_silent_in_any_language(language, compiled):
    commands = ["break plain.c:6", "run", f"set language {language}", "bt", "break plain.c:7"]
    commands += ["up", "down", "next", "finish"]
    ours, stock = (debug("gdb", [compiled("plain.c")], commands, load=how) for how in ("-ix", None))
    assert list(ours) == list(stock)
