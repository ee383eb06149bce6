"""Looking changes nothing: `dump` and `run` leave a program's behaviour as it is."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import matrix
import pytest
from debuggers import debug
from targets import (
    PROGRAMS,
    PYFRAMES,
    TIME_LIMIT,
    crash_report,
    dump,
    environment,
    functions_of,
    python_stacks,
    run,
    states_of,
    wait_until,
)

PYTHON = "python-3.12"
AS_PID_1 = ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc"]
AS_SUBREAPER = "import ctypes, os, sys; ctypes.CDLL(None).prctl(36, 1, 0, 0, 0); "
AS_SUBREAPER = [sys.executable, "-c", AS_SUBREAPER + "os.execvp(sys.argv[1], sys.argv[1:])"]
UNDISTURBED = {
    "write": 1_000_001,
    "send": 1_000_001,
    "epoll_wait": 1,
    "sigtimedwait": signal.SIGUSR1,
    "semop": 0,
    "recv": 1,
    "recv all": 8,
}


@pytest.mark.parametrize(
    "name", ["python-3.8", "python-debian", "python-dbg", PYTHON, "python-3.14"]
)
def test_blocked_calls_come_through_with_their_whole_stacks(name, python):
    target = python(name, "blocked_calls.py").ready()
    process = dump(target.pid, "--full")
    # There, semop() keeps its return address in a register, which only a stop would show.
    assert len(process["warnings"]) <= matrix.ON_ARM
    assert all("was not stopped" in warning for warning in process["warnings"])
    assert {t["name"] for t in process["threads"] if "call" in functions_of(t)} == set(UNDISTURBED)
    target.process.stdin.write(b"\n")
    assert json.loads(target.read_line()) == UNDISTURBED


def test_a_thread_that_is_left_alone_has_the_frames_that_a_debugger_finds(python):
    target = python(PYTHON, "blocked_calls.py").ready()
    threads = dump(target.pid, "--full")["threads"]
    walk = "for thread in gdb.selected_inferior().threads():\n thread.switch()\n"
    walk += " frame = gdb.newest_frame()\n print('thread', thread.ptid[1], end='')\n while frame:\n"
    walk += "  if frame.type() == gdb.NORMAL_FRAME: print('', hex(frame.pc()), end='')\n"
    walk += "  frame = frame.older()\n print()"
    commands = ["set backtrace past-main", f"python exec({walk!r})"]
    listed = debug("gdb", ["-p", target.pid], commands, load=None)[1]
    theirs = {int(tid): pcs for _, tid, *pcs in map(str.split, listed.splitlines())}
    assert theirs == {
        thread["tid"]: [f["pc"] for f in thread["frames"] if "pc" in f and "inlined" not in f]
        for thread in threads
    }


EVENT_LOOP = """
import ctypes, sys, threading
libc, room, failures = ctypes.CDLL(None), ctypes.create_string_buffer(64), []
def loop():
    events = libc.epoll_create1(0)
    while True:
        if libc.epoll_wait(events, room, 1, 1) < 0:
            failures.append(1)
