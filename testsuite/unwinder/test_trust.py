"""Damaged files, limits, and faults at the worst moment."""

import gzip
import json
import os
import random
import re
import signal
import struct
import subprocess
import threading
import time
from pathlib import Path

import matrix
import pytest
from debuggers import Machine, debug, parse_backtrace
from targets import (
    PROGRAMS,
    PYFRAMES,
    SCRIPT,
    TIME_LIMIT,
    children_of,
    dump,
    environment,
    frames_of,
    functions_of,
    run,
    states_of,
    wait_until,
)

PYTHON = "python-3.12"
BLOCKS = "import ctypes\ndef main(): print(flush=True); ctypes.CDLL('%s').block()\nmain()"
DEEP = """
import signal, threading
def down(n): list(map(down, [n - 1])) if n else (print(flush=True), signal.pause())
down(300)
"""


def assert_runs_untraced(pid):
    wait_until(lambda: not set(states_of(pid)) & set("tTZ"))
    assert "TracerPid:\t0" in Path(f"/proc/{pid}/status").read_text()


@pytest.mark.parametrize("how", ["crash", "spin", "block"])
@pytest.mark.parametrize("part", ["file", "debug"])
def test_a_crash_or_a_hang_in_libdw_costs_one_library(part, how, start, natives, compiled):
    target = start(matrix.program(PYTHON), "-c", BLOCKS % natives).ready()
    shim = compiled("breaks_libdw.c", "-shared", "-fPIC", "-D_GNU_SOURCE")
    env = environment(LD_PRELOAD=shim, BROKEN_PART=part, BROKEN_BY=how, PYFRAMES_TIMEOUT=4)
    process = dump(target.pid, env=env)
    functions = functions_of(process["threads"][0])
    assert {"pause", "ffi_call", "main"} <= set(functions) and ("block" in functions) == (
        part == "debug"
    )
    assert str(natives) in process["warnings"][0] and "damaged" in process["warnings"][0]
    if part == "file":
        (backtrace,) = debug("gdb-minimal", ["-p", target.pid], ["bt"], env=env)
        assert f"warning: {natives} may be damaged" in backtrace and "__main__.main ()" in backtrace


def test_each_reader_starts_again_without_the_bad_file(start, natives, compiled):
    shim = compiled("breaks_libdw.c", "-shared", "-fPIC", "-D_GNU_SOURCE")
    env = environment(LD_PRELOAD=shim, BROKEN_PART="file", BROKEN_BY="crash")
    target = start(matrix.program(PYTHON), "-c", BLOCKS % natives).ready()
    _, backtrace, status = debug(
        "gdb", ["-p", target.pid], ["pyframes view brief", "bt", "pyframes status"], env=env
    )
    assert "__main__.main ()" in backtrace and "view brief" in status and "crashed" in status
    core = target.abort()
    piped = run("sh", "-c", f"cat {core} | {PYFRAMES} dump -", env=env, cwd=target.folder)
    crash = f"import ctypes\ndef main(): ctypes.CDLL('{natives}').call_back(8, 1)\nmain()"
    command = ["prlimit", "--core=0", PYFRAMES, "run", "--", matrix.program(PYTHON), "-c", crash]
    for text in piped.stdout + piped.stderr, run(*command, env=env, check=False).stderr:
        assert "python main" in text and f"{natives} may be damaged" in text
    assert list(target.folder.glob("core*")) == [core]


def sections_of(path):
    rows = re.findall(r"\] (\.\S+) +\S+ +\w+ (\w+) (\w+)", run("readelf", "-SW", path).stdout)
    return {name: (int(offset, 16), int(size, 16)) for name, offset, size in rows}


