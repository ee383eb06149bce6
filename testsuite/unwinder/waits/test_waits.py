"""Waits in system calls, and locks whose holders are out of sight."""

import contextlib
import os
import re
import shutil
import signal
import time

import matrix
import pytest
from debuggers import debug
from targets import (
    PROGRAMS,
    PYFRAMES,
    TIME_LIMIT,
    children_of,
    descendants_of,
    dump,
    functions_of,
    line_with,
    run,
    states_of,
    wait_until,
)

PYTHON = "python-3.12"
LOOKS = int(os.environ.get("PYFRAMES_TEST_LOOKS", 10))
BUILDS = {
    "plain": ["-O0"],
    "optimised": ["-O2", "-fno-plt"],
    "stripped": ["-O2", "-s", "-static-libstdc++", "-Wl,--exclude-libs,ALL"],
}


@pytest.fixture(scope="session")
def once(tmp_path_factory):
    folder = tmp_path_factory.mktemp("once")

    def once(build="optimised"):
        if not (folder / build).exists():
            flags = ["-shared", "-fPIC", "-fopenmp", *BUILDS[build]]
            run("c++", *flags, PROGRAMS / "once.cc", "-o", folder / build)
        return folder / build

    return once


def waits_in(process):
    """By the threads' names. A holder in the process gets its name too."""
    names = {thread["tid"]: thread.get("name") for thread in process["threads"]}
    waits = {t.get("name"): t["waits_for"] for t in process["threads"] if "waits_for" in t}
    for wait in waits.values():
        wait["peers"] = [peer["pid"] for peer in wait.get("peers", [])]
        wait["held_by"] = names.get(wait.get("holder"))
    return waits


def cut_to(expected, waits):
    """The keys that are expected. An absent one counts as any empty value."""
    return {
        name: {key: waits[name].get(key, None if value else value) for key, value in keys.items()}
        for name, keys in expected.items()
        if name in waits
    }


def settled(pid, expected):
    """The waits, once every thread has got to the one that is expected of it."""
    deadline = time.monotonic() + TIME_LIMIT
    waits = waits_in(dump(pid))
    while cut_to(expected, waits) != expected and time.monotonic() < deadline:
        waits = waits_in(dump(pid))
    assert cut_to(expected, waits) == expected
    return waits


def core_of_process(target, pid=None):
    """The others are ended afterwards, as they may lose the parent by which they are found."""
    others = descendants_of(target.pid)
    try:
        if not pid:
            return target.abort()
        os.kill(pid, signal.SIGABRT)
        wait_until(lambda: is_gone(pid))
        return next(target.folder.glob("core*"))
    finally:
        for other in others:
            with contextlib.suppress(ProcessLookupError):
                os.kill(other, signal.SIGKILL)


def is_gone(pid):
    return not os.path.exists(f"/proc/{pid}")


def why(pid):
    return run(PYFRAMES, "why", pid).stdout


@pytest.mark.parametrize("name", ["python-3.6", "python-debian", "python-3.15"])
def test_each_system_call_has_its_object_and_the_processes_at_its_other_end(name, python):
    target = python(name, "call_waits.py").ready(idle=False)
    expected = target.report()
    # After the first stop, the kernel resumes some calls under another number.
    for _ in range(2):
        assert set(settled(target.pid, expected)) == set(expected)
    assert "Deadlock" not in why(target.pid)


def test_a_core_has_the_call_and_its_descriptor_but_no_other_end(python):
    target = python(PYTHON, "call_waits.py").ready(idle=False)
    expected = target.report()
    live = settled(target.pid, expected)
    waits = waits_in(dump(core_of_process(target)))
    for name, kind in [
        ("pipe-read", "io"),
        ("pipe-write", "io"),
        ("pipe-select", "io"),
        ("tcp-read", "socket"),
        ("tcp-accept", "socket"),
        ("flock", "file-lock"),
        ("posix", "file-lock"),
    ]:
        keys = {"kind": kind, "peers": [], "descriptor": live[name]["descriptor"]}
        assert cut_to({name: keys}, waits) == {name: keys}
    assert waits["pipe-read"]["summary"].endswith("whose other end is unknown")
    assert waits["unix-connect"]["peer_address"] == "service"
    assert waits["waitpid"]["holder_pid"] == expected["waitpid"]["holder_pid"]
    assert not any(wait.get("peers_are_complete") for wait in waits.values())


HEADLESS_WRITER = """
import ctypes, os, sys, threading
source, sink = os.pipe()
if child := os.fork():
    os.close(sink)
    print(child, flush=True)
    os.read(source, 1)
threading.Thread(target=sys.stdin.read).start()
ctypes.CDLL(None).pthread_exit(None)
"""


