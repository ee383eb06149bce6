"""What users saved with a release opens whole. test_setup.py has the released `setup` blocks."""

import json

import matrix
from targets import PYFRAMES, environment, run

SCHEMA_1 = matrix.TESTSUITE / "released" / "schema-1.json"


def test_a_report_of_schema_1_is_merged_whole():
    saved = json.loads(SCHEMA_1.read_text())["processes"]
    assert json.loads(run(PYFRAMES, "merge", "--json", SCHEMA_1).stdout)["processes"] == saved
    text = run(PYFRAMES, "merge", SCHEMA_1).stdout
    assert "rank 0 is in wait at train.py:7; rank 1 is in load at train.py:11\n" in text
    assert "Missing: rank 2 of 3" in text
    assert saved[0]["deadlocks"][0]["summary"] in text and "rank 1: SIGSEGV" in text


TRAIN = """
import os, threading, time
guard = threading.Lock()
def step():
    time.sleep(3600)
def save():
    with guard, guard: pass
print(flush=True)
save() if os.environ["RANK"] in "13" else step()
"""


def start_rank(start, rank):
    code = f"exec(compile({TRAIN!r}, '/srv/job/train.py', 'exec'))"
    settings = environment(RANK=rank, WORLD_SIZE=5)
    return start(matrix.program("python-3.12"), "-c", code, env=settings).ready()


def test_reports_of_the_last_release_are_grouped_with_new_ones(start):
    """The saved file is what that release's `dump --json` said of ranks 0 and 1 of TRAIN."""
    old = SCHEMA_1.with_name("ranks-0-1.json")
    new = run(PYFRAMES, "dump", "--json", *(start_rank(start, rank).pid for rank in (2, 3))).stdout
    lines = run(PYFRAMES, "merge", old, "-", input=new).stdout.splitlines()
    assert lines[:2] == [
        "ranks 0,2 are in step at train.py:5; ranks 1,3 are in save at train.py:7",
        "Missing: rank 4 of 5",
    ]
    assert lines[2].startswith("rank 1: Deadlock") and lines[3].startswith("rank 3: Deadlock")
    merged = json.loads(run(PYFRAMES, "merge", "--json", old, "-", input=new).stdout)
    saved = json.loads(old.read_text())["processes"] + json.loads(new)["processes"]
    assert merged["processes"] == saved