threading.Thread(target=loop, name="loop", daemon=True).start()
print(flush=True)
sys.stdin.readline()
print(len(failures), flush=True)
"""


def test_an_event_loop_that_keeps_waking_gets_no_eintr_and_is_read_whole(start):
    target = start(matrix.program(PYTHON), "-c", EVENT_LOOP).ready(idle=False)
    for _ in range(100):
        process = dump(target.pid, "--python-only")
        (loop,) = (thread for thread in process["threads"] if thread.get("name") == "loop")
        assert "loop" in functions_of(loop) and process["warnings"] == []
    target.process.stdin.write(b"\n")
    assert target.read_line() == "0\n"


@pytest.mark.parametrize("call", ["write", "writev", "sendmsg"])
def test_no_write_is_cut_short_and_no_byte_is_sent_twice(call, python):
    target = python(PYTHON, "writes_in_bursts.py", call).ready(idle=False)
    for _ in range(40):
        # The last dump's finisher may still have the thread, which is then read as it runs.
        warnings = dump(target.pid, "--python-only")["warnings"]
        assert all(re.search("ran while it was read|pyframes-write", one) for one in warnings)
    target.process.stdin.write(b"\n")
    assert target.read_line() == "0 cut short, and the copy is equal\n"


def test_under_run_a_report_cuts_no_write_short(start, tmp_path):
    command = [matrix.program(PYTHON), PROGRAMS / "writes_in_bursts.py", "write"]
    target = start(PYFRAMES, "run", "--dump-on", "USR1", "--output", tmp_path, "--", *command)
    target.ready(idle=False)
    for count in range(20):
        target.process.send_signal(signal.SIGUSR1)
        wait_until(lambda count=count: len(list(tmp_path.glob("*.json"))) > count)
    target.process.stdin.write(b"\n")
    assert target.read_line() == "0 cut short, and the copy is equal\n"


SIGNALLED = """
import ctypes, os, sys, threading
libc, room, results = ctypes.CDLL(None), ctypes.create_string_buffer(64), []
wait = lambda: results.append(libc.epoll_wait(libc.epoll_create1(0), room, 1, -1))
write = lambda: results.append(os.write(os.pipe()[1], bytes(1 << 20)))
threading.Thread(target=globals()[sys.argv[1]], daemon=True).start()
print(flush=True)
sys.stdin.readline()
print(results, flush=True)
"""


def signalled_during_a_dump(start, call):
    target = start(matrix.program(PYTHON), "-c", SIGNALLED, call).ready()
    slowed = ["strace", "-DDfqq", "-o/dev/null", "-einject=pread64:delay_exit=2000"]
    reader = start(*slowed, PYFRAMES, "dump", target.pid)
    wait_until(lambda: states_of(target.pid)[0] == "t")
    target.process.send_signal(signal.SIGWINCH)
    assert reader.process.wait(TIME_LIMIT) == 0
    return target


@pytest.mark.parametrize("call", ["wait", "write"])
def test_an_ignored_signal_during_a_dump_interrupts_no_other_thread(call, start):
    target = signalled_during_a_dump(start, call)
    # The write is still blocked, and a second dump shares the process with its finisher.
    assert len(python_stacks(dump(target.pid))) == 2
    target.process.stdin.write(b"\n")
    assert target.read_line() == "[]\n"


@pytest.mark.parametrize("call", ["wait", "write"])
def test_under_run_a_signal_that_one_thread_takes_from_another_cuts_no_call(call, start):
    target = start(PYFRAMES, "run", "--", matrix.program(PYTHON), "-c", SIGNALLED, call).ready()
    status = Path(f"/proc/{target.pid}/status")
    watcher = int(re.search(r"TracerPid:\t(\d+)", status.read_text())[1])
    # The blocked thread is slow to run once it is woken, so the main thread gets there first.
    slow = max(int(tid) for tid in os.listdir(f"/proc/{target.pid}/task") if int(tid) != target.pid)
    processor = min(os.sched_getaffinity(0))
    start("taskset", "-c", processor, "sh", "-c", "while :; do :; done")
    os.sched_setaffinity(slow, [processor])
    os.sched_setscheduler(slow, os.SCHED_IDLE, os.sched_param(0))
    for _ in range(5):
        os.kill(watcher, signal.SIGSTOP)
        wait_until(lambda: states_of(watcher) == "T")
        target.process.send_signal(signal.SIGWINCH)
        wait_until(lambda: "State:\tt" in status.read_text())
        target.process.send_signal(signal.SIGWINCH)
        os.kill(watcher, signal.SIGCONT)
        wait_until(lambda: set(states_of(target.pid)) == {"S"})
    target.process.stdin.write(b"\n")
    assert target.read_line() == "[]\n"


def test_a_finisher_that_is_told_to_end_leaves_the_count_so_far(start):
    target = signalled_during_a_dump(start, "write")
    statuses = "".join(
        path.read_text() for path in Path(f"/proc/{target.pid}").glob("task/*/status")
    )
    (finisher,) = re.findall(r"TracerPid:\t([1-9]\d*)", statuses)
    assert Path(f"/proc/{finisher}/comm").read_text() == "pyframes-write\n"
    os.kill(int(finisher), signal.SIGTERM)
    wait_until(lambda: len(states_of(target.pid)) == 1)
    target.process.stdin.write(b"\n")
    assert target.read_line() == f"[{16 * os.sysconf('SC_PAGE_SIZE')}]\n"


def test_with_no_process_to_spare_nothing_is_stopped_and_that_is_said(start, shared_folder):
    as_nobody = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
    code = "import ctypes; ctypes.CDLL(None).prctl(4, 1); print(flush=True)\nwhile 1: pass"
    target = start(*as_nobody, "/usr/bin/python3", "-c", code).ready(idle=False)
    program = shutil.copy(PYFRAMES, shared_folder)
    result = run(*as_nobody, "prlimit", "--nproc=1", program, "dump", target.pid, cwd="/")
    assert "python <module>" in result.stdout and "no process could be started" in result.stderr


LEAVES = """
import os, signal, time
ends = os.pipe()
if not os.fork():
    time.sleep(0.2)
    os.kill(os.getppid(), signal.SIGWINCH)
    time.sleep(0.2)
    os._exit(0)