def test_a_pipes_other_end_is_found_in_a_process_whose_main_thread_has_exited(start):
    target = start(matrix.program(PYTHON), "-c", HEADLESS_WRITER).ready()
    child = int(target.greeting)
    wait_until(lambda: states_of(child) == "ZS")
    wait = dump(target.pid)["threads"][0]["waits_for"]
    assert [peer["pid"] for peer in wait["peers"]] == [child] and wait["peers_are_complete"]


def test_children_and_peers_in_a_pid_namespace_get_the_pids_that_we_see(start):
    command = "unshare --pid --fork --mount-proc --kill-child".split()
    target = start(*command, matrix.program(PYTHON), PROGRAMS / "call_waits.py").ready(idle=False)
    (pid,) = children_of(target.pid)
    outer = {}
    for one in pid, *children_of(pid):
        with open(f"/proc/{one}/status") as status:
            outer[int(re.search(r"NSpid:.*\t(\d+)", status.read())[1])] = one
    settled(
        pid,
        {
            name: {"kind": keys["kind"], "peers": sorted(outer[peer] for peer in keys["peers"])}
            for name, keys in target.report().items()
        },
    )


@pytest.mark.parametrize(
    ("name", "method"),
    [
        ("python-3.6", "fork"),
        (PYTHON, "spawn"),
        ("python-3.14t", "fork"),
        ("python-3.15", "forkserver"),
    ],
)
def test_multiprocessings_objects_have_their_names_and_holders(name, method, python):
    target = python(name, "shared_locks.py", method).ready(idle=False)
    expected = target.report()
    waits = settled(target.pid, expected)
    assert re.fullmatch(
        r"the multiprocessing.Lock `entered`, held by thread \d+ of process \d+ \(python\)",
        waits["entered"]["summary"],
    )
    names = {
        thread: {"kind": "semaphore", "name": thread, "holder_pid": None}
        for thread in ("entered", "orphaned", "event", "own")
    }
    assert cut_to(names, waits_in(dump(core_of_process(target)))) == names


@pytest.mark.parametrize(
    "case",
    [
        *("pipe", "pipe third", "sockets", "sockets timeout", "sockets third"),
        *("semaphores", "semaphores timeout", "semaphores by-hand", "files", "files heir"),
    ],
)
def test_two_processes_are_in_a_deadlock_only_if_they_have_no_way_out(case, python):
    target = python(PYTHON, "process_cycles.py", *case.split()).ready(idle=False)
    child = int(target.greeting)
    parents, childs = {
        "pipe": ({"kind": "child"}, {"kind": "pipe"}),
        "sockets": [{"kind": "socket"}] * 2,
        "semaphores": [{"type": "multiprocessing.Lock"}] * 2,
        "files": [{"kind": "file-lock"}] * 2,
    }[case.split()[0]]
    settled(target.pid, {"MainThread": parents})
    settled(child, {"MainThread": childs})
    if " " not in case:
        wait_until(lambda: why(target.pid).startswith("Deadlock"))
    wait_until(lambda: states_of(target.pid) + states_of(child) == "SS")
    report = why(target.pid)
    assert " " not in case or "Deadlock" not in report
    assert f" {child} (python)" in report


def test_a_user_who_may_not_read_other_processes_gets_the_deadlock_too(start, shared_folder):
    as_nobody = "setpriv --reuid=65534 --regid=65534 --clear-groups".split()
    program = shutil.copy(PROGRAMS / "process_cycles.py", shared_folder)
    target = start(*as_nobody, "setsid", matrix.program("python-debian"), program, "pipe").ready()
    copy = shutil.copy(PYFRAMES, shared_folder)
    wait_until(
        lambda: run(*as_nobody, copy, "why", target.pid, cwd="/").stdout.startswith("Deadlock")
    )


FILELOCK = """
import filelock, os, signal
os.symlink(".", "link")
done, tell = os.pipe()
if not (holder := os.fork()):
    with filelock.FileLock("model.lock"):
        os.write(tell, b"x")
        signal.pause()
os.read(done, 1)
print(holder, flush=True)
filelock.FileLock("link/model.lock").acquire()
"""


def test_the_filelock_package_is_seen_between_its_tries(start):
    target = start(matrix.program("torch"), "-c", FILELOCK).ready(idle=False)
    keys = {"name": f"{target.folder}/link/model.lock", "holder_pid": int(target.greeting)}
    settled(target.pid, {"MainThread": {"kind": "file-lock", "timeout": False, **keys}})


