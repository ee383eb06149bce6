"""Many processes: collecting, grouping and merging."""

import gzip
import json
import os
import random
import re
import signal
import subprocess
import uuid
import xml.etree.ElementTree as tree

import matrix
import pytest
from targets import (
    PYFRAMES,
    children_of,
    dump,
    environment,
    run,
    states_of,
    wait_until,
)

PYTHON = "python-3.12"
MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--mca", "oob_tcp_if_include", "lo"]


def grouped(*arguments, **options):
    return json.loads(run(PYFRAMES, "dump", "--json", "--group", *arguments, **options).stdout)


def ranks_of(document):
    return [group["ranks"] for group in document["groups"]]


@pytest.mark.parametrize("rank_0", [{}, {"RANK": 0}])
def test_the_gloo_rank_that_skips_a_collective_is_the_odd_one_out(rank_0, python, tmp_path):
    target = python("torch", "hang_gloo_skip.py", env=environment(TMPDIR=tmp_path, **rank_0))
    target.ready(idle=False)
    finding = (
        "ranks 0-1 wait in all_reduce at hang_gloo_skip.py:9; "
        "rank 2 is in wait_for_data at hang_gloo_skip.py:12"
    )
    wait_until(lambda: grouped("--children", target.pid)["finding"] == finding)
    wait_until(lambda: ranks_of(grouped("--children", target.pid)) == [[0, 1], [2]])
    text = run(PYFRAMES, "dump", "--children", "--group", target.pid).stdout
    assert text.splitlines()[0] == finding
    assert re.search(
        r"ranks 0-2 on .*<module>.*ranks 0-1 on .*sync_gradients.*rank 2 on", text, re.S
    )
    assert grouped(target.pid)["missing_ranks"] == [1, 2]


DEEP_RANK = """
import threading, time
def down(n): down(n - 1) if n else time.sleep(3600)
for _ in range(20):
    threading.Thread(target=down, args=[60], daemon=True).start()
print("ready", flush=True)
time.sleep(3600)
"""


@pytest.mark.parametrize(("release", "tags"), [(4, ["--tag-output"]), (5, ["--output", "tag:raw"])])
def test_collection_under_mpirun(release, tags, start):
    """Several collectors each write a report far longer than the pieces that mpirun passes on."""
    mark = f"MARK={uuid.uuid4()}"
    mpirun = MPIRUN if release == 4 else [matrix.program("openmpi-5", "mpirun"), *MPIRUN[1:3]]
    assert f"(Open MPI) {release}." in run(mpirun[0], "--version").stdout
    job = start(*mpirun, "-n", 4, "-x", mark, matrix.program(PYTHON), "-c", DEEP_RANK)
    greetings = ""
    while greetings.count("ready") < 4:
        greetings += job.read_line()
    pids = [process["pid"] for process in grouped("--env", mark)["processes"]]
    one_each = f'shift $OMPI_COMM_WORLD_RANK; exec {PYFRAMES} dump --json "$1"'
    for _ in range(5):
        collected = run(*mpirun, "-n", 4, *tags, "sh", "-c", one_each, "sh", *pids).stdout
        result = run(PYFRAMES, "merge", "--json", input=collected)
        document = json.loads(result.stdout)
        assert sorted(process["rank"] for process in document["processes"]) == [0, 1, 2, 3]
        assert not result.stderr and len(collected) > 400_000
    job.process.terminate()
    job.process.wait(60)


@pytest.mark.parametrize(
    "settings",
    [
        {"RANK": 5, "WORLD_SIZE": 8, "SLURM_PROCID": 1, "SLURM_NTASKS": 2},
        {"SLURM_PROCID": 5, "SLURM_NTASKS": 8},
        {"OMPI_COMM_WORLD_RANK": 5, "OMPI_COMM_WORLD_SIZE": 8, "SLURM_PROCID": 1},
        {"PMI_RANK": 5, "PMI_SIZE": 8, "RANK": "high"},
    ],
)
def test_the_rank_is_read_from_the_target(settings, python, start):
    target = python(PYTHON, "hang_plain.py", env=environment(**settings)).ready()
    code = (
        f"import os\nos.environ.update({ {k: str(v) for k, v in settings.items()} })\ninput('\\n')"
    )
    late = start(matrix.program("python-debian"), "-c", code).ready()
    for process in dump(target.pid), dump(late.pid), dump(target.abort()):
        assert (process["rank"], process["world_size"]) == (5, 8)


