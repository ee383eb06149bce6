"""What a crash's report says happened, and `pyframes run`."""

import os
import re
import signal
import subprocess

import matrix
import pytest
from debuggers import debug, parse_threads
from targets import (
    PROGRAMS,
    PYFRAMES,
    crash_report,
    dump,
    environment,
    functions_of,
    marked_frames,
    run,
    states_of,
    wait_until,
)

PYTHON = "python-3.12"
CASES = {
    "crash_plain.py": "null-dereference",
    "crash_faulthandler.py": "null-dereference",
    "crash_njit_debug.py": "bad-address",
    "crash_njit_oob.py": "bad-address",
    "crash_njit_prange.py": "bad-address",
    "crash_njit_heap.py": "heap-corruption",
    "crash_njit_nullfn.py": "null-call",
}


def assert_shows_marks(functions, program):
    marks = {name for name, _ in marked_frames(program)}
    if program == "crash_njit_oob.py":
        marks.remove("store")  # inlined, with no line table
    assert marks <= {(name or "").split(" ")[0].split(".")[-1] for name in functions}, functions


@pytest.mark.parametrize("program", CASES)
@pytest.mark.parametrize("name", matrix.ALL_NUMBAS)
def test_each_case_has_its_frames_and_its_cause(name, program, core_of):
    reports = [dump(core_of(name, program))]
    if name == PYTHON:
        reports.append(crash_report(matrix.program(name), PROGRAMS / program))
    for process in reports:
        fault, first = process["fault"], process["threads"][0]
        assert fault["cause"] == CASES[program] and fault["tid"] == first["tid"]
        threads = [first, *(t for t in process["threads"] if t["tid"] == first.get("launched_by"))]
        assert_shows_marks([name for thread in threads for name in functions_of(thread)], program)
        assert fault["frame"]["file"].endswith(program)
        if program in ("crash_njit_oob.py", "crash_njit_debug.py"):
            assert "8-byte write at base + 8 x 17592186044416" in fault["summary"]
        if program == "crash_faulthandler.py":
            assert (fault["signal"], fault["address"]) == ("SIGSEGV", "0x8")
        if program == "crash_njit_heap.py":
            assert all(w in fault["summary"] for w in ("probably innocent", "run --guard -- "))


@pytest.mark.parametrize(("program", "debugger"), matrix.in_turn(CASES, ["gdb", "cuda-gdb-13.2"]))
def test_each_case_in_a_debugger(debugger, program, core_of):
    python = matrix.program(PYTHON)
    commands = ["pyframes why", "thread apply all bt"]
    live = debug(debugger, ["--args", python, PROGRAMS / program], ["run", *commands])
    dead = debug(debugger, [python, core_of(PYTHON, program)], commands)
    for why, stacks in live[1:], dead:
        assert re.search(rf"^SIG\w+ in thread .*: {CASES[program]}$", why, re.M), why
        names = [re.split(r"\[|\(", f.function)[0] for t in parse_threads(stacks) for f in t]
        assert_shows_marks([name.replace("::", ".") for name in names], program)


FAULTS = [
    ("lib.read_at(c.c_long(16))", "SIGSEGV", "null-dereference", "8-byte read"),
    ("lib.read_at(c.c_long(1 << 40))", "SIGSEGV", "bad-address", "unmapped"),
    ("lib.write_read_only()", "SIGSEGV", "bad-address", "1-byte write .* read-only"),
    ("lib.write_guard()", "SIGSEGV", "bad-address", "guard page"),
    ("lib.read_past_file()", "SIGBUS", "bus-error", "past the end .*short.bin"),
    ("lib.recurse(0)", "SIGSEGV", "stack-overflow", "overflowed"),
    ("faulthandler.enable(); lib.recurse(0)", "SIGSEGV", "stack-overflow", "overflowed"),
    ("threading.Thread(target=lib.recurse, args=[0]).start()", "SIGSEGV", "stack-overflow", ""),
    ("lib.fail_assertion(0)", "SIGABRT", "abort", "Assertion `rows > 0' failed"),
    ("lib.free_twice()", "SIGABRT", "heap-corruption", "double free"),
    ("lib.throw_exception()", "SIGABRT", "abort", "solver::Diverged: residual is nan"),
    ("faulthandler.enable(); lib.throw_int()", "SIGABRT", "abort", "exception of type int"),
    ("c.pythonapi.Py_FatalError(b'bad state')", "SIGABRT", "abort", "Python error: bad state"),
    ("os.abort()", "SIGABRT", "abort", r"abort\(\) was called"),
    ("os.kill(os.getpid(), 11)", "SIGSEGV", "unknown", "sent itself"),
]
X86_FAULTS = [
    ("lib.read_at(c.c_long(1 << 60))", "SIGSEGV", "bad-address", "non-canonical"),
    ("lib.divide(0)", "SIGFPE", "arithmetic", "by zero"),
    ("lib.divide(-1)", "SIGFPE", "arithmetic", "overflowed"),
    ("faulthandler.enable(); lib.divide(0)", "SIGFPE", "arithmetic", "by zero"),
    ("lib.trap()", "SIGILL", "illegal-instruction", "ud2"),
]
ARM_FAULTS = [
    ("lib.read_at(c.c_long(1 << 52))", "SIGSEGV", "bad-address", "8-byte read"),
    ("lib.trap()", "SIGILL", "illegal-instruction", "deliberate trap"),
    ("faulthandler.enable(); lib.trap()", "SIGILL", "illegal-instruction", "deliberate trap"),
]
FAULTS += ARM_FAULTS if matrix.ON_ARM else X86_FAULTS