@pytest.mark.parametrize("name", ["python-2.7", PYTHON])
def test_a_damaged_debug_file_or_library_is_named(name, start, natives, tmp_path):
    library, debug_file = tmp_path / "libwork.so", tmp_path / "libwork.debug"
    run("objcopy", "--only-keep-debug", natives, debug_file)
    run("objcopy", "--strip-all", f"--add-gnu-debuglink={debug_file}", natives, library)
    code = f"import ctypes, os\nos.write(1, b'\\n')\nctypes.CDLL('{library}').block_in_handler()"
    core = start(matrix.program(name), "-c", code).ready().abort()
    chance = random.Random(3)
    named = {
        debug_file: [".debug_info", ".debug_abbrev", ".debug_line", ".symtab"],
        library: [".eh_frame"],
    }
    for path, names in named.items():
        whole, sections = path.read_bytes(), sections_of(path)
        for section in names:
            offset, size = sections[section]
            path.write_bytes(whole[:offset] + b"\xee" * size + whole[offset + size :])
            process = dump(core)
            assert frames_of(process["threads"][0]) and "libwork" in str(process["warnings"]), (
                section
            )
        for _ in range(30):
            damaged = bytearray(whole[: chance.choice([len(whole), chance.randrange(len(whole))])])
            for _ in range(chance.choice([5, 500]) * bool(damaged)):
                damaged[chance.randrange(len(damaged))] = chance.randrange(256)
            path.write_bytes(damaged)
            assert frames_of(dump(core)["threads"][0])
        path.write_bytes(whole)


def test_a_name_that_demangles_without_end_is_left_as_it_is(start, compiled):
    doubled = "".join(f"S_IS{n}_S{n}_E" for n in "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ")
    name = f"_Z1fI1PIiiE{doubled}Evv".replace("S_I", "S0_I").replace("S0_IS0_S0_E", "")
    library = compiled("natives.c", "-shared", "-fPIC", f"-Dblock={name}")
    target = start(matrix.program(PYTHON), "-c", BLOCKS.replace("block", name) % library).ready()
    assert name in functions_of(dump(target.pid)["threads"][0])


@pytest.mark.parametrize("name", ["python-3.8", PYTHON])
def test_lists_that_are_cyclic_end(name, start):
    code = """
import ctypes, signal, sys
def words(address): return (ctypes.c_void_p * 8).from_address(address)
def knot():
    get = ctypes.pythonapi.PyThreadState_Get
    get.restype = ctypes.c_void_p
    words(get())[1] = get()  # its `next`
    frame = id(sys._getframe())
    if sys.version_info < (3, 11):
        words(frame)[3] = frame
    else:
        words(words(frame)[3])[1] = words(frame)[3]
    print(flush=True)
    signal.pause()
knot()
"""
    process = dump(start(matrix.program(name), "-c", code).ready().pid)
    assert [frame[0] for frame in frames_of(process["threads"][0])] == ["knot"]
    assert "list of threads" in str(process["warnings"]) and "to the end" in str(
        process["warnings"]
    )


def test_past_a_limit_the_answer_names_it(start, core_of, tmp_path):
    code = """
import signal, sys
sys.setrecursionlimit(2_000_000)
globals().update({f"v{n}": n for n in range(5000)})
def down(n): down(n - 1) if n else (print(flush=True), signal.pause())
down(int(sys.argv[1]))
"""
    deep = start(matrix.program(PYTHON), "-c", code, 1_100_000).ready()
    result = run(PYFRAMES, "dump", deep.pid)
    assert "innermost 1000000 Python frames" in result.stderr and len(result.stdout) < 4000
    wide = start(matrix.program(PYTHON), "-c", code, 1).ready()
    assert "first 4096 variables" in str(dump(wide.pid, "--locals")["warnings"])

    head = bytearray(core_of(PYTHON, "crash_plain.py").read_bytes()[: 1 << 20])
    struct.pack_into("<Q", head, 64 + 56 + 32, 2 << 40)
    (tmp_path / "huge").write_bytes(gzip.compress(head))
    assert "1024 GiB" in run(PYFRAMES, "dump", tmp_path / "huge", check=False).stderr


def test_more_threads_than_the_limit(tmp_path):
    note = struct.pack("<III8s", 5, 336, 1, b"CORE") + bytes(336)
    notes = note * 100_001
    head = b"\x7fELF\2\1\1".ljust(16, b"\0") + struct.pack(
        "<HHIQQQIHHHHHH", 4, 62, 1, 0, 64, 0, 0, 64, 56, 1, 0, 0, 0
    )
    (tmp_path / "core").write_bytes(
        head + struct.pack("<IIQQQQQQ", 4, 0, 120, 0, 0, len(notes), 0, 0) + notes
    )
    assert "first 100000 threads" in run(PYFRAMES, "why", tmp_path / "core").stderr


