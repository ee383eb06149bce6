"""A finding needs evidence. Each has a look-alike here that must not get it."""

import json
import os
import re
import shutil
import signal
from pathlib import Path

import matrix
import pytest
from debuggers import debug
from targets import (
    PROGRAMS,
    PYFRAMES,
    children_of,
    crash_report,
    dump,
    environment,
    frames_of,
    run,
    wait_until,
)

PYTHON = "python-3.12"


@pytest.fixture
def script(start):
    def script(code, *arguments, name=PYTHON, **options):
        return start(matrix.program(name), "-c", code, *arguments, **options)

    return script


def library(folder, source, *flags, compiler="cc", language="c"):
    path = folder / "library.so"
    run(compiler, "-g", "-shared", "-fPIC", "-x", language, *flags, "-", "-o", path, input=source)
    return path


@pytest.mark.parametrize("name", [name for name in matrix.PYTHONS if name != "python-2.7"])
def test_a_thread_in_pause_does_not_wait_for_the_gil(name, script):
    target = script("import signal\nprint(flush=True)\nsignal.pause()", name=name).ready()
    for process in dump(target.pid), dump(target.abort()):
        assert not {"gil", "waits_for"} & set(process["threads"][0])


LOCKED = """
import functools, queue, threading, time
turn = threading.Lock()
def later(): time.sleep(3600); turn.release()
def handed(lock): time.sleep(3600)
def idle(): time.sleep(3600)
def shares():
    time.sleep(3600)
    with turn: pass
class Porter:
    def __init__(self): self.jobs = queue.Queue(); self.jobs.put({"gate": turn})
    def run(self): time.sleep(3600)
def thread(*arguments): threading.Thread(target=arguments[0], args=arguments[1:]).start()
with turn:
    %s
    print(flush=True)
    turn.acquire()
"""
BYSTANDERS = {
    "threading.Timer(3600, turn.release).start()": False,
    "thread(later)": False,
    "thread(lambda: (idle(), later()))": False,
    "thread(handed, turn)": False,
    "thread(handed, functools.partial(print, [turn]))": False,
    "thread(Porter().run)": False,
    "pass": True,
    "thread(idle)": True,
    "thread(shares)": True,
    "thread(handed, threading.Lock())": True,
    "thread(lambda lock: lock.acquire(), turn)": True,
    "thread(lambda lock: threading.Event().wait(), turn)": True,
}


@pytest.mark.parametrize("name", ["python-3.8", PYTHON, "python-3.14"])
@pytest.mark.parametrize("bystander", BYSTANDERS)
def test_a_cycle_is_a_deadlock_only_if_no_other_thread_may_release_the_lock(
    bystander, name, script
):
    target = script(LOCKED % bystander, name=name).ready()
    process, why = dump(target.pid), run(PYFRAMES, "why", target.pid).stdout
    assert ("deadlocks" in process) == ("eadlock" in why) == BYSTANDERS[bystander]
    assert process["threads"][0]["waits_for"]["name"] == "turn" and "`turn`" in why


def test_a_crash_in_a_constructor_is_no_symbol_clash(script, tmp_path):
    source = "__attribute__((constructor)) static void set_up(void) { *(volatile int *)8 = 1; }"
    process = dump(script(f"import ctypes; ctypes.CDLL('{library(tmp_path, source)}')").core())
    assert process["fault"]["cause"] == "null-dereference" and "symbol_clash" not in process