@pytest.fixture(scope="session")
def faults(compiled):
    library = compiled("faults.cc", "-shared", "-fPIC", "-lstdc++")
    return [matrix.program(PYTHON), PROGRAMS / "faults.py", library]


@pytest.mark.parametrize(("code", "name", "cause", "words"), FAULTS)
def test_each_cause(code, name, cause, words, faults, start):
    target = start(*faults, code)
    fault = dump(target.core(), "--python-only")["fault"]
    assert signal.Signals(-target.process.returncode).name == name
    assert (fault["signal"], fault["cause"]) == (name, cause)
    assert re.search(words, fault["summary"]), fault["summary"]
    if re.search("assertion|free_twice|throw_exception|FatalError", code):
        assert fault["message"] in target.stderr()
    else:
        assert "message" not in fault
    if "Thread" not in code:
        assert (fault["frame"]["function"], fault["frame"]["line"]) == marked_frames("faults.py")[0]


def test_an_avx_512_instruction_is_explained_on_any_processor(faults):
    fault = crash_report(*faults, "lib.vector_load(c.c_long(8))")["fault"]
    if fault["signal"] == "SIGILL":
        assert fault["cause"] == "illegal-instruction"
    else:
        assert "read at address 0x8, which is just past null" in fault["summary"]


def test_a_stack_overflow_fits_on_a_screen(faults, start):
    core = start(*faults, "lib.recurse(0)").core()
    text = run(PYFRAMES, "dump", core).stdout
    assert len(text.splitlines()) < 30 and "provoke" in text
    assert run(PYFRAMES, "why", core).stdout in text


@pytest.mark.parametrize("preloaded", [False, True])
def test_libedit_displacing_readline_is_a_clash_unless_it_was_preloaded(
    preloaded, python, tmp_path
):
    # Today's libedit survives the mix-up, so it is held inside rl_initialize(), reading this.
    os.mkfifo(tmp_path / ".editrc")
    env = environment(HOME=tmp_path, **({"LD_PRELOAD": "libedit.so.2"} if preloaded else {}))
    target = python("python-3.6", "readline_clash.py", env=env)
    wait_until(lambda: "rl_initialize" in functions_of(dump(target.pid)["threads"][0]))
    process = dump(target.abort())
    assert ("symbol_clash" in process) != preloaded
    if not preloaded:
        clash = process["symbol_clash"]
        assert "libedit.so" in clash["bound"] and "libreadline.so" in clash["linked"]
        assert clash["bound"] in process["fault"]["summary"]


def test_run_leaves_input_output_and_status_to_the_command():
    result = run(PYFRAMES, "run", "--", "sh", "-c", "cat; exit 7", input="hello", check=False)
    assert (result.returncode, result.stdout, result.stderr) == (7, "hello", "")
    assert run(PYFRAMES, "run", "--", "/no/such/program", check=False).returncode == 127


def test_run_reports_a_child_and_says_nothing_of_a_fault_that_is_handled(faults, tmp_path):
    shell = ["sh", "-c", 'ulimit -c 0; "$@"; exit 3', "sh"]
    result = run(PYFRAMES, "run", "--", *shell, *faults, "lib.trap()", check=False)
    assert result.returncode == 3 and "illegal-instruction" in result.stderr
    handled = "import signal; signal.signal(11, print); os.kill(os.getpid(), 11)"
    assert run(PYFRAMES, "run", "--", *faults, handled).stderr == ""


def test_a_command_under_run_can_be_stopped_dumped_and_ended(start):
    target = start(
        PYFRAMES, "run", "--", matrix.program(PYTHON), PROGRAMS / "hang_plain.py"
    ).ready()
    assert "inner" in functions_of(dump(target.pid)["threads"][0])
    target.process.send_signal(signal.SIGSTOP)
    wait_until(lambda: states_of(target.pid) in "tT")
    target.process.send_signal(signal.SIGCONT)
    wait_until(lambda: states_of(target.pid) == "S")
    target.process.terminate()
    assert target.process.wait(60) == -signal.SIGTERM and not target.stderr()


@pytest.mark.parametrize("call", ["gdb_init", "gdb"])
def test_numba_starts_the_launcher(call, tmp_path):
    script = tmp_path / "hooked.py"
    script.write_text(
        f"import numba, numpy\n@numba.njit(debug=True)\ndef poke(a):\n"
        f"    numba.{call}({'' if call == 'gdb_init' else repr('-q')})\n    a[1 << 44] = 1\n"
        "def main():\n    poke(numpy.zeros(3))\nmain()\n"
    )
    env = environment(NUMBA_GDB_BINARY=f"{PYFRAMES}-gdb", HOME=tmp_path)
    command = [matrix.program(PYTHON), script]
    output = run(
        *command, env=env, input="set width 0\nbt\nkill\n", check=False, stderr=subprocess.STDOUT
    ).stdout
    assert re.search(r"hooked\.main \(\) at \S*hooked.py:7", output), output