def worker_of(debugger):
    (worker,) = (
        p for p in children_of(debugger) if Path(f"/proc/{p}/comm").read_text() == "pyframes\n"
    )
    return worker


def attached(pid, **settings):
    command = [
        "env",
        *(f"{k}={v}" for k, v in settings.items()),
        matrix.program("gdb-minimal"),
        "-q",
        "-nx",
    ]
    return Machine([*command, "-ix", SCRIPT, "-i=mi", "-p", pid])


@pytest.mark.parametrize("fate", [signal.SIGKILL, signal.SIGSTOP])
def test_the_worker_may_end_at_any_moment(fate, start):
    target, chance = start(matrix.program(PYTHON), "-c", DEEP).ready(), random.Random(fate)
    for _ in range(4 if fate == signal.SIGKILL else 2):
        with attached(target.pid, PYFRAMES_TIMEOUT=1) as machine:
            machine.send("-thread-info")
            worker = worker_of(machine.process.pid)
            timer = threading.Timer(chance.uniform(0, 0.15), os.kill, [worker, fate])
            timer.start()
            while timer.is_alive():
                machine.send("pyframes view full")
            machine.send("pyframes view full")
            assert machine.functions()[-1] in ("_start", "main")
            assert "__main__.down" not in machine.functions()
        wait_until(lambda worker=worker: not os.path.exists(f"/proc/{worker}/fd/0"))
        assert_runs_untraced(target.pid)


def test_ctrl_c_in_the_middle_of_a_backtrace(start):
    target, chance = start(matrix.program(PYTHON), "-c", DEEP).ready(), random.Random(2)
    command = [
        matrix.program("gdb"),
        "-q",
        "-nx",
        "-iex",
        "set width 0",
        "-ix",
        SCRIPT,
        "-p",
        target.pid,
    ]
    debugger = start(*command)

    def output_of(text):
        lines = []
        debugger.process.stdin.write(f"{text}\necho \\ndone\\n\n".encode())
        while not lines or lines[-1] != "done\n":
            lines.append(debugger.read_line())
        return "".join(lines)

    expected = [
        frame.function for frame in parse_backtrace(output_of("echo \\n\nbt").replace("(gdb) ", ""))
    ]
    for _ in range(15):
        debugger.process.stdin.write(b"pyframes view full\nbt -1\n")
        time.sleep(chance.uniform(0, 0.12))
        debugger.process.send_signal(signal.SIGINT)
        time.sleep(0.05)
        output_of("echo")
        found = [frame.function for frame in parse_backtrace(output_of("bt").replace("(gdb) ", ""))]
        assert found == expected and found.count("__main__.down") == 301
    output_of("detach")
    assert_runs_untraced(target.pid)


@pytest.mark.parametrize("mode", ["threads", "forks", "execs", "exits"])
def test_a_target_that_changes_while_it_is_read(mode, start, compiled):
    program, target = compiled("restless.c", "-pthread"), None
    for _ in range(60):
        if mode == "exits" or not target:
            target = start(program, mode).ready(idle=False)
        result = run(PYFRAMES, "dump", "--json", target.pid, check=False)
        assert json.loads(result.stdout)["processes"] or re.search(
            "exited|no such", result.stderr
        ), result.stderr
        if mode == "exits":
            assert target.process.wait(TIME_LIMIT) == 7
        else:
            assert result.returncode == 0 or mode == "execs"
    if mode != "exits":
        assert_runs_untraced(target.pid)


def test_an_exec_is_not_held_up_by_threads_that_are_already_traced(start, compiled):
    program = compiled("execs_when_traced.c", "-pthread")
    for _ in range(5):
        target = start(program).ready(idle=False)
        assert dump(target.pid)["threads"]
        target.process.stdin.write(b"echoed\n")
        assert target.read_line() == "echoed\n"