os.close(ends[0])
print(os.write(ends[1], bytes(1 << 20)))
"""


def test_under_run_a_write_ends_when_its_reader_leaves():
    command = [matrix.program(PYTHON), "-c", LEAVES]
    assert run(PYFRAMES, "run", "--", *command, timeout=20).stdout == run(*command).stdout


def test_dumps_of_one_process_wait_for_each_other(python):
    target = python(PYTHON, "stacks.py").ready()
    command = [PYFRAMES, "dump", "--locals", str(target.pid)]
    readers = [subprocess.Popen(command, stdout=subprocess.DEVNULL) for _ in range(8)]
    assert [reader.wait(TIME_LIMIT) for reader in readers] == [0] * 8


HOLDS_EVERYTHING = """
import numba, numpy, threading, time
guard = threading.Lock()
guard.acquire()
threading.Thread(target=guard.acquire).start()
@numba.njit
def spin(values):
    while values[0] == 0:
        with numba.objmode():
            print(flush=True)
            time.sleep(3600)
spin(numpy.zeros(3))
"""


def test_no_object_is_read_after_the_process_is_let_go(start, tmp_path):
    target = start(matrix.program(PYTHON), "-c", HOLDS_EVERYTHING, env=environment(RANK=1)).ready()
    log = tmp_path / "calls"
    traced = ["strace", "-f", "-y", "-s0", "-e", "trace=ptrace,pread64", "-o", log]
    report = run(*traced, PYFRAMES, "dump", "--locals", target.pid).stdout
    assert "`guard`" in report and "values = <numpy.ndarray" in report and "rank 1" in report
    before, after = log.read_text().split("PTRACE_DETACH", 1)
    pattern = r"/mem>, \"\"\.*, \d+, (\d+)\)"
    with open(f"/proc/{target.pid}/maps") as maps:
        heaps = re.findall(r"^(\w+)-(\w+) rw.. \w+ 00:00 ", maps.read(), re.M)

    def heap_reads(text):
        addresses = map(int, re.findall(pattern, text))
        return [a for a in addresses if any(int(s, 16) <= a < int(e, 16) for s, e in heaps)]

    assert heap_reads(before) and not heap_reads(after)


REAPS = """
import os
if not os.fork():
    os._exit(0)
try:
    while True:
        os.wait()
except ChildProcessError:
    print("done")
"""


@pytest.mark.parametrize("reaper", [AS_PID_1, AS_SUBREAPER], ids=["pid 1", "subreaper"])
def test_a_command_that_adopts_orphans_does_not_get_the_watcher(reaper):
    command = [*reaper, PYFRAMES, "run", "--", matrix.program(PYTHON)]
    assert run(*command, "-c", REAPS, timeout=20).stdout == "done\n"
    crash = run("prlimit", "--core=0", *command, PROGRAMS / "crash_plain.py", check=False)
    assert crash.returncode == -signal.SIGSEGV and crash.stderr.count("null-dereference") == 1


def test_pid_1_survives_a_signal_that_is_sent_and_no_crash_is_reported():
    result = run(*AS_PID_1, PYFRAMES, "run", "--", "sh", "-c", "kill -SEGV 1; echo alive")
    assert (result.stdout, result.stderr) == ("alive\n", "")


IGNORES = """
import ctypes, os, signal, struct, subprocess, sys
if sys.argv[1] == "handled":
    signal.signal(signal.SIGWINCH, lambda *_: None)
