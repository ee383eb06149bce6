"""The cause behind a wait. PYFRAMES_TEST_ROUNDS repeats the look at those that have none."""

import json
import os
import re
import signal
import socket

import matrix
import pytest
from targets import (
    PROGRAMS,
    PYFRAMES,
    children_of,
    descendants_of,
    dump,
    environment,
    line_with,
    run,
    states_of,
    wait_until,
)

ROUNDS = int(os.environ.get("PYFRAMES_TEST_ROUNDS", 1))
PYTHON_3 = [name for name in matrix.PYTHONS if re.match(r"python-3", name)]


def at(mark):
    return rf"\S+hangs\.py:{line_with('causes/hangs.py', f'# {mark}')}"


def why(*arguments):
    return run(PYFRAMES, "why", *arguments).stdout.splitlines()


@pytest.fixture
def hang(python, compiled):
    targets = []

    def hang(kind, name="python-debian"):
        library = compiled("causes/natives.cc", "-shared", "-fPIC", "-fopenmp", "-lstdc++")
        target = python(name, "causes/hangs.py", kind, library).ready()
        wait_until(
            lambda: all(set(states_of(pid)) <= set("STZ") for pid in descendants_of(target.pid))
        )
        targets.append(target)
        return target

    yield hang
    # A pool would replace its workers as they are killed.
    for target in targets:
        target.process.send_signal(signal.SIGSTOP)


def assert_leads(target, kind, pattern, in_core=None):
    """Live, after `merge`, and from a core."""
    wait_until(lambda: print(first := why(target.pid)[0]) or re.fullmatch(pattern, first))
    saved = run(PYFRAMES, "dump", "--json", target.pid).stdout
    assert json.loads(saved)["processes"][0]["causes"][0]["kind"] == kind
    assert re.fullmatch(
        rf"pid \d+: {pattern}", run(PYFRAMES, "merge", input=saved).stdout.split("\n")[0]
    )
    children = descendants_of(target.pid)
    lines = why(target.abort())
    for pid in children:
        run("kill", "-KILL", pid, check=False)
    assert in_core == "" or re.fullmatch(in_core or pattern, lines[0]), lines


def assert_has_no_cause(target):
    for _ in range(ROUNDS):
        process = json.loads(run(PYFRAMES, "why", "--json", target.pid).stdout)["processes"][0]
        assert "test" not in process, "it has only inherited that variable"
        assert "causes" not in process and "deadlocks" not in process, process
    return process


RAISED = rf"Thread \d+ \(MainThread\) raised ValueError: no labels, in fail at {at('fail')}\. "
PASSING = ["in_finally", "in_exit", "before_raise", "sleeps_in_finally", "past_routine_one"]


@pytest.mark.parametrize("name, kind", matrix.pairs(PYTHON_3, PASSING))
def test_an_error_whose_clean_up_waits(hang, name, kind):
    assert_leads(hang(kind, name), "exception", RAISED + r"Its clean-up is held up in \w+ at .*")


@pytest.mark.parametrize("name", ["python-3.6", "python-debian", "python-3.15"])
def test_an_error_before_an_exit_handler_that_waits(hang, name):
    held = f"That has ended the program, which is held up in wait at {at('wait')}, and waits .*"
    assert_leads(hang("at_exit", name), "exception", RAISED + held)


@pytest.mark.parametrize("name, kind", matrix.pairs(PYTHON_3, ["retries", "retries_with_finally"]))
def test_a_retry_loops_exception_is_listed_and_is_no_cause(hang, name, kind):
    target = hang(kind, name)
    assert assert_has_no_cause(target)["threads"][0]["exception"]["message"] == "no labels"
    text = run(PYFRAMES, "dump", target.pid).stdout
    assert re.search(
        rf"Handling ValueError: no labels\n  python fail at {at('fail')}\n.*raise Va", text
    )


@pytest.mark.parametrize("name", matrix.some(PYTHON_3, 3) + ["python-3.6", "python-3.14t"])
def test_each_threads_exception_is_that_of_exc_info(python, name):
    def described(found):
        if not found:
            return None
        frames = [[frame["file"], frame["line"]] for frame in found["frames"]]
        links = {key: described(found[key]) for key in ("cause", "context") if key in found}
        return {"type": found["type"], "message": found["message"], "frames": frames, **links}

    target = python(name, "causes/handles.py").ready()
    threads = {t["name"]: described(t.get("exception")) for t in dump(target.pid)["threads"]}
    assert threads == {"MainThread": None, **target.report()}


