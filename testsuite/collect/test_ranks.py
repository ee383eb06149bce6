"""What tells a job's ranks apart, on real gloo ranks. PYFRAMES_TORCH may name another Python."""

import contextlib
import json
import os
import re
import shutil
import signal

import afterwards
import matrix
import pytest
from targets import (
    PROGRAMS,
    PYFRAMES,
    Target,
    children_of,
    descendants_of,
    dump,
    line_with,
    run,
    states_of,
    wait_until,
)


def at(mark):
    return f"odd_rank.py:{line_with('odd_rank.py', mark)}"


@pytest.fixture(scope="module")
def factory(tmp_path_factory):
    """Importing torch takes longer than the rest, so one process forks every job."""
    python = os.environ.get("PYFRAMES_TORCH") or matrix.program("torch")
    target = Target(tmp_path_factory.mktemp("ranks"), python, PROGRAMS / "odd_rank.py")
    yield target
    target.close()


@pytest.fixture
def job(factory):
    def job(mode):
        factory.process.stdin.write(f"{mode}\n".encode())
        # Up to 2.10, gloo prints as it connects.
        while not (line := factory.read_line()).strip().isdigit():
            assert line
        return int(line)

    yield job
    if matrix.AFTERWARDS:
        afterwards.check_leftovers(factory)
    for pid in descendants_of(factory.pid):
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)


def why(*arguments):
    return run(PYFRAMES, "why", *arguments).stdout.splitlines()


def await_headline(launcher, pattern):
    """The ranks cannot say that they have blocked. The last headline is shown on a failure."""

    def has_it():
        print(headline := why(launcher)[0])
        return re.fullmatch(pattern, headline)

    wait_until(has_it)
    return why(launcher)


def test_another_process_group_at_the_same_line(job):
    launcher = job("group")
    headline = await_headline(
        launcher,
        f"ranks 0-1 wait in all_reduce at {at('the helper')}, on the default group; "
        f"rank 2 waits in all_reduce at {at('the helper')}, on group 1",
    )[0]
    lines = [headline, "Ranks 0-2 wait for one another, in calls that do not match."]
    ranks = children_of(launcher)
    wait_until(lambda: why(ranks[0])[:2] == why("--group", "--children", launcher)[:2] == lines)
    # Reports that were made apart do not show that the calls overlap in time.
    saved = "".join(run(PYFRAMES, "dump", "--json", rank).stdout for rank in ranks)
    merged = run(PYFRAMES, "merge", input=saved).stdout.splitlines()
    assert merged[0] == headline and "were seen in different calls" in merged[1]
    wait = json.loads(saved.splitlines()[2])["processes"][0]["threads"][0]["waits_for"]
    assert {key: wait[key] for key in ("kind", "name", "group", "ranks", "shape", "dtype")} == {
        "kind": "collective",
        "name": "all_reduce",
        "group": "1",
        "ranks": "0-2",
        "shape": "(4,)",
        "dtype": "float32",
    }

    os.kill(ranks[1], signal.SIGSTOP)
    wait_until(lambda: set(states_of(ranks[1])) == {"T"})
    assert f"rank 1 is stopped by a signal in all_reduce at {at('the helper')}" in why(launcher)[0]
    assert any(line.startswith("The process is stopped") for line in why(ranks[1]))


def test_the_frame_where_the_stacks_part(job):
    await_headline(
        job("caller"),
        f"ranks 0-1 wait .*, called from train at {at('the usual way')}; "
        f"rank 2 waits .*, called from train at {at('the odd way')} through log_metrics",
    )


def test_another_shape_and_dtype(job):
    await_headline(
        job("tensor"),
        rf"ranks 0-1 wait in recv at {at('the ring')}, with shape \(4,\) and dtype float32; "
        rf"rank 2 waits in recv at {at('the ring')}, with shape \(2, 3\) and dtype int64",
    )


def test_a_collective_that_only_native_frames_show(job):
    await_headline(
        job("async"),
        f"ranks 0-1 wait for the other ranks in train at {at('the handle')}; "
        f"rank 2 is in train at {at('the absence')}",
    )


