"""Waits that lead from one process to another: chains, deadlocks, and what only looks like one."""

import json
import os
import random
import re
import signal

import matrix
import pytest
from targets import PROGRAMS, PYFRAMES, line_with, run, states_of, wait_until

PYTHON = "python-3.12"


def why(*arguments):
    return run(PYFRAMES, "why", *arguments).stdout


def at(mark):
    return f"processes.py:{line_with('processes.py', mark)}"


@pytest.fixture
def case(python):
    targets = []

    def case(name):
        targets.append(python(PYTHON, "processes.py", name).ready(idle=False))
        return [int(word) for word in targets[-1].greeting.split()]

    yield case
    # A pool would replace the workers that are killed first.
    for target in targets:
        target.process.send_signal(signal.SIGSTOP)


def await_first_line(pid, pattern):
    def has_it():
        print(line := why(pid).splitlines()[0])
        return re.search(pattern, line)

    wait_until(has_it)


@pytest.mark.parametrize(
    "name",
    [
        "full_pipe",
        "full_pipe_with_idle_thread",
        "full_pipe_under_a_future",
        "undrained_queue",
        "file_locks",
        "both_receive",
    ],
)
def test_a_cycle_through_two_processes_is_a_deadlock(name, case):
    pids = case(name)
    await_first_line(pids[0], "^Deadlock: ")
    for options in [pids[1]], ["--group", "--children", pids[0]]:
        (deadlock,) = json.loads(why("--json", *options))["deadlocks"]
        assert {thread["pid"] for thread in deadlock["threads"]} == set(pids)


def test_it_is_one_on_a_loaded_machine_where_our_own_stop_keeps_threads_awake(case, start):
    pids = case("full_pipe_under_a_future")
    await_first_line(pids[0], "^Deadlock: ")
    processor = {min(os.sched_getaffinity(0))}
    os.sched_setaffinity(start("sh", "-c", "while :; do :; done").pid, processor)
    for tid in (int(name) for pid in pids for name in os.listdir(f"/proc/{pid}/task")):
        os.sched_setaffinity(tid, processor)
        os.sched_setscheduler(tid, os.SCHED_BATCH, os.sched_param(0))
    for _ in range(10):
        assert (text := why(pids[1])).startswith("Deadlock"), text


def test_saved_reports_make_a_deadlock_only_if_they_share_an_instant(case):
    pids = case("full_pipe")
    await_first_line(
        pids[0], f"^Deadlock: process {pids[0]} in full_pipe at {at('for the writer')}"
    )
    for command in ["dump", "--json", "--children", pids[0]], ["why", "--json", pids[0]]:
        together = run(PYFRAMES, *command).stdout
        assert "\nDeadlock: " in run(PYFRAMES, "merge", input=together).stdout
    apart = "".join(run(PYFRAMES, "dump", "--json", pid).stdout for pid in pids)
    text = run(PYFRAMES, "merge", input=apart).stdout
    assert "Deadlock" not in text and "read at different instants" in text


def test_a_thread_that_may_yet_read_the_pipe_is_a_way_out(case):
    parent, _ = case("full_pipe_with_reader_to_come")
    await_first_line(parent, rf"That is a cycle, unless .* \(reader\) of process {parent} may")
    assert "deadlock" not in why("--json", parent).lower()


def test_a_chain_is_followed_to_its_end(case):
    first, middle, root = case("chain")
    await_first_line(
        first,
        f"^Process {first} .*; process {middle} in .*convert at {at('the middle')} waits .*; "
        f"process {root} is in .*download at {at('the root')}",
    )
    document = json.loads(why("--json", first))
    assert [process["pid"] for process in document["processes"]] == [first]
    assert [process["pid"] for process in document["followed"]] == [middle, root]
    assert "followed" not in json.loads(run(PYFRAMES, "dump", "--json", first).stdout)


def test_a_pool_is_followed_to_the_worker_that_is_busy(case):
    (parent,) = case("pool")
    await_first_line(parent, rf"; process \d+ is in fetch at {at('the slow item')}\.$")