def test_a_shell_and_a_data_loader_do_not_count_as_the_rank(start):
    code = (
        "import os, signal\nif os.fork():\n print(os.getpid(), flush=True); input()\nsignal.pause()"
    )
    command = ["sh", "-c", '"$@"; true', "sh", matrix.program(PYTHON), "-c", code]
    target = start(*command, env=environment(RANK=3)).ready()
    document = grouped("--children", target.pid)
    assert len(document["processes"]) == 3
    assert [g["pids"] for g in document["groups"] if g["ranks"]] == [[int(target.greeting)]]


def test_processes_are_found_by_job_and_by_command(python):
    job = str(uuid.uuid4())
    wanted = [python(PYTHON, "hang_plain.py", job, env=environment(SLURM_JOB_ID=job)) for _ in "ab"]
    pids = sorted(target.ready().pid for target in wanted)
    python(PYTHON, "hang_plain.py").ready()
    for option in ["--job", job], ["--match", f"hang_p.* {job}"], ["--env", f"SLURM_JOB_ID={job}"]:
        document = grouped(*option, env=environment(SLURM_JOB_ID=job))
        assert [group["pids"] for group in document["groups"]] == [pids]
    result = run(PYFRAMES, "dump", "--job", job + "0", check=False)
    assert result.returncode == 1 and "no process matches" in result.stderr


def test_spinning_does_not_split_a_group_but_another_call_does(start, natives):
    code = (
        f"import ctypes, sys\nf = ctypes.CDLL('{natives}')[sys.argv[1]]\nprint(flush=True) or f()"
    )
    pids = [
        start(matrix.program(PYTHON), "-c", code, call, env=environment(RANK=rank)).ready(False).pid
        for rank, call in enumerate(["spin", "block", "spin"])
    ]
    wait_until(lambda: all("ffi_call" in json.dumps(dump(pid)) for pid in pids))
    for _ in range(20):
        assert ranks_of(grouped(*pids)) == [[0, 2], [1]]


def test_threads_are_grouped_across_processes(start):
    code = (
        "import threading, time\nfor _ in range(5):\n"
        "    threading.Thread(target=time.sleep, args=[999]).start()\ninput('\\n')"
    )
    pids = [start(matrix.program(PYTHON), "-c", code).ready().pid for _ in "ab"]
    assert [group["threads"] for group in grouped(*pids)["thread_groups"]] == [10]
    assert "10 threads of pids" in run(PYFRAMES, "dump", "--group", *pids).stdout


def test_targets_that_cannot_be_read_hold_up_none_of_the_rest(start, python, natives):
    code = f"""
import ctypes, os
if not os.fork():
    os._exit(0)
if not os.fork():
    ctypes.CDLL("{natives}").sleep_uninterruptibly()
input("\\n")
"""
    target = start(matrix.program(PYTHON), "-c", code).ready()
    zombie, sleeper = children_of(target.pid)
    wait_until(lambda: (states_of(zombie), states_of(sleeper)) == ("Z", "D"))
    document = grouped("--children", target.pid)
    assert [error["pid"] for error in document["errors"]] == [zombie]
    assert {target.pid, sleeper} < {process["pid"] for process in document["processes"]}