pester = "for n in 1 2 3; do sleep 0.1; kill -WINCH $PPID; done; "
data = os.urandom(1_000_001)
reader = subprocess.Popen(["sh", "-c", pester + "cat >copy"], stdin=subprocess.PIPE)
done = os.write(reader.stdin.fileno(), data)
reader.communicate()
libc = ctypes.CDLL(None)
events, writer = libc.epoll_create1(0), subprocess.Popen(pester + "echo", shell=True, stdout=-1)
libc.epoll_ctl(events, 1, writer.stdout.fileno(), struct.pack("=IQ", 1, 0))
ready = libc.epoll_wait(events, ctypes.create_string_buffer(64), 1, -1)
print(done == len(data), open("copy", "rb").read() == data[:done], ready, flush=True)
writer.wait()
"""


@pytest.mark.parametrize("how", ["ignored", "handled"])
def test_under_run_a_signal_interrupts_a_call_only_if_it_would_anyway(how, tmp_path):
    command = [matrix.program(PYTHON), "-c", IGNORES, how]
    bare = run(*command, cwd=tmp_path).stdout
    assert run(PYFRAMES, "run", "--", *command, cwd=tmp_path).stdout == bare
    assert bare == ("True True 1\n" if how == "ignored" else "False True -1\n")


@pytest.mark.parametrize(
    "calls",
    [
        [
            "write",
            "writev",
            "sendmsg",
            "sendfile",
            "recv all",
            "sendmmsg",
            "recvmmsg",
            "sendmmsg on a stream",
            "recvmmsg on a stream",
            "io_getevents",
        ],
        ["epoll_wait", "sigtimedwait", "recv"],
    ],
)
def test_under_run_no_ignored_signal_changes_a_result_or_a_timeout(calls, tmp_path):
    command = [matrix.program(PYTHON), PROGRAMS / "ignores_signals.py"]
    bare = run(*command, "ignored", *calls, cwd=tmp_path).stdout
    assert run(PYFRAMES, "run", *command, "ignored", *calls, cwd=tmp_path).stdout == bare
    assert all(is_right for _, is_right in json.loads(bare).values())
    interrupted = run(PYFRAMES, "run", *command, "handled", calls[1], cwd=tmp_path).stdout
    assert json.loads(interrupted)[calls[1]] in ([False, False], ["EINTR", False])


TWO_FAULTS = """
import ctypes, threading
gate = threading.Barrier(8)
def fault():
    gate.wait()
    ctypes.CDLL(None).strlen(ctypes.c_void_p(8))
for _ in range(8):
    threading.Thread(target=fault).start()