def test_a_file_system_that_does_not_answer_is_named_and_not_touched(start):
    program = [matrix.program(PYTHON), PROGRAMS / "stalled_mount.py"]
    target = start("unshare", "--mount", *program).ready(idle=False)
    folder = target.folder / "data set"
    keys = {"kind": "io", "file_system": f"fuse.stalled from server:/export, mounted on {folder}"}
    read = {"name": f"{folder}/shard", "system_call": "pread64", **keys}
    settled(target.pid, {"read": read, "stat": {"name": f"{folder}/missing", **keys}})
    wait_until(lambda: "D" in states_of(target.pid))
    (wait,) = (wait for wait in waits_in(dump(target.pid)).values() if "uninterruptible" in wait)
    assert re.search(r"shard` \(fuse.stalled .*\), in uninterruptible sleep$", wait["summary"])


@pytest.mark.parametrize("name", [name for name in matrix.PYTHONS if name != "python-2.7"])
def test_a_lock_is_held_through_generators_and_other_managers(name, python):
    helper, row = (line_with("held_locks.py", f"the {one}'s") for one in ("helper", "row"))
    expected = {
        "helper": ("holder", helper),
        "nested": ("holder", helper),
        "stacked": (None if name in ("python-3.6", "python-3.7") else "holder", None),
        "condition": ("holder", None),
        "iterated": ("holder", row),
        "kept": ("holder", row),
        "shared": (None, row),
        **dict.fromkeys(["finished", "unstarted", "passed"], (None, None)),
    }
    target = python(name, "held_locks.py").ready()
    live = settled(target.pid, {thread: {"kind": "lock"} for thread in expected})
    for waits in [live, waits_in(dump(target.abort()))] if name == PYTHON else [live]:
        assert expected == {
            thread: (wait["held_by"], wait.get("suspended", {}).get("line"))
            for thread, wait in waits.items()
        }


GENERATOR = """
import signal, threading
lock = threading.Lock()
def rows():
    with lock:
        yield
def finish():
    signal.pause()
    list(cursor)
cursor = rows(); next(cursor)
threading.Thread(target=%s).start()
print(flush=True)
lock.acquire()
"""


@pytest.mark.parametrize("other", ["signal.pause", "finish"])
def test_a_generator_that_another_thread_may_resume_makes_no_deadlock(other, start):
    target = start(matrix.program(PYTHON), "-c", GENERATOR % other).ready()
    settled(target.pid, {"MainThread": {"kind": "lock", "held_by": "MainThread"}})
    assert ("Deadlock" in why(target.pid)) == (other != "finish")


COROUTINE = """
import asyncio, threading
cache = threading.Lock()
async def refresh():
    with cache:
        await asyncio.sleep(3600)
async def main():
    task = asyncio.ensure_future(refresh())
    await asyncio.sleep(0)
    print(flush=True)
    cache.acquire()
asyncio.run(main())
"""


@pytest.mark.parametrize("name", ["python-3.8", PYTHON, "python-3.15"])
def test_a_lock_that_is_held_across_an_await_blocks_its_own_loop(name, start):
    target = start(matrix.program(name), "-c", COROUTINE).ready()
    assert re.match(
        r"Deadlock.*`cache`, held by .* suspended coroutine refresh at <string>:6", why(target.pid)
    )


@pytest.mark.parametrize(
    ("name", "mode"),
    [
        *((PYTHON, mode) for mode in ("lock", "rlock", "mutex", "stream")),
        *((name, mode) for name in ("python-3.6", "python-3.15") for mode in ("lock", "stream")),
    ],
)
def test_a_lock_that_was_inherited_over_a_fork_has_its_holder_in_the_parent(
    name, mode, python, once
):
    target = python(name, "forked_locks.py", mode, once()).ready(idle=False)
    child, tid = map(int, target.greeting.split())
    kind = "mutex" if mode == "stream" else mode
    (wait,) = settled(child, {"MainThread": {"kind": kind, "holder_is_gone": True}}).values()
    holder = wait["inherited_from"]
    assert (holder["pid"], holder["tid"], holder["name"]) == (target.pid, tid, "refresher")
    if mode == "lock":
        assert holder["line"] == line_with("forked_locks.py", "the holder's")
    assert "when this process was forked" in why(target.pid).splitlines()[0]