def test_a_target_past_its_time_limit_is_named_and_progress_is_shown(python, tmp_path):
    target = python(PYTHON, "hang_plain.py").ready()
    slow = tmp_path / "slow.gz"
    head = b"\x7fELF".ljust(16, b"\0") + b"\4\0".ljust(48, b"\0")
    slow.write_bytes(gzip.compress(head) + gzip.compress(bytes(1 << 26)) * 400)
    ours, theirs = os.openpty()
    command = [PYFRAMES, "dump", "--json", "--timeout", 2, slow, target.pid]
    result = run(*command, stderr=theirs, check=False)
    shown = os.read(ours, 65536)
    os.close(ours)
    os.close(theirs)
    document = json.loads(result.stdout)
    assert result.returncode == 1 and [p["pid"] for p in document["processes"]] == [target.pid]
    assert "no answer in 2 seconds" in document["errors"][0]["message"]
    assert b"read 1 of 2" in shown


def report(host, ranks, odd=(5,), name="load"):
    def process(rank):
        inner = {"kind": "python", "function": name if rank in odd else "step", "file": "/w/t.py"}
        frames = [
            {"kind": "native", "function": "poll", "module": "/lib/libc.so.6", "pc": hex(rank)},
            {**inner, "line": 9, "locals": {"schema": '{"schema": 1, }\\'}},
            {"kind": "python", "function": "<module>", "file": "/w/t.py", "line": 30},
        ]
        threads = [{"tid": 100 + rank, "frames": frames}]
        return {"pid": 100 + rank, "host": host, "rank": rank, "world_size": 8, "threads": threads}

    return {"schema": 1, "processes": [process(rank) for rank in ranks]}


REPORTS = [report("n1", [0, 1, 2]), report("n2", [3, 4, 5], name="données")]
LINES = [json.dumps(one) for one in REPORTS]
PRETTY = [json.dumps(one, indent=2, ensure_ascii=False) for one in REPORTS]
NOISE = ["", "srun: Job step aborted", "{'loss': 0.5}", '{"level": "info"}', "step {1", 'a "b']


def in_pieces(label, size):
    pieces = [[line[at : at + size] for at in range(0, len(line), size)] for line in LINES]
    longest = max(map(len, pieces))
    return [
        label % task + parts[i]
        for i in range(longest)
        for task, parts in enumerate(pieces)
        if i < len(parts)
    ]


FORMS = {
    "plain": "\n".join(LINES),
    "run together": "".join(LINES),
    "crlf": "\r\n\r\n".join(LINES) + "\r\n",
    "byte order mark": "\ufeff" + "\n".join(LINES),
    "labels": "\n".join(f"{task * 10:2}: {line}" for task, line in enumerate(LINES)),
    "pieces": "\n".join(in_pieces("%d: ", 37)),
    "mpirun pieces": "".join(in_pieces("[1,%d]<stdout>:", 41)),
    "mpirun pieces with a space": "".join(in_pieces("[prterun-n1-77@1,%d]<stdout>: ", 41)),
    "time stamps": "\n".join(f"2026-01-02 10:00:00 INFO {line}" for line in LINES),
    "logs": "\n".join([*NOISE, LINES[0], *NOISE, LINES[1], *NOISE]),
    "pretty": "\n".join([*NOISE, PRETTY[0], *NOISE, PRETTY[1]]).replace("\n", "\r\n"),
    "pretty with a log inside": "\n".join(PRETTY).replace("[\n", "[\nsrun: a warning\n", 2),
    "pretty with labels": "\n".join(
        f"{task}: {line}"
        for pair in zip(*(text.splitlines() for text in PRETTY), strict=True)
        for task, line in enumerate(pair)
    ),
    "sorted keys": "\n".join(json.dumps(one, sort_keys=True, indent=0) for one in REPORTS),
    "array": json.dumps(REPORTS, indent=1),
}


@pytest.mark.parametrize("form", FORMS)
def test_merge_takes_output_as_it_arrives(form):
    result = run(PYFRAMES, "merge", "--json", input=FORMS[form])
    document = json.loads(result.stdout)
    processes = sorted(document["processes"], key=lambda process: process["rank"])
    assert processes == REPORTS[0]["processes"] + REPORTS[1]["processes"]
    assert ranks_of(document) == [[0, 1, 2, 3, 4], [5]] and document["missing_ranks"] == [6, 7]
    assert document["groups"][0]["hosts"] == ["n1", "n2"] and not result.stderr


