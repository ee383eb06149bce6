"""The findings of a job's processes, and whose code a place is in."""

import json
import re

import matrix
import pytest
from targets import PYFRAMES, environment, run, wait_until

PYTHON = "python-3.12"


def lines_of(*arguments, **options):
    return run(PYFRAMES, *arguments, **options).stdout.splitlines()


CHAIN = """
import threading, time
outer, inner, has_inner = threading.Lock(), threading.Lock(), threading.Event()
def save():
    with inner:
        has_inner.set(); time.sleep(3600)
def log():
    with outer:
        has_inner.wait(); inner.acquire()
for work in save, log:
    threading.Thread(target=work, name=work.__name__).start()
while not outer.locked():
    pass
print(flush=True)
outer.acquire()
"""


def test_a_chain_of_locks_is_followed_to_its_end_and_kept_in_a_group(start):
    pids = [
        start(matrix.program(PYTHON), "-c", CHAIN, env=environment(RANK=rank)).ready().pid
        for rank in range(3)
    ]
    chain = (
        r"`outer`, held by thread \d+ \(log\); the chain ends at thread \d+ \(save\) in save at "
    )
    for pid in pids:
        wait_until(lambda pid=pid: re.search(chain, lines_of("why", pid)[0]))
    saved = run(PYFRAMES, "dump", "--json", *pids).stdout
    for lines in lines_of("why", "--group", *pids), lines_of("merge", input=saved):
        assert re.fullmatch(rf"rank 0: .*{chain}<string>:6\. Likewise ranks 1-2\.", lines[1])
        assert re.fullmatch(r"rank 0: .*\(log\).*`inner`.* Likewise ranks 1-2\.", lines[2])


@pytest.mark.parametrize("way", ["module", "entry script", "own script"])
def test_an_installed_program_is_the_users_when_nothing_else_is(way, start, tmp_path):
    packages = tmp_path / "env/lib/python3.12/site-packages"
    files = {
        packages / "click/__init__.py": "def invoke(command):\n    command()",
        packages / "retry.py": "import threading\ndef pause():\n    threading.Event().wait()",
        packages / "trainer/__init__.py": "import click, retry\ndef fit():\n"
        "    print(flush=True); retry.pause()\ndef main():\n    click.invoke(fit)",
        packages / "trainer/__main__.py": "import trainer\ntrainer.main()",
        tmp_path / "env/bin/trainer": "import trainer\ntrainer.main()",
        tmp_path / "bin/mine": "import trainer\ntrainer.main()",
    }
    for path, text in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    command, place = {
        "module": (["-m", "trainer"], "__init__.py:3"),
        "entry script": ([tmp_path / "env/bin/trainer"], "__init__.py:3"),
        "own script": ([tmp_path / "bin/mine"], "mine:2"),
    }[way]
    pid = start(matrix.program(PYTHON), *command, env=environment(PYTHONPATH=packages)).ready().pid
    assert f"{place} waits for" in lines_of("why", pid)[0]
    assert lines_of("why", "--group", pid)[0].endswith(place)


def rank_in(number, line, group=None, ranks=None, shape="(8,)"):
    frames = [{"kind": "python", "function": "step", "file": "/w/t.py", "line": line}]
    thread = {"tid": 100 + number, "frames": frames}
    if group:
        torch = "/v/site-packages/torch/distributed/distributed_c10d.py"
        frames.insert(0, {"kind": "python", "function": "all_reduce", "file": torch, "line": 3})
        call = {"call": "all_reduce", "group": group, "ranks": ranks, "shape": shape}
        thread["waits_for"] = {"kind": "collective", **call}
    return {"pid": 100 + number, "rank": number, "threads": [thread]}


def merged(processes):
    return lines_of("merge", input=json.dumps({"schema": 1, "processes": processes}))


def pair_of(number):
    return {"group": str(number // 2), "ranks": f"{number // 2 * 2}-{number // 2 * 2 + 1}"}


def test_many_process_groups_at_one_line_do_not_hide_an_odd_shape():
    ranks = [rank_in(n, 9, **pair_of(n), shape="(9,)" if n == 41 else "(8,)") for n in range(64)]
    assert merged(ranks)[:2] == [
        "ranks 0-40,42-63 wait in all_reduce at t.py:9, with shape (8,); "
        "rank 41 waits in all_reduce at t.py:9, with shape (9,)",
        "",
    ]


def test_calls_that_wait_for_calls_lead_to_the_rank_that_is_in_none():
    ranks = [rank_in(n, 9, "default", "0-7") for n in range(6)]
    ranks += [rank_in(6, 5, **pair_of(6)), rank_in(7, 2)]
    assert merged(ranks)[1] == "The collective calls wait, in the end, for rank 7."


def test_a_rank_whose_report_has_no_arguments_stays_in_its_group():
    ranks = [rank_in(n, 9, "default", "0-2") for n in range(3)]
    del ranks[1]["threads"][0]["waits_for"]
    assert merged(ranks)[0] == "ranks 0-2 wait in all_reduce at t.py:9"


def test_a_group_of_billions_of_ranks_is_not_walked():
    ranks = [rank_in(n, 9, str(n), "0-18446744073709551615") for n in range(100)]
    assert merged(ranks)[0] == "ranks 0-99 wait in all_reduce at t.py:9"