@pytest.mark.parametrize("mode", ["released", "own", "threadless"])
def test_a_fork_is_only_a_suspect_where_the_parent_shows_no_holder(mode, python, once):
    target = python(PYTHON, "forked_locks.py", mode, once()).ready(idle=False)
    child = int(target.greeting.split()[0])
    keys = {"kind": "lock", "holder_is_gone": False, "may_be_inherited": mode != "threadless"}
    settled(child, {"MainThread": keys})
    waits = waits_in(dump(core_of_process(target, child)))
    assert cut_to({"MainThread": keys}, waits) == {"MainThread": keys}


def test_openmps_pool_does_not_survive_a_fork(python, once):
    target = python(PYTHON, "forked_locks.py", "openmp", once()).ready(idle=False)
    child = int(target.greeting.split()[0])
    expected = {"MainThread": {"kind": "thread", "type": "OpenMP", "holder_is_gone": True}}
    settled(child, expected)
    assert cut_to(expected, waits_in(dump(core_of_process(target, child)))) == expected


@pytest.mark.parametrize("build", BUILDS)
def test_an_initializer_has_the_thread_that_runs_it(build, python, once):
    static = "C++ static"
    expected = {
        "static": {"type": static, "name": None if build == "stripped" else "table::more"},
        "inlined": {"type": static},
        "call_once": {"type": "once flag", "name": "opened"},
        "pthread_once": {"type": "once flag", "name": "started"},
        "stdio": {"kind": "mutex", "type": "stream", "name": "stderr"},
    }
    for name, keys in expected.items():
        expected[name] = {"kind": "once", "held_by": "runs-" + name, **keys}
    expected["static-too"] = expected["static"]
    target = python(PYTHON, "once.py", once(build)).ready()
    assert set(settled(target.pid, expected)) == set(expected)
    assert cut_to(expected, waits_in(dump(target.abort()))) == expected


GIL_AND_STATIC = """
import ctypes, sys, threading
holding, inside = ctypes.PyDLL(sys.argv[1]), threading.Event()
@ctypes.CFUNCTYPE(ctypes.c_int)
def load():
    inside.set()
    while True:
        pass
threading.Thread(target=holding.first_user, args=[load]).start()
inside.wait()
print(flush=True)
holding.second_user(load)
"""


def test_the_gil_against_a_statics_guard_is_a_deadlock(start, once):
    target = start(matrix.program(PYTHON), "-c", GIL_AND_STATIC, once()).ready(idle=False)
    wait_until(lambda: "deadlocks" in dump(target.pid))
    pattern = r"Deadlock.*the C\+\+ static `registry.*entries`.*waits for the GIL"
    assert re.match(pattern, why(target.pid))
    assert re.search(pattern, why(target.abort()))


@pytest.mark.parametrize("compiler", ["cc", "musl-gcc"])
def test_a_join_a_mutex_and_a_once_flag_in_each_c_library(compiler, start, tmp_path):
    run(compiler, "-pthread", PROGRAMS / "joins.c", "-o", tmp_path / "joins")
    target = start(tmp_path / "joins").ready()
    threads = dump(target.pid)["threads"]
    roles = {"main", "hold", "wait_for_mutex", "wait_for_once"}
    role_of = {thread["tid"]: (roles & set(functions_of(thread))).pop() for thread in threads}
    assert {
        role_of[thread["tid"]]: (wait["kind"], wait.get("name"), role_of[wait["holder"]])
        for thread in threads
        if (wait := thread.get("waits_for"))
    } == {
        "main": ("thread", None, "wait_for_mutex"),
        "wait_for_mutex": ("mutex", "ledger", "hold"),
        "wait_for_once": ("once", "started", "hold"),
    }


def test_a_debugger_finds_the_other_end_when_it_is_asked_why(python):
    target = python(PYTHON, "process_cycles.py", "files").ready(idle=False)
    settled(target.pid, {"MainThread": {"kind": "file-lock"}})
    (report,) = debug("gdb-minimal", ["-p", target.pid], ["pyframes why"])
    assert f"lock-1`, held by process {int(target.greeting)} " in report


@pytest.mark.parametrize(
    "kind", "pipes sockets children semaphores crowd batons queues files generators once".split()
)
def test_a_busy_program_is_never_said_to_be_stuck_for_good(kind, python, once):
    target = python(PYTHON, "busy_waits.py", kind, once()).ready(idle=False)
    seen = 0
    for look in range(LOOKS * 20):
        if look >= LOOKS and seen:
            break
        report = run(PYFRAMES, "why", "--children", target.pid, check=False).stdout
        assert not re.search("Deadlock|was forked|been killed|not in this process", report), report
        seen += " for " in report.replace("is waiting for a lock that", "")
    assert seen and target.process.poll() is None, target.stderr()