def test_a_secret_in_an_exception_is_hidden(start):
    token = "ghp_" + "a1B2" * 9
    text = "import sys\ntry: raise OSError(input())\nfinally: print(flush=True), input()"
    target = start(matrix.program("python-3.13"), "-c", text)
    target.process.stdin.write(f"denied for {token}\n".encode())
    for command in ["why"], ["dump"], ["dump", "--json"]:
        report = run(PYFRAMES, *command, target.pid if command != ["why"] else target.ready().pid)
        assert "denied for" in report.stdout and token not in report.stdout


@pytest.mark.parametrize("name", ["python-debian", "python-3.14"])
def test_a_finalizer_that_waits_for_its_own_thread(hang, name):
    assert_leads(
        hang("collector", name),
        "self-wait",
        r"Thread \d+ \(io-loop\) waits for itself: the garbage collector ran the finalizer "
        rf"Client.__del__ at {at('finalizer')} in the middle of \S+ at {at('query')}, and it .*",
    )


@pytest.mark.parametrize("name", ["python-3.8", "python-3.13"])
def test_a_signal_handler_that_waits_for_its_own_thread(hang, name):
    assert_leads(
        hang("handler", name),
        "self-wait",
        rf".* waits for itself: a signal ran the handler \S*save at {at('handler')} in the middle "
        rf"of handler at {at('interrupted')}, and it waits for the lock `guard`.*",
    )


def test_a_signal_handler_that_sets_the_event_which_its_thread_waits_for(hang):
    places = f"{at('sets')} in the middle of handler_sets_event at {at('awaits the event')}"
    assert_leads(hang("handler_sets_event"), "self-wait", f".* waits for itself: .* {places}, .*")


def test_a_native_wait_with_the_gil(hang):
    assert_leads(
        hang("future_with_gil"),
        "held-gil",
        rf"Thread .* in solve \(natives\) under \w+ at {at('solve')} holds the GIL while it waits "
        r"for the std::future at \w+; thread \d+ in compute \(natives\) waits for the GIL, .*",
    )


@pytest.mark.parametrize("name", ["python-3.6", "python-debian", "python-3.14t"])
def test_a_thread_that_holds_up_the_exit(hang, name):
    assert_leads(
        hang("no_daemon", name),
        "exiting",
        r"The program is exiting, but thread \d+ \(uploader\) is no daemon, and has yet to end: "
        f"it is in upload at {at('upload')}, and waits for the Queue .*",
    )


def test_a_destructor_that_holds_up_the_exit(hang):
    assert_leads(
        hang("destructor"),
        "exiting",
        r"The program is exiting, but .* in Logger::~Logger \(natives\): it waits for thread \d+ "
        r"to end; that one is in drain \(natives\)\.",
    )


@pytest.mark.parametrize("name", ["python-3.8", "python-3.15"])
def test_a_pool_that_has_lost_a_task(hang, name):
    died, rest = (
        "A worker of the Pool has died and been replaced, and its task",
        f".* {at('map')} .*",
    )
    assert_leads(
        hang("lost_task", name), "dead-worker", f"{died} is lost{rest}", f"{died} may{rest}"
    )


@pytest.mark.parametrize("name", ["python-3.8", "python-3.15"])
def test_a_pool_that_can_take_no_more_results(hang, name):
    gone = f"The Pool's thread that takes results is gone, .* at {at('unpickles')} still waits .*"
    assert_leads(hang("bad_result", name), "dead-worker", gone)


def test_a_worker_that_has_died_before_it_gave_a_result(hang):
    target = hang("dead_producer")
    (pid,) = children_of(target.pid)
    died = f"The worker producer, process {pid}, has died of SIGKILL, .* at {at('get')} still .*"
    assert_leads(target, "dead-worker", died, in_core="")


@pytest.mark.parametrize("name", ["python-3.9", "python-3.15"])
def test_a_worker_of_an_executor_that_has_died_as_it_sent_a_result(hang, name):
    target = hang("half_a_result", name)
    (pid,) = children_of(target.pid)
    died = f"The worker ForkProcess-1, process {pid}, has died of SIGKILL, .* at {at('half')} .*"
    assert_leads(target, "dead-worker", died, in_core="")


@pytest.mark.parametrize(
    "kind",
    [
        "finally_without_error",
        "finalizer_of_another_thread",
        "future_without_gil",
        "joins",
        "handler_sets_anothers_event",
        "long_task_after_a_death",
        "renews_workers",
        "finished_producer",
        "executor_waits",
        "executor_waits_beside_a_death",
    ],
)
def test_a_look_alike_has_no_cause(hang, kind):
    assert_has_no_cause(hang(kind))


