"""`why --for`: stuck, or only slow? PYFRAMES_TEST_ROUNDS repeats the look at healthy programs."""

import json
import os
import re
import shutil
import signal
from pathlib import Path

import matrix
import pytest
from supervise.test_undisturbed import UNDISTURBED
from targets import (
    PROGRAMS,
    PYFRAMES,
    children_of,
    environment,
    line_with,
    run,
    states_of,
    wait_until,
)

ROUNDS = int(os.environ.get("PYFRAMES_TEST_ROUNDS", 1))
SOURCE = (PROGRAMS / "paces.py").read_text()
HEALTHY = re.findall(r'^    "(\w+)":', SOURCE.split("HEALTHY = ")[1], re.M)
SPINS = {
    "gpu": "cudaDeviceSynchronize",
    "spin": "spin",
    "spin_and_yield": "spin_and_yield",
    "poll_and_sleep": "poll_and_sleep",
    "spin_lock": "pthread_spin_lock",
}


@pytest.fixture
def paces(python, compiled, tmp_path):
    runtime = shutil.copy(
        compiled("paces_runtime.c", "-shared", "-fPIC"), tmp_path / "libcudart.so"
    )

    def paces(*kinds, name="python-3.12", level="-O2"):
        library = compiled("paces.c", "-shared", "-fPIC", "-fopenmp", level)
        return python(name, "paces.py", library, *kinds, env=environment(RUNTIME=runtime)).ready(
            idle=False
        )

    return paces


def why(pid, *options, seconds=0.1, before=()):
    return run(*before, PYFRAMES, "why", "--for", seconds, *options, pid).stdout


def watch(pid, **options):
    return json.loads(why(pid, "--json", **options))["processes"][0]


def progress_of(process):
    return {thread.get("name"): thread.get("progress") for thread in process["threads"]}


def summary_of(process):
    return "\n".join(process["progress"]["summary"])


def settle(target, **wanted):
    """Wait until each of those threads has got to a function with that in its name."""

    def has_settled():
        report = json.loads(run(PYFRAMES, "dump", "--json", "--full", target.pid).stdout)
        frames = {t.get("name"): str(t["frames"]) for t in report["processes"][0]["threads"]}
        return all(
            re.search(f"'function': '[^']*{function}", frames.get(name, ""))
            for name, function in wanted.items()
        )

    wait_until(has_settled)
    return target


@pytest.mark.parametrize("kind", HEALTHY)
def test_a_healthy_program_is_never_stuck(paces, kind):
    pid = paces(kind).pid
    for _ in range(ROUNDS):
        process = watch(pid, seconds=0.2)
        # A few looks can all fall in the longer of its two sleeps.
        states = ["moving", "polling"] if kind == "lopsided" else ["moving"]
        assert progress_of(process)[kind] in states, summary_of(process)
        assert "stuck" not in summary_of(process).lower()
        assert "deadlocks" not in process and "causes" not in process
        assert process["progress"]["state"] != "stuck"


def test_a_loop_that_changes_only_vector_registers_moves(paces):
    pid = paces("converge", level="-O2").pid
    assert progress_of(watch(pid, seconds=1))["converge"] == "moving"


@pytest.mark.parametrize("name, level", [("python-3.8", "-O0"), ("python-3.14", "-O2")])
def test_one_native_wait_is_stuck_beside_threads_that_move(paces, name, level):
    still = {"sleep": "sleep|select", "event": "sem_|futex", "lock_twice": "sem_|futex"}
    target = paces("sleep_loop", *SPINS, *still, name=name, level=level)
    settle(target, **SPINS, **{kind: f"({call})" for kind, call in still.items()})
    process = watch(target.pid, seconds=0.5)
    assert progress_of(process) == dict.fromkeys([*SPINS, *still], "stuck") | {
        "sleep_loop": "moving"
    }
    for kind, function in SPINS.items():
        assert re.search(rf"Stuck .*\({kind}\), spinning in {function},", summary_of(process))
    # An idle thread is as it should be while others work, but one at a lock is not.
    assert re.search(r"Waiting .*\(event\)", summary_of(process))
    assert re.search(r"Stuck .*\(lock_twice\)", summary_of(process))
    assert process["progress"]["state"] == "moving"


def test_a_thread_behind_a_stuck_one_is_stuck_though_it_wakes_to_ask_for_the_gil(paces):
    target = settle(paces("spin_with_gil", "sleep_loop"), spin_with_gil="spin", sleep_loop="gil")
    process = watch(target.pid)
    assert progress_of(process) == {"spin_with_gil": "stuck", "sleep_loop": "stuck"}
    assert process["progress"]["state"] == "stuck"


@pytest.mark.parametrize("kind, function", [("sleep", "sleep"), ("idle_child", "wait4")])
def test_the_first_line_says_stuck_when_nothing_moves(paces, kind, function):
    pid = settle(paces(kind), **{kind: function}).pid
    wait_until(lambda: all(states_of(one) == "S" for one in [pid, *children_of(pid)]))
    assert f"Stuck for 0.1 s: thread {pid} ({kind}), in <lambda> at" in why(pid)


def test_a_stopped_process_is_stuck_and_stays_stopped(paces):
    pid = paces("idle_loop").pid
    os.kill(pid, signal.SIGSTOP)
    wait_until(lambda: states_of(pid) == "T")
    assert progress_of(watch(pid)) == {"idle_loop": "stuck"}
    wait_until(lambda: states_of(pid) == "T")