def test_merge_reads_files_however_they_were_saved_and_its_own_output(tmp_path):
    (tmp_path / "a").write_bytes(gzip.compress(LINES[0].encode()))
    (tmp_path / "b").write_text(PRETTY[1], encoding="utf-16")
    text = run(PYFRAMES, "merge", tmp_path / "a", tmp_path / "b").stdout
    assert text.splitlines()[:2] == [
        "ranks 0-4 are in step at t.py:9; rank 5 is in données at t.py:9",
        "Missing: ranks 6-7 of 8",
    ]
    merged = run(PYFRAMES, "merge", "--json", tmp_path / "a", "-", input=LINES[1]).stdout
    assert run(PYFRAMES, "merge", input=merged).stdout == text
    assert run(PYFRAMES, "merge", tmp_path / "a", tmp_path / "c", check=False).returncode == 1
    assert run(PYFRAMES, "merge", input="no report", check=False).returncode == 1


@pytest.mark.parametrize("forms", [LINES, PRETTY])
def test_a_report_that_is_cut_off_is_named_and_the_rest_are_used(forms):
    chance = random.Random(1)
    for cut in [len(forms[0]) - 1, *chance.sample(range(20, len(forms[0])), 40)]:
        parts = [forms[0][:cut], forms[1]]
        first = chance.randrange(2)
        result = run(PYFRAMES, "merge", "--json", input=f"{parts[first]}\n{parts[1 - first]}\n")
        assert json.loads(result.stdout)["missing_ranks"] == [0, 1, 2, 6, 7], cut
        assert re.search(r"stdin:\d+ is cut off", result.stderr)


def test_a_report_that_has_lost_its_start_is_named():
    tail = LINES[1][LINES[1].rindex('"threads"') :]
    result = run(PYFRAMES, "merge", input=f"0: {LINES[0]}\n1: {tail}\n")
    assert "(task 1) has lost its start" in result.stderr


def test_a_frame_of_a_kind_that_merge_does_not_know_is_kept():
    later = json.dumps(report("n1", [4, 5, 6])).replace(
        '"python", "function": "load"', '"julia", "function": "load"'
    )
    later = later.replace('"python", "function": "step"', '"julia", "function": "step"')
    # With nothing but its line to tell it from the others.
    later = later.replace(
        '"load", "file": "/w/t.py", "line": 9', '"step", "file": "/w/t.py", "line": 7'
    )
    text = run(PYFRAMES, "merge", input=later).stdout
    assert text.startswith("ranks 4,6 are in step at t.py:9; rank 5 is in step at t.py:7\n")
    assert "julia  step at /w/t.py:7" in text


def test_the_targets_text_stays_text_in_a_graph_and_in_folded_stacks():
    name = 'a"];x -> y [label="\\N <b>&amp; 7\n\x1b'
    reports = json.dumps(report("n1", [4, 5, 6], name=name))
    dot = run(PYFRAMES, "merge", "--format", "dot", input=reports).stdout
    drawn = tree.fromstring(run("dot", "-Tsvg", input=dot).stdout)
    texts = [element.text for element in drawn.iter("{http://www.w3.org/2000/svg}text")]
    shown = name.replace("\n", "\\x0a").replace("\x1b", "\\x1b") + " at t.py:9"
    assert {shown, "ranks 4-6", "ranks 4,6", "rank 5"} <= set(texts) and "x" not in texts
    assert run(PYFRAMES, "merge", "--format=folded", input=reports).stdout.splitlines() == [
        "<module> at t.py:30;step at t.py:9;poll in libc.so.6 2",
        "<module> at t.py:30;" + shown.replace(";", "\\x3b") + ";poll in libc.so.6 1",
    ]


def test_a_stopped_tree_stays_stopped(python):
    target = python(PYTHON, "hang_plain.py").ready()
    target.process.send_signal(signal.SIGSTOP)
    wait_until(lambda: states_of(target.pid) == "T")
    run(PYFRAMES, "dump", "--children", "--format", "folded", target.pid, stderr=subprocess.STDOUT)
    wait_until(lambda: states_of(target.pid) == "T")
