"""A saved report as a target."""

import gzip
import json

import afterwards
import matrix
import pytest
from targets import PYFRAMES, dump, run

PYTHON = "python-3.12"
RELEASED = matrix.TESTSUITE / "released"


@pytest.fixture
def report(python, tmp_path):
    target = python(PYTHON, "stacks.py").ready()
    return afterwards.save(tmp_path / "report.json", "dump", "--locals", target.pid)


@pytest.mark.parametrize("path", sorted(RELEASED.glob("*.json")), ids=lambda path: path.name)
def test_one_of_each_release_is_printed_whole(path):
    text = run(PYFRAMES, "dump", "--locals", path).stdout
    for process in json.loads(path.read_text())["processes"]:
        assert f"Process {process['pid']}" in text
        for finding in [*process.get("deadlocks", []), process.get("fault", {"summary": ""})]:
            assert finding["summary"] in text
        for frame in (frame for thread in process["threads"] for frame in thread["frames"]):
            assert frame.get("function", frame.get("pc")) in text
            assert all(f" {k} = {v}\n" in text for k, v in frame.get("locals", {}).items())


def test_as_json_it_has_what_the_options_ask_for(python, tmp_path):
    target = python(PYTHON, "stacks.py").ready()
    saved = afterwards.save(tmp_path / "all.json", "dump", "--locals", "--tasks", target.pid)
    for view in [], ["--locals"], ["--python-only", "--tasks"]:
        assert dump(saved, *view) == dump(target.pid, *view)


def test_waits_between_processes_are_told_again(start, tmp_path):
    waits = "import os, sys\nif os.fork(): print(flush=True); os.wait()\nsys.stdin.read()"
    target = start(matrix.program(PYTHON), "-c", waits).ready()
    for words in ["why"], ["why", "--children"], ["dump", "--children"]:
        saved = afterwards.save(tmp_path / "report.json", *words, target.pid)
        assert run(PYFRAMES, words[0], saved).stdout == run(PYFRAMES, *words, target.pid).stdout


def test_a_gpu_dumps_report_is_printed_again(tmp_path):
    dumps = sorted((matrix.TESTSUITE / "cuda" / "real").glob("*.xz"))
    assert dumps
    for path in dumps:
        afterwards.check_saved_report(path, tmp_path)


def test_it_is_read_as_users_save_it(report):
    text, wanted = report.read_text(), run(PYFRAMES, "dump", "--locals", report).stdout
    spaced = json.dumps(json.loads(text), indent=2).replace("\n", "\r\n")
    for data in [
        f"last night:\n\n{text}\n".encode(),
        spaced.encode("utf-8-sig"),
        text.encode("utf-16"),
        gzip.compress(text.encode()),
    ]:
        report.write_bytes(data)
        assert run(PYFRAMES, "dump", "--locals", report).stdout == wanted


def test_what_it_lacks_is_said(report):
    said = run(PYFRAMES, "dump", "--locals", "--tasks", report).stderr
    assert "no tasks for --tasks" in said and "--locals" not in said


@pytest.mark.parametrize(
    "key, value, named",
    [("kind", "pythn", '"pythn"'), ("line", "7", "`line`"), ("line", -2, "range")],
)
def test_a_damaged_value_is_named_and_its_frame_stays(report, key, value, named):
    document = json.loads(report.read_text())
    frames = document["processes"][0]["threads"][0]["frames"]
    frame = next(frame for frame in frames if frame.get("file", "").endswith("stacks.py"))
    frame[key] = value
    report.write_text(json.dumps(document))
    shown, merged = run(PYFRAMES, "dump", report), run(PYFRAMES, "merge", report)
    assert named in shown.stderr and frame["function"] in shown.stdout
    assert named in merged.stderr and "stacks.py" in merged.stdout.splitlines()[0]


def test_its_text_stays_text_and_its_secrets_are_hidden(report):
    document = json.loads(report.read_text())
    frame = next(f for f in document["processes"][0]["threads"][0]["frames"] if "locals" in f)
    frame["locals"] = {"title": "\x1b]0;x\x07", "api_key": "'abcdef123456'"}
    frame["text"] = "log_in(password='zyxwvu987654')"
    report.write_text(json.dumps(document))
    text = run(PYFRAMES, "dump", "--locals", report).stdout
    assert "\x1b" not in text and "abcdef" not in text and "zyxwvu" not in text
    assert "log_in(password=" in text
    assert "zyxwvu987654" in run(PYFRAMES, "dump", "--no-redact", report).stdout
