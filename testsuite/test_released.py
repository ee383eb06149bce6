"""What users saved with a release opens whole. test_setup.py has the released `setup` blocks."""

import json
from pathlib import Path

from targets import PYFRAMES, run

SCHEMA_1 = Path(__file__).parent / "released" / "schema-1.json"


def test_a_report_of_schema_1_is_merged_whole():
    saved = json.loads(SCHEMA_1.read_text())["processes"]
    assert json.loads(run(PYFRAMES, "merge", "--json", SCHEMA_1).stdout)["processes"] == saved
    text = run(PYFRAMES, "merge", SCHEMA_1).stdout
    assert "rank 0 is in wait at train.py:7; rank 1 is in load at train.py:11\n" in text
    assert "Missing: rank 2 of 3" in text
    assert saved[0]["deadlocks"][0]["summary"] in text and "rank 1: SIGSEGV" in text