@pytest.mark.parametrize(
    ("flags", "fails", "is_clash"),
    [
        (["-static-libstdc++"], 1, True),
        (["-static-libstdc++"], 2, False),
        (["-static-libstdc++", "-Wl,--exclude-libs,ALL"], 1, False),
        ([], 1, False),
    ],
)
def test_a_static_libstdcxx_bound_to_anothers_variables(flags, fails, is_clash, script, tmp_path):
    first, second = tmp_path / "first.so", tmp_path / "second.so"
    for path, own in (first, []), (second, flags):
        run("c++", "-shared", "-fPIC", *own, PROGRAMS / "endings.cc", "-o", path)
    code = f"import ctypes\nctypes.CDLL('{first}').format_number(0)\n"
    process = dump(script(code + f"ctypes.CDLL('{second}').format_number({fails})").core())
    assert ("symbol_clash" in process) == is_clash
    if is_clash:
        clash = process["symbol_clash"]
        assert clash["data"] and clash["caller"] == str(second) and clash["symbol"].endswith("::id")
        assert clash["bound"] in process["fault"]["summary"] and clash["bound"] != str(second)


TRAP = 'void trap(void) { __asm__("%s; nop"); }' % ("brk #1" if matrix.ON_ARM else "int3")


@pytest.mark.parametrize("debugger", ["gdb", "gdb-18.1"])
def test_a_trap_instruction_is_a_fault_and_a_breakpoint_is_none(debugger, script, tmp_path):
    code = f"import ctypes; ctypes.CDLL('{library(tmp_path, TRAP)}').trap()"
    fault = dump(script(code).core())["fault"]
    assert fault["signal"] == "SIGTRAP" and fault["frame"]["function"] == "<module>"
    commands = ["set breakpoint pending on", "break trap"]
    for resume, core in ("run", "stopped"), ("continue", "trapped"):
        commands += [resume, "pyframes why", f"gcore {tmp_path / core}"]
    arguments = ["--args", matrix.program(PYTHON), "-c", code]
    outputs = debug(debugger, arguments, ["break *Py_RunMain", "run", "pyframes why"])
    assert outputs[2].startswith("No fault")
    commands[1] = "break PyCFuncPtr_call"
    outputs = debug(debugger, arguments, commands)
    assert outputs[3].startswith("No fault") and outputs[6].startswith("SIGTRAP in thread")
    assert "fault" not in dump(tmp_path / "stopped")
    assert dump(tmp_path / "trapped")["fault"]["signal"] == "SIGTRAP"


@pytest.mark.parametrize("name", ["SIGQUIT", "SIGXCPU", "SIGSYS", "SIGTRAP"])
def test_every_signal_that_dumps_core_is_a_fault(name, script):
    # A shell starts a background job with SIGQUIT ignored, and its children inherit that.
    code = f"from signal import *; signal({name}, SIG_DFL); raise_signal({name})"
    assert dump(script(code).core())["fault"]["signal"] == name
    _, why = debug("gdb", ["--args", matrix.program(PYTHON), "-c", code], ["run", "pyframes why"])
    assert why.startswith(f"{name} in thread")


@pytest.mark.parametrize("debugger", ["gdb", "gdb-18.1", "cuda-gdb-13.2"])
def test_a_fault_is_found_whatever_the_frames_language(debugger, tmp_path):
    source = "subroutine fill(a)\n real :: a(*)\n a(1) = 1.0\nend subroutine\n"
    path = library(tmp_path, source, "-ffree-form", compiler="gfortran", language="f95")
    code = f"import ctypes; ctypes.CDLL('{path}').fill_(ctypes.c_void_p(8))"
    commands = ["run", "pyframes why", "show language"]
    for language in "ada", "pascal", "rust", "modula-2":
        commands += [f"set language {language}", "pyframes why"]
    _, why, language, *others = debug(
        debugger, ["--args", matrix.program(PYTHON), "-c", code], commands
    )
    assert re.match(r"SIGSEGV in thread \d+, at address 0x8: null-dereference\n", why)
    assert "auto; currently fortran" in language and all(why in other for other in others[1:6:2])