def test_without_breakpoints_a_spin_is_not_told_from_a_loop_of_them(paces, compiled):
    kinds = {"spin": None, "sleep": "stuck", "sleep_loop": "moving", "nap_loop": "moving"}
    target = settle(paces(*kinds), spin="spin", sleep="sleep")
    process = watch(target.pid, before=[compiled("without_call.c"), "perf_event_open"], seconds=0.3)
    assert progress_of(process) == kinds
    assert re.search(r"No progress seen .*\(spin\).*perf_event_open", summary_of(process))
    process = watch(paces("spin_loop").pid, before=[compiled("without_call.c"), "perf_event_open"])
    assert progress_of(process)["spin_loop"] != "stuck"


def test_under_run_a_thread_that_cannot_be_held_gets_no_verdict(start, compiled):
    kinds = {"sleep_loop": "moving", "count": None, "sleep": "stuck"}
    program = [PROGRAMS / "paces.py", compiled("paces.c", "-shared", "-fPIC"), *kinds]
    target = start(PYFRAMES, "run", matrix.program("python-3.12"), *program).ready(idle=False)
    wait_until(lambda: progress_of(watch(target.pid)) == kinds)


def test_the_line_that_takes_the_time_comes_first(paces):
    first, *_ = watch(paces("lopsided").pid, seconds=0.5)["progress"]["places"]
    assert (first["function"], first["line"]) == ("lopsided", line_with("paces.py", "# mostly"))


def test_a_process_that_ends_meanwhile_gets_no_verdict(start):
    target = start(matrix.program("python-3.12"), "-c", "print(flush=True); input()").ready()

    def sleeps():
        status = Path(f"/proc/{target.pid}/status").read_text()
        return int(re.search(r"\nvoluntary.*\t(\d+)", status)[1])

    before = sleeps()
    watcher = start(PYFRAMES, "why", "--json", "--for", "10", target.pid)
    wait_until(lambda: sleeps() >= before + 6)  # two for each look
    target.process.kill()
    (process,) = json.loads(watcher.read_line())["processes"]
    assert "progress" not in process and "the samples ended after" in str(process["warnings"])


def test_a_thread_that_stops_late_is_let_go_at_once(start, compiled):
    """The parent of a vfork() cannot stop until its child has gone."""
    target = start(compiled("slow_vfork.c")).ready(idle=False)
    watcher = start(PYFRAMES, "why", "--for", "20", target.pid)
    status = Path(f"/proc/{target.pid}/status")
    tracers = set()
    # The first reader only finds the processes to watch.
    wait_until(
        lambda: (
            tracers.add(re.search(r"TracerPid:.*", status.read_text())[0])
            or len(tracers - {"TracerPid:\t0"}) > 1
        )
    )
    target.process.stdin.write(b"\n")
    assert target.read_line() == "back\n" and watcher.process.poll() is None


def test_the_looks_disturb_no_blocked_call(python):
    target = python("python-3.12", "blocked_calls.py").ready()
    found = progress_of(watch(target.pid))
    assert found == dict.fromkeys([*UNDISTURBED, "MainThread"], "stuck")
    target.process.stdin.write(b"\n")
    assert json.loads(target.read_line()) == UNDISTURBED


def test_a_core_is_refused(core_of):
    core = core_of("python-3.12", "crash_plain.py")
    result = run(PYFRAMES, "why", "--for", "1", core, check=False)
    assert result.returncode == 2 and "--for needs a process" in result.stderr


def test_the_straggler_is_named_and_a_rank_that_polls_for_one_batch_is_stuck(python):
    target = python("torch", "straggles.py").ready(idle=False)
    saved = why(target.pid, "--children", "--json", seconds=1.5)
    states, straggler, *_ = run(PYFRAMES, "merge", input=saved).stdout.splitlines()
    assert json.loads(saved)["progress"] == [states, straggler]
    assert states == "Over 1.5 s, ranks 0-2 are moving."
    place = f"augment at straggles.py:{line_with('straggles.py', '# slow')}"
    assert straggler.startswith(f"Straggler: rank 2 spends its time in {place} (")

    target.process.stdin.write(b"\n")
    assert target.read_line() == "hung\n"
    wait_until(lambda: why(target.pid, "--children").startswith("Stuck for 0.1 s: ranks 0-2 made"))
    text = why(target.pid, "--children", seconds=0.5)
    assert text.startswith("Stuck for 0.5 s: ranks 0-2") and "Straggler" not in text


def test_children_that_wait_for_a_processor_are_at_work_unless_we_woke_them(python):
    workers = python("python-3.12", "crowded.py", "work").ready(idle=False)
    sleepers = python("python-3.12", "crowded.py", "sleep").ready(idle=False)

    def state_of(target):
        report = json.loads(why(target.pid, "--children", "--json", seconds=0.3))
        return report["processes"][0]["progress"]["state"]

    assert state_of(workers) == "waiting"
    assert [state_of(sleepers) for _ in range(5)].count("stuck") >= 4


@pytest.mark.parametrize(
    "looks, waits, stragglers",
    [
        (50, [48, 49, 3, 47], [2]),
        (50, [48, 2, 3, 47, 50, 50], [1, 2]),
        (50, [30, 22, 35, 27], []),  # all alike
        (50, [20, 20, 0, 20], []),  # the others mostly work
        (10, [7, 2, 7], []),  # too few looks to tell
    ],
)
def test_a_straggler_needs_more_than_chance(looks, waits, stragglers):
    shared = {"state": "moving", "seconds": 1, "looks": looks}
    processes = [
        {"pid": 9, "host": f"n{rank}", "rank": rank, "threads": []}
        | {"progress": shared | {"looks_in_collective": count}}
        for rank, count in enumerate(waits)
    ]
    text = run(PYFRAMES, "merge", input=json.dumps({"schema": 1, "processes": processes})).stdout
    assert list(map(int, re.findall(r"Straggler: rank (\d+)", text))) == stragglers
