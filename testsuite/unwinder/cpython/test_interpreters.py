"""Python frames in every interpreter, against the interpreter's own traceback."""

import collections
import sys

import matrix
import pytest
import random_cores
from debuggers import debug, parse_threads
from targets import SOURCE, dump, frames_of, functions_of, python_stacks, run

every_python = pytest.mark.parametrize("name", matrix.PYTHONS)


def stacks_in(backtraces):
    """As expected_stacks() has them: without the module before each name."""
    modules = ("stacks.", "oracle.", "threading.", "made.")
    stacks = []
    for frames in parse_threads(backtraces):
        python = [frame for frame in frames if frame.is_python]
        assert all(frame.function.startswith(modules) for frame in python), backtraces
        stacks.append(
            [(frame.function.split(".", 1)[1], frame.file, frame.line) for frame in python]
        )
    return sorted(filter(None, stacks))


@every_python
def test_frames_equal_the_traceback_live_and_from_a_core(name, python):
    target = python(name, "stacks.py").ready()
    expected = target.expected_stacks()
    live = dump(target.pid)
    assert (python_stacks(live), live["warnings"]) == (expected, [])
    # Each interpreter gets one debugger for the process, and one of the other kind for the core.
    turn = matrix.PYTHONS.index(name) % 2
    debugger, *_ = matrix.here(["gdb-minimal", "cuda-gdb-12.9"][turn], "gdb-minimal")
    (attached,) = debug(debugger, ["-p", target.pid], ["thread apply all bt"])
    assert stacks_in(attached) == expected

    core = target.abort()
    dead = dump(core)
    assert (python_stacks(dead), dead["warnings"]) == (expected, [])
    assert dead["command"] == live["command"] == target.command
    debugger, *_ = matrix.here(["cuda-gdb-13.2", "gdb-minimal"][turn], "gdb-minimal")
    (loaded,) = debug(debugger, [target.command[0], core], ["thread apply all bt"])
    assert stacks_in(loaded) == expected

    version = run(target.command[0], "-c", "import platform; print(platform.python_version())")
    for process in live, dead:
        assert process["python"] == version.stdout.strip()
        threads = {thread["name"]: thread for thread in process["threads"]}
        for known in target.report():
            thread = threads[known["name"]]
            assert frames_of(thread) == [tuple(frame) for frame in known["frames"]]
            assert known["tid"] in (thread["tid"], None)
        assert threads["MainThread"]["tid"] == target.pid


@every_python
def test_python_frames_lie_between_the_c_frames_that_call_them(name, start, natives):
    target = start(matrix.program(name), "-c", CALLBACK, natives).ready()
    order = ["block", "inner", "call_back", "outer", "<module>"]
    assert [f for f in functions_of(dump(target.pid)["threads"][0]) if f in order] == order


CALLBACK = """
import ctypes, os, sys
library = ctypes.CDLL(sys.argv[1])
def inner(_):
    os.write(1, b"ready\\n")
    library.block()
def outer():
    library.call_back(ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_int)(inner), 0)
outer()
"""


@pytest.mark.parametrize("name", [name for name in matrix.PYTHONS if not name.endswith("t")])
def test_the_gil_and_the_collector_are_put_down_to_their_threads(name, python):
    target = python(name, "activity.py").ready()
    for process in dump(target.pid), dump(target.abort()):
        states = {
            thread["name"].split("-")[0]: (thread.get("gil"), thread.get("collecting_garbage"))
            for thread in process["threads"]
        }
        assert states == {
            "MainThread": ("waits", None),
            "sleeper": (None, None),
            "Thread": ("holds", True),
        }


@pytest.mark.parametrize("name", [name for name in matrix.PYTHONS if name.endswith("t")])
def test_no_thread_holds_a_gil_that_is_off(name, python):
    threads = dump(python(name, "activity.py").ready().pid)["threads"]
    assert not any("gil" in thread for thread in threads)
    assert [t["name"].split("-")[0] for t in threads if t.get("collecting_garbage")] == ["Thread"]


@every_python
def test_the_layout_table_equals_the_headers(name):
    ask = "import sysconfig; print(sysconfig.get_config_var('INCLUDEPY'))"
    include = run(matrix.program(name), "-c", ask).stdout.strip()
    run(sys.executable, SOURCE / "scripts" / "cpython-layout", "--check", include)


def test_cores_at_random_instants_agree_with_faulthandler():
    random_cores.check(random_cores.survey(20, [matrix.program("python-debian")]))


@pytest.mark.parametrize(
    ("function", "line", "verdict"),
    [
        ("with_cell", "???", "frame not started"),
        ("plain", "???", "different"),
        ("plain", "5", "frame not started"),
        ("plain", "6", "different"),
    ],
)
def test_a_missing_frame_is_forgiven_only_where_it_can_be_unfinished(
    tmp_path, function, line, verdict
):
    source = tmp_path / "job.py"
    source.write_text("def with_cell(x):\n    return lambda: x\n\n\ndef plain(x):\n    return x\n")
    ours = [("<module>", str(source), "1")]
    theirs = [(function, str(source), line), *ours]
    assert random_cores.verdict(sys.executable, ours, theirs) == verdict


@pytest.mark.parametrize("kind", ["frame not started", "faulthandler crashed"])
def test_mismatches_of_a_known_kind_are_forgiven_only_while_rare(kind):
    random_cores.check(collections.Counter({"equal": 994, kind: 6}))
    with pytest.raises(AssertionError):
        random_cores.check(collections.Counter({"equal": 17, kind: 3}))