def test_a_signal_that_faulthandler_raises_again_is_not_the_processs_own(script):
    enabled = "import faulthandler, os, signal; faulthandler.enable(); print(flush=True); "
    summary = dump(script(enabled + "signal.pause()").ready().abort())["fault"]["summary"]
    assert "sent itself" not in summary and "another process" in summary
    for own in "os.kill(os.getpid(), 6)", "signal.raise_signal(6)":
        assert "sent itself" in dump(script(enabled + own).core())["fault"]["summary"]
    plain = script("import signal; print(flush=True); signal.pause()").ready()
    assert f"Process {os.getpid()} sent" in dump(plain.abort())["fault"]["summary"]


@pytest.fixture(scope="session", params=["-O0", "-O2"])
def endings(request, compiled):
    protection = "-mbranch-protection=standard" if matrix.ON_ARM else "-fcf-protection"
    flags = ["-shared", "-fPIC", "-fstack-protector-all", protection, "-lstdc++"]
    return compiled("endings.cc", request.param, *flags)


@pytest.mark.parametrize("kind", range(5))
def test_an_exceptions_text_is_what_the_runtime_prints(kind, endings, script):
    target = script(f"import ctypes; ctypes.CDLL('{endings}').throw_kind({kind})")
    fault = dump(target.core())["fault"]
    printed = re.search(r"instance of '(.*)'\n(?:  what\(\):  (.*))?", target.stderr())
    assert (fault["exception"], fault.get("message")) == printed.groups()
    assert (printed[2] is None) == (kind == 4)


def test_pytorchs_own_exception_has_its_text(tmp_path):
    home = matrix.ROOT / "torch"
    source = '#include <c10/util/Exception.h>\nint main() { TORCH_CHECK(false, "shapes differ"); }'
    flags = [f"-I{home}/include", f"-L{home}/lib", f"-Wl,-rpath,{home}/lib", "-lc10"]
    run("c++", "-std=c++20", "-xc++", "-", "-o", tmp_path / "check", *flags, input=source)
    fault = crash_report(tmp_path / "check")["fault"]
    assert (fault["exception"], fault["message"]) == ("c10::Error", "shapes differ")


@pytest.mark.parametrize("name", ["python-3.8", "python-debian", PYTHON])
def test_a_daemon_thread_that_is_ended_inside_cxx(name, endings, script):
    code = f"import ctypes, threading, time\nlib = ctypes.PyDLL('{endings}')\n"
    # The shutdown lasts long enough for the thread to ask.
    code += "class Slow:\n def __del__(self, sleep=time.sleep): sleep(5)\ntime.slow = Slow()\n"
    code += "threading.Thread(target=lib.%s, daemon=True).start()\ntime.sleep(0.2)"

    def crashed(function):
        return dump(script(code % function, name=name).core())

    process = crashed("work_without_gil")
    assert re.match("A daemon thread .* shutting down.* in endings", process["fault"]["summary"])
    assert process["threads"][0].get("gil") != "waits"
    assert "daemon" not in crashed("exit_thread")["fault"]["summary"]


NUMBA_N = """
import numba, numpy
@numba.njit
def poke(a, n):
    k = n + 1
    a[k] = 1
def main():
    n, k = 5, 6
    poke(numpy.zeros(3), 1 << 44)
main()
"""


def test_a_numba_frame_does_not_show_its_callers_variables(start, tmp_path):
    (tmp_path / "poking.py").write_text(NUMBA_N)
    target = start(matrix.program(PYTHON), tmp_path / "poking.py")
    commands = ["py-print n", "py-print k", "py-locals", "py-list", "py-up", "py-print n"]
    own, other, variables, listing, _, callers = debug(
        "gdb", [target.command[0], target.core()], commands
    )
    assert own.startswith(f"argument 'n' = {1 << 44} ") and other.startswith("'k' not found")
    assert f"n = {1 << 44}" in variables and "k = " not in variables
    assert "def poke" in listing and ">" not in listing and callers == "local 'n' = 5\n"