"""


def test_threads_that_fault_together_leave_one_report_and_a_whole_core(start):
    for _ in range(10):
        target = start(PYFRAMES, "run", "--json", "--", matrix.program(PYTHON), "-c", TWO_FAULTS)
        core = target.core()
        from_core = dump(core, "--python-only")
        (reported,) = json.loads(target.stderr())["processes"]
        assert from_core["warnings"] == [] and from_core["fault"]["tid"] == reported["fault"]["tid"]
        core.unlink()


SANITIZED = """
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>
static void *idle(void *unused) { pause(); return unused; }
int main(int argc, char **argv) {
    pthread_create(&(pthread_t){0}, NULL, idle, NULL);
    for (int i = 0; i < 10 && argv[1][0] == 'l'; i++) *(volatile char *)malloc(64) = 0;
    if (argv[1][0] == 'a') abort();
}
"""


@pytest.mark.parametrize(
    "compiler",
    ["cc -fsanitize=address", "cc -fsanitize=address -static-libasan", "clang -fsanitize=leak"],
)
def test_a_sanitized_program_passes_finds_its_leaks_and_has_its_crash_reported(compiler, tmp_path):
    program = tmp_path / "sanitized"
    run(*compiler.split(), "-pthread", "-xc", "-", "-o", program, input=SANITIZED)
    env = environment(ASAN_OPTIONS="")
    for shell in [], ["sh", "-c", '"$@"; exit $?', "sh"]:
        assert run(PYFRAMES, "run", "--", *shell, program, "sound", env=env).stderr == ""
    leaks = run(PYFRAMES, "run", "--", program, "leak", env=env, check=False)
    assert leaks.returncode == run(program, "leak", env=env, check=False).returncode != 0
    assert "detected memory leaks" in leaks.stderr
    assert crash_report(program, "abort", env=env)["fault"]["cause"] == "abort"


def test_a_crash_among_thousands_of_threads_is_reported():
    code = """
import ctypes, threading
idle = threading.Event()
for _ in range(1000):
    threading.Thread(target=idle.wait, daemon=True).start()
for work in [int] * 300 + [lambda: ctypes.string_at(8)]:
    worker = threading.Thread(target=work)
    worker.start()
    worker.join()
"""
    process = crash_report(matrix.program(PYTHON), "-c", code, options=["--python-only"])
    assert process["fault"]["cause"] == "null-dereference" and len(process["threads"]) >= 1002


LIBRARY = """
#include <stdio.h>
#include <stdlib.h>
__attribute__((constructor)) static void tell(void) {
    char line[256];
    FILE *in = fopen("/proc/self/status", "r"), *out = fopen(getenv("TOLD"), "w");
    while (fgets(line, sizeof line, in)) fputs(line, out);
    fclose(out);
}
"""


@pytest.mark.parametrize("grant", ["chmod u+s", "setcap cap_sys_ptrace+ep"])
def test_raised_privileges_reach_no_code_of_the_users(grant, shared_folder, python):
    program = shutil.copy(PYFRAMES, shared_folder)
    run(*grant.split(), program)
    os.chmod(shared_folder, 0o777)
    for name in "libcuda.so.1", "libcudadebugger.so.1":
        run("cc", "-shared", "-fPIC", "-xc", "-", "-o", shared_folder / name, input=LIBRARY)
    as_nobody = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", program]
    env = environment(LD_LIBRARY_PATH=shared_folder, TOLD=shared_folder / "told")
    run(*as_nobody, "doctor", env=env, check=False, cwd="/")
    under_run = run(*as_nobody, "run", "--", "cat", "/proc/self/status", cwd="/").stdout
    for status in (shared_folder / "told").read_text(), under_run:
        assert "Uid:\t65534\t65534\t65534" in status and "CapPrm:\t0000000000000000" in status
    if "chmod" not in grant:
        return
    target = python(PYTHON, "hang_plain.py").ready()
    live = run(*as_nobody, "dump", target.pid)
    assert "inner" in live.stdout and "with your own rights" in live.stderr
    core = target.abort().rename(shared_folder / "core")
    core.chmod(0o600)
    refused = run(*as_nobody, "dump", core, check=False)
    assert refused.returncode == 1 and "Permission denied" in refused.stderr
    core.chmod(0o644)
    assert "inner" in run(*as_nobody, "dump", core).stdout


def test_raised_privileges_open_no_file_that_a_process_names(shared_folder, start):
    program, script = shutil.copy(PYFRAMES, shared_folder), shared_folder / "private.py"
    run("chmod", "u+s", program)
    script.write_text("import os\nos.read(0 * os.write(1, b'ready\\n'), 1)  # for its owner\n")
    as_nobody = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", program]
    for mode, is_shown in (0o644, True), (0o600, False):
        script.chmod(mode)
        target = start("/usr/bin/python3", script).ready()
        text = run(*as_nobody, "dump", target.pid).stdout
        target.process.kill()
        target.process.wait()
        assert "private.py:2" in text and ("for its owner" in text) == is_shown