def test_many_dumps_lose_no_signal_and_leave_nothing_stopped(start, compiled):
    target = start(compiled("restless.c", "-pthread"), "count").ready(idle=False)
    sent, is_done = 0, threading.Event()
    dumps = 1000 if matrix.THOROUGH else 250

    def send():
        nonlocal sent
        while not is_done.wait(0.001):
            os.kill(target.pid, signal.SIGRTMIN)
            sent += 1

    def received():
        target.process.stdin.write(b"?")
        return int(target.read_line())

    sender = threading.Thread(target=send)
    sender.start()
    try:
        for _ in range(dumps):
            run(PYFRAMES, "dump", "--python-only", target.pid)
            assert not set(states_of(target.pid)) & set("tT")
    finally:
        is_done.set()
        sender.join()
    wait_until(lambda: received() >= sent)
    assert received() == sent > dumps


def test_a_full_temporary_folder(core_of, tmp_path):
    core, folder = core_of(PYTHON, "crash_plain.py"), tmp_path / "full"
    folder.mkdir()
    (tmp_path / "core.gz").write_bytes(gzip.compress(core.read_bytes(), 1))
    script = f"""mount -t tmpfs -o size=4k none {folder} && echo x >{folder}/filler
        {PYFRAMES} dump {tmp_path}/core.gz
        {PYFRAMES} gdb -nx -batch -ex bt {matrix.program(PYTHON)} {core}
        ls {folder}"""
    result = run("unshare", "-m", "sh", "-c", script, env=environment(TMPDIR=folder))
    assert "No space left" in result.stderr and "set TMPDIR" in result.stderr
    assert "crash_plain.inner" in result.stdout and result.stdout.endswith("\nfiller\n")


def test_a_closed_stdout(start):
    target = start(matrix.program(PYTHON), "-c", DEEP).ready()
    closed = run("sh", "-c", f"{PYFRAMES} dump {target.pid} >&-", check=False)
    assert closed.returncode == 1 and "cannot write" in closed.stderr
    ours, theirs = os.pipe()
    os.close(ours)
    debugger = [PYFRAMES, "gdb", "-nx", "-batch", "-ex", "bt", "-p"]
    for command in [PYFRAMES, "dump", "--json"], debugger:
        subprocess.run(
            [*command, str(target.pid)], stdout=theirs, stderr=theirs, timeout=TIME_LIMIT
        )
        assert_runs_untraced(target.pid)
    os.close(theirs)


def test_run_again_and_again(tmp_path):
    count = "shell ls /proc/$PPID/fd | wc -l"
    arguments = ["--args", matrix.program(PYTHON), PROGRAMS / "crash_plain.py"]
    outputs = debug("gdb", arguments, ["run", "bt", count] * 6, env=environment(TMPDIR=tmp_path))
    assert all("crash_plain.outer ()" in backtrace for backtrace in outputs[1::3])
    assert int(outputs[-1]) <= int(outputs[5]) + 4 and not list(tmp_path.iterdir())


def test_two_inferiors(python):
    first, second = (
        python(PYTHON, "hang_plain.py").ready(),
        python("python-3.8", "hang_deadlock.py").ready(),
    )
    commands = [
        "add-inferior",
        "inferior 2",
        f"attach {second.pid}",
        "bt",
        "inferior 1",
        "bt",
        "inferior 2",
        "py-bt",
    ]
    outputs = debug("gdb", ["-p", first.pid], commands)
    assert "hang_deadlock.<module>" in outputs[3] and "hang_plain" not in outputs[3]
    assert "hang_plain.inner" in outputs[5] and "hang_deadlock.py" in outputs[7]
    assert_runs_untraced(first.pid)
    assert_runs_untraced(second.pid)


def test_another_jit_reader_that_came_first_is_left_alone(python, tmp_path):
    source = """
#include <stdlib.h>
static int decline(void) { return 0; }
static struct { long version; void *own, *functions[4]; } reader =
    {1, 0, {decline, decline, decline, decline}};
void *gdb_init_reader(void) { return &reader; }
int plugin_is_GPL_compatible(void) { return 0; }
"""
    run("cc", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "other.so", input=source)
    target = python(PYTHON, "hang_plain.py").ready()
    arguments = ["-iex", f"jit-reader-load {tmp_path}/other.so", "-p", target.pid]
    outputs = debug(
        "gdb", arguments, ["bt", "jit-reader-unload", f"source {SCRIPT}", "bt"], load="-x"
    )
    assert "already loaded" in outputs.start and "Py_BytesMain" in outputs[0]
    assert "hang_plain.inner" in outputs[3]
    assert_runs_untraced(target.pid)