def test_an_unbound_variable_is_not_taken_for_a_global(script):
    code = "import signal\nrate = 1\ndef f():\n print(flush=True); signal.pause(); rate = 2\nf()"
    assert debug("gdb", ["-p", script(code).ready().pid], ["py-print rate"]) == [
        "'rate' not found\n"
    ]


@pytest.mark.thorough
def test_nuitkas_frames_have_their_line_marked_as_the_definition(script, tmp_path):
    source = "import time\ndef inner(n):\n    print(flush=True)\n    time.sleep(3600 + n)\n"
    (tmp_path / "built.py").write_text(source)
    command = [
        matrix.program("extras"),
        "-m",
        "nuitka",
        "--module",
        "--lto=no",
        "--disable-cache=all",
    ]
    run(*command, "built.py", cwd=tmp_path, env=environment(CFLAGS="-O0"), timeout=600)
    target = script("import built\nbuilt.inner(1)", env=environment(PYTHONPATH=tmp_path)).ready()
    frames = dump(target.pid, "--python-only")["threads"][0]["frames"]
    assert [(f["function"], f["line"], "line_is_definition" in f) for f in frames] == [
        ("inner", 2, True),
        ("<module>", 2, False),
    ]
    backtrace, traceback = debug("gdb", ["-p", target.pid], ["bt", "py-bt"])
    assert "built.inner ()\n" in backtrace and "line 2, in inner (line of definition)" in traceback


MAPPED = """
import ctypes, mmap, os
page = mmap.mmap(-1, 4096, mmap.MAP_PRIVATE, 7)
page.write(bytes.fromhex("53 ffd7 5b c3"))  # push, call *%rdi, pop, ret
address = ctypes.addressof(ctypes.c_char.from_buffer(page))
print(f"{address:x} 5", flush=True)
ctypes.CFUNCTYPE(None, ctypes.c_void_p)(address)(ctypes.CDLL(None).pause)
"""


def test_a_core_takes_no_names_from_another_processs_perf_map(script, tmp_path):
    target = script(MAPPED).ready()
    entry, local = target.greeting.strip(), Path(f"/tmp/perf-{target.pid}.map")

    def names(*options):
        return [frame[0] for frame in frames_of(dump(core, *options)["threads"][0], "jit")]

    local.write_text(f"{entry} own\n")
    try:
        core = target.abort()
        assert names() == ["own"] and names("--sysroot", tmp_path) == []
        (tmp_path / "tmp").mkdir()
        shutil.copy(local, tmp_path / "tmp")
        dumped = core.stat().st_mtime
        for text, written in ("1000 5 elsewhere\n", dumped - 1), ("", dumped + 1):
            local.write_text(f"{entry} stranger\n{text}")
            os.utime(local, (written, written))
            assert names() == [] and names("--sysroot", tmp_path) == ["own"]
    finally:
        local.unlink()


RENAMED = "import setproctitle, time; setproctitle.setproctitle('engine worker ' + 'x' * 100)\n"
RENAMED += "print(flush=True); time.sleep(3600)"


def test_a_process_that_has_overwritten_its_first_environment(script, tmp_path):
    job = f"job-{tmp_path.name}-{os.getpid()}"
    settings = environment(TMPDIR=tmp_path, SLURM_JOB_ID=job, RANK=3)
    target = script(RENAMED, name="extras", env=settings).ready()
    assert job not in Path(f"/proc/{target.pid}/environ").read_text()

    def tmpdir(own):
        result = run(
            PYFRAMES, "doctor", "--json", target.pid, env=environment(TMPDIR=own), check=False
        )
        return next(c for c in json.loads(result.stdout)["checks"] if c["id"] == "tmpdir")

    assert tmpdir(tmp_path)["status"] == "ok" and f"TMPDIR={tmp_path} " in tmpdir("/tmp")["fix"]
    launcher = environment(TMPDIR=tmp_path, PYFRAMES_GDB=matrix.program("cuda-gdb-12.9"))
    attach = run(PYFRAMES, "cuda-gdb", "-nx", "-batch", "-p", target.pid, env=launcher)
    assert "TMPDIR" not in attach.stderr
    for option in ["--job", job], ["--env", f"SLURM_JOB_ID={job}"]:
        (found,) = json.loads(run(PYFRAMES, "dump", "--json", *option).stdout)["processes"]
        assert (found["pid"], found["rank"]) == (target.pid, 3)
    assert dump(target.abort())["rank"] == 3