def test_a_rank_is_followed_into_the_worker_whose_batch_it_needs(job):
    launcher = job("loader")
    lines = await_headline(
        launcher,
        f"ranks 0-1 wait in all_reduce at {at('the helper')}; "
        f"rank 2 waits for a DataLoader worker in train at {at('the loader')}, "
        rf"and that worker, process \d+, is in Images.__getitem__ at {at('the second worker')}",
    )
    idle, stuck = children_of(children_of(launcher)[2])
    assert f"process {stuck}," in lines[0] and "DataLoader worker 1" in lines[1]
    # The idle worker's stack has its parent's lines too, from before the fork.
    assert not any("odd_rank.py" in line for line in why(idle) if f"hread {idle} " in line)
    headline = run(PYFRAMES, "dump", "--group", idle).stdout.splitlines()[0]
    assert re.match(rf"pid {idle} is in \S+ at \w+\.py", headline) and "odd_rank" not in headline


def lines_from_cores(launcher, ranks, factory, folder):
    """All are stopped first, so that none sees another die."""
    for pid in launcher, *children_of(launcher):
        os.kill(pid, signal.SIGSTOP)
        wait_until(lambda pid=pid: set(states_of(pid)) == {"T"})
    for rank in ranks:
        os.kill(rank, signal.SIGABRT)
        os.kill(rank, signal.SIGCONT)
        wait_until(lambda rank=rank: states_of(rank) == "Z")
        shutil.move(next(factory.folder.glob("core*")), folder / f"core.{rank}")
    saved = run(PYFRAMES, "dump", "--json", *folder.glob("core.*")).stdout
    shutil.rmtree(folder)
    return run(PYFRAMES, "merge", input=saved).stdout.splitlines()


def test_the_error_behind_a_hang_is_the_headline(job, factory, tmp_path):
    launcher = job("error")
    headline = await_headline(
        launcher,
        r"rank 2: Thread \d+ \(MainThread\) raised ValueError: shard 2 has no labels, "
        rf"in load at \S+{at('the error')}. Its clean-up is held up in train at "
        rf"\S+{at('the clean-up')}, and waits for the other ranks, in barrier, .*",
    )[0]
    assert lines_from_cores(launcher, children_of(launcher)[2:], factory, tmp_path)[0] == headline


def assert_history_is_pytorchs(rank, folder):
    def calls(entries, *keys):
        return [
            (*keys[0](entry), [keys[1](frame) for frame in entry["frames"]]) for entry in entries
        ]

    def is_equal():
        saved = folder / f"history.{rank}"
        theirs = calls(
            json.loads(saved.read_text())[-64:] if saved.exists() else [],
            lambda e: (e["profiling_name"], e["collective_seq_id"], e["retired"]),
            lambda f: (f["filename"], f["line"]),
        )
        ours = calls(
            dump(rank)["collectives"],
            lambda e: (f"{e['backend']}:{e['call']}", e["sequence"], e["state"] == "completed"),
            lambda f: (f["file"], f["line"]),
        )
        print(theirs[-1:], ours[-1:])
        return ours == theirs

    wait_until(is_equal)


def test_ranks_at_one_line_are_told_apart_by_their_history(job, factory, tmp_path):
    launcher = job("skip")
    wanted = (
        f"The ranks part at call 7 of the default group: rank 2 made all_reduce from run_steps at "
        f"{at('the sum')}; ranks 0-1 made broadcast from run_steps at {at('the broadcast')}."
    )
    wait_until(lambda: print(lines := why(launcher)[:2]) or wanted in lines)
    for rank in children_of(launcher):
        assert_history_is_pytorchs(rank, factory.folder)
    lines = lines_from_cores(launcher, children_of(launcher)[1:], factory, tmp_path)
    assert (
        "The ranks part at call 7 of the default group: rank 1 made broadcast from run_steps at "
        f"{at('the broadcast')}; rank 2 made all_reduce from run_steps at {at('the sum')}."
    ) in lines[:3], lines


def test_a_rank_that_is_only_late_has_made_no_other_call(job, factory):
    launcher = job("late")
    wanted = "Behind: rank 2 has yet to make call 182 of the default group, which is all_reduce"
    wait_until(lambda: any(line.startswith(wanted) for line in why(launcher)))
    assert why(launcher)[0].startswith("ranks 0-1 wait in all_reduce")
    assert_history_is_pytorchs(children_of(launcher)[0], factory.folder)


def test_an_uneven_exchange_is_no_mismatch_and_a_groups_rank_names_a_peer(job):
    launcher = job("uneven")
    await_headline(
        launcher,
        f"ranks 0-1 wait in all_to_all_single at {at('the exchange')}, [^;]*; rank 2 waits .*",
    )
    assert dump(children_of(launcher)[2])["threads"][0]["waits_for"]["ranks"] == "1"


def test_a_data_loaders_dead_worker_is_the_headline(job):
    lines = await_headline(job("lost"), r"rank 2: .*SIGKILL.*")
    assert at("# the lost batch") in lines[0]