def test_a_report_of_run_begins_with_the_deadlock(start):
    """The signal goes to a shell, as it would wake a member of the cycle."""
    program = "sh", "-c", '"$@"; true', "sh", matrix.program(PYTHON), PROGRAMS / "processes.py"
    target = start(PYFRAMES, "run", "--dump-on", "USR1", "--", *program, "full_pipe")
    parent, child = target.read_line().split()
    await_first_line(parent, "^Deadlock: ")
    target.process.send_signal(signal.SIGUSR1)
    wait_until(lambda: f"Process {child}" in target.stderr())
    assert re.match("(pyframes: .*\n)+Deadlock: ", target.stderr())


def test_a_deadlock_inside_a_child_comes_first(case):
    parent, child = case("child_in_deadlock")
    await_first_line(parent, f"^pid {child}: Deadlock: .*`guard`")


def test_following_has_a_limit(start):
    code = (
        "import os, signal\nfor _ in range(70): os.fork() or signal.pause()\n"
        "print(flush=True); os.wait()"
    )
    target = start(matrix.program(PYTHON), "-S", "-c", code).ready()
    result = run(PYFRAMES, "why", "--json", "--python-only", target.pid)
    assert len(json.loads(result.stdout)["followed"]) == 64
    assert "more processes than are followed" in result.stderr


@pytest.mark.parametrize("name", ["busy_pipes", "busy_sockets", "busy_file_locks"])
def test_processes_that_take_turns_are_in_no_deadlock(name, case):
    pids = case(name)
    for _ in range(4):
        assert not re.search("Deadlock|is a cycle", why(pids[0]))
    saved = [run(PYFRAMES, "dump", "--json", *pids).stdout for _ in range(12)]
    assert all(states_of(pid) != "Z" for pid in pids)
    assert not any("Deadlock" in run(PYFRAMES, "merge", input=one).stdout for one in saved)


def random_processes(chance, host):
    """Each has one thread, which runs or waits for any or all of some others."""
    pids = range(2, chance.randrange(4, 9))
    for pid in pids:
        thread = {"tid": pid, "frames": []}
        others = [other for other in pids if other != pid]
        if chance.random() < 0.85:
            thread["waits_for"] = {
                "kind": "pipe",
                "summary": "a pipe",
                "peers": [{"pid": p} for p in chance.sample(others, min(len(others), 2))][
                    : chance.randrange(1, 3)
                ],
                "needs_all": chance.random() < 0.5,
                "peers_are_complete": chance.random() < 0.95,
                "timeout": chance.random() < 0.05,
            }
        stillness = {"since": 7, "asleep": [pid] * (chance.random() < 0.95)}
        yield {"pid": pid, "host": host, "threads": [thread], "stillness": stillness}


def never_run(processes):
    """By letting them run, one at a time."""
    left = {process["pid"]: process for process in processes}

    def can_run(process):
        wait = process["threads"][0].get("waits_for")
        if not wait or wait["timeout"] or not wait["peers_are_complete"]:
            return True
        ended = [peer["pid"] not in left for peer in wait["peers"]]
        return not process["stillness"]["asleep"] or (all if wait["needs_all"] else any)(ended)

    while pid := next((pid for pid, process in left.items() if can_run(process)), None):
        del left[pid]
    return set(left)


def test_deadlocks_agree_with_a_simulation_on_random_graphs():
    chance = random.Random(1)
    hosts = {f"n{n}": list(random_processes(chance, f"n{n}")) for n in range(1000)}
    report = {"schema": 1, "processes": [one for host in hosts.values() for one in host]}
    document = json.loads(run(PYFRAMES, "merge", "--json", input=json.dumps(report)).stdout)
    found = {}
    for deadlock in document["deadlocks"]:
        for thread in deadlock["threads"]:
            found.setdefault(thread["host"], set()).add(thread["pid"])
    stuck = {host: pids for host, processes in hosts.items() if (pids := never_run(processes))}
    assert 200 < len(stuck) < 800 and found.keys() == stuck.keys()
    assert all(found[host] <= stuck[host] for host in stuck)