@pytest.mark.parametrize("how", ["torchrun", "function"])
def test_the_torchrun_agent_is_no_rank(how, start, tmp_path):
    (tmp_path / "work.py").write_text("import os, time\nos.write(1, b'\\n')\ntime.sleep(3600)\n")
    launch = ["-m", "torch.distributed.run"]
    if how == "function":
        launch = ["-c", "from torch.distributed.run import main; main()"]
    options = ["--nproc-per-node=2", "--standalone", "--local-addr=127.0.0.1"]
    command = [matrix.program("torch"), *launch, *options, tmp_path / "work.py"]
    shell = start(
        "sh", "-c", '"$@"; true', "sh", *command, env=environment(RANK=1, TMPDIR=tmp_path)
    )
    shell.read_line()
    shell.read_line()
    (agent,) = children_of(shell.pid)
    document = json.loads(
        run(PYFRAMES, "dump", "--json", "--group", "--children", shell.pid).stdout
    )
    ranked = [group for group in document["groups"] if group["ranks"]]
    assert sorted(rank for group in ranked for rank in group["ranks"]) == [0, 1]
    assert {pid for group in ranked for pid in group["pids"]} == set(children_of(agent))
    assert "rank" not in dump(agent)
    os.kill(agent, signal.SIGTERM)
    wait_until(lambda: shell.process.poll() is not None)


# The frame's size is 56 bytes. Each is a DWARF expression for its CFA; 0x77 N is rsp + N.
CFA_EXPRESSIONS = {
    "dup": [0x77, 0, 0x4C, 0x12, 0x22, 0x22],  # 28, dup, plus, plus
    "swap": [0x09, 0xC8, 0x77, 0, 0x16, 0x1C],  # -56, rsp, swap, minus
    "skip": [0x77, 56, 0x2F, 2, 0, 0x23, 8],
    "bra to the end": [0x77, 56, 0x31, 0x28, 2, 0, 0x23, 8],
    "bra not taken": [0x77, 48, 0x30, 0x28, 2, 0, 0x23, 8],
    "loop": [0x77, 0, 0x37, 0x16, 0x23, 8, 0x16, 0x31, 0x1C, 0x12, 0x28, 0xF6, 0xFF, 0x13],
    "endless": [0x77, 56, 0x2F, 0xFD, 0xFF],
}


@pytest.mark.parametrize("name", CFA_EXPRESSIONS)
def test_unwind_rules_that_are_programs(name, script, tmp_path):
    escape = ",".join(map(str, [0x0F, len(CFA_EXPRESSIONS[name]), *CFA_EXPRESSIONS[name]]))
    code = f""".globl waits; .type waits, @function; waits: .cfi_startproc; sub $48, %rsp
        .cfi_escape {escape}; mov $34, %eax; syscall; ud2; .cfi_endproc; .size waits, .-waits"""
    source = f"asm({json.dumps(code)}); void waits(void); void calls(void) {{ waits(); }}"
    load = f"import ctypes; calls = ctypes.CDLL('{library(tmp_path, source)}').calls"
    target = script(f"{load}; print(flush=True); calls()").ready()
    wait_until(lambda: Path(f"/proc/{target.pid}/syscall").read_text().startswith("34 "))
    process = dump(target.pid)
    names = [frame.get("function") for frame in process["threads"][0]["frames"]]
    assert names[0] == "waits"
    if name == "endless":
        assert process["warnings"]
    else:
        assert names[1] == "calls" and not process.get("warnings")