@pytest.mark.parametrize(
    "call, is_working", [("spin_in_parallel()", True), ("start_pool(), input()", False)]
)
def test_a_busy_thread_of_openmp_names_the_one_that_it_works_for(start, compiled, call, is_working):
    library = compiled("causes/natives.cc", "-shared", "-fPIC", "-fopenmp", "-lstdc++")
    text = f"import ctypes; natives = ctypes.CDLL('{library}'); print(flush=True)\nnatives.{call}"
    target = start(matrix.program("python-3.13"), "-c", text).ready()
    wait_until(lambda: states_of(target.pid) == "SS")
    title = f"working for thread {target.pid} in <module> at <string>:2\n"
    assert (title in run(PYFRAMES, "dump", target.pid).stdout) == is_working


def test_a_busy_thread_of_tbb_names_the_one_that_it_works_for(start, compiled):
    library = compiled("causes/in_tbb.cc", "-shared", "-fPIC", "-ltbb", "-lstdc++")
    text = f"import ctypes; natives = ctypes.CDLL('{library}'); print(flush=True)\n"
    target = start(matrix.program("python-debian"), "-c", text + "natives.wait_in_parallel()")
    wait_until(lambda: states_of(target.pid) == "SS")
    title = f"working for thread {target.pid} in <module> at <string>:2\n"
    wait_until(lambda: title in run(PYFRAMES, "dump", target.pid).stdout)


def test_a_servers_parent_names_the_worker_that_is_in_a_request(start, tmp_path):
    options = ["--workers=2", f"--bind=unix:{tmp_path}/s", f"--pythonpath={PROGRAMS}/causes"]
    env = environment(HOME=tmp_path)
    target = start(
        matrix.program("servers", "gunicorn"), *options, "--timeout=0", "application", env=env
    )
    wait_until(lambda: len(children_of(target.pid)) == 2)
    wait_until(
        lambda: all(dump(pid)["threads"][0].get("waits_for") for pid in children_of(target.pid))
    )
    assert not any("Busy" in line for line in why(target.pid))
    with socket.socket(socket.AF_UNIX) as client:
        client.connect(f"{tmp_path}/s")
        client.sendall(b"GET / HTTP/1.0\r\n\r\n")
        place = f"application.py:{line_with('causes/application.py', '# request')}"
        wait_until(lambda: why(target.pid)[0].endswith(f" is in application at {place}."))
        (busy,) = [line for line in why(target.pid) if "Busy" in line]
        assert "application" in run(PYFRAMES, "why", re.search(r"\d+", busy)[0]).stdout


def test_an_mpi_call_has_the_peer_and_the_tag_that_it_was_given(start):
    mpirun = [
        "mpirun",
        "--allow-run-as-root",
        "--oversubscribe",
        "--mca",
        "oob_tcp_if_include",
        "lo",
    ]
    program = [matrix.program("servers"), PROGRAMS / "causes/messages.py"]
    target = start(*mpirun, "--mca", "btl", "self,vader", "-n", "3", *program).ready(idle=False)

    def waits():
        found = {
            p["rank"]: p["threads"][0].get("waits_for", {})
            for p in map(dump, children_of(target.pid))
        }
        print(found)
        return [tuple(found[rank].get(key) for key in ("call", "peer", "tag")) for rank in range(3)]

    wait_until(lambda: waits() == [("recv", "1", "7"), ("Recv", "2", "9"), ("recv", None, None)])
    assert not any(" raised " in line for line in why(target.pid)), "that KeyError is routine"


def test_under_pytest_the_report_names_the_test(start, tmp_path):
    (tmp_path / "test_a.py").write_text("def test_b():\n    print(flush=True), input()\n")
    target = start(
        matrix.program("python-debian"), "-m", "pytest", "-qqs", tmp_path / "test_a.py"
    ).ready()
    assert any(line.endswith("test_a.py::test_b (call).") for line in why(target.pid)[:3])


def test_a_compiled_model_shows_its_own_line(python):
    target = python("torch", "causes/compiled_model.py").ready(idle=False)

    def sources():
        return [f["source"] for f in dump(target.pid)["threads"][0]["frames"] if "source" in f]

    wait_until(sources)
    file, line = (
        PROGRAMS / "causes/compiled_model.py",
        line_with("causes/compiled_model.py", "# the kernel"),
    )
    assert sources() == [
        {
            "language": "inductor",
            "function": "forward",
            "file": str(file),
            "line": line,
            "fused": True,
        }
    ]
    assert any(f"{file}:{line} (in a fused kernel)" in text for text in why(target.abort())[:3])
