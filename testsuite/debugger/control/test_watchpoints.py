"""`watch` on Python variables."""

import re

import pytest
from stops import at, line, place_of, session
from targets import environment

PYTHONS = ["python-3.10", "python-3.11", "python-3.12", "python-3.14", "python-3.14t"]
PROGRAM = "rebinds.py"
BY_ATTRIBUTE = [("attribute", "<unbound>", "1"), ("attribute 2", "1", "2")]
CASES = {
    "local": [
        ("local", "1", "[1]"),
        ("local 2", "[1, 2]", "'11'"),
        ("local 3", "'11'", "'11!'"),
        ("local 4", "'11!'", "<unbound>"),
    ],
    "cell": [("cell", "1", "'set'")],
    "module": [("module", "0", "2.5"), (None, "2.5", "None")],
    "Plain": BY_ATTRIBUTE,
    "Slotted": BY_ATTRIBUTE,
}


def changes_in(text):
    found = re.findall(r"by line (\d+) of (.*)\n\nOld value = (.*)\nNew value = (.*)", text)
    return [(int(number) if name != "run" else None, *rest) for number, name, *rest in found]


@pytest.mark.parametrize("python", [*PYTHONS, "python-3.15"])
@pytest.mark.parametrize("kind", CASES)
def test_each_rebinding_stops_and_nothing_else_does(kind, python):
    start, name = ("attribute", "box.size") if kind[0].isupper() else (kind, "size")
    wanted = [(mark and line(PROGRAM, mark), *values) for mark, *values in CASES[kind]]
    commands = [f"tbreak {at(PROGRAM, f'start {start}')}", "run", f"watch {name}"]
    outputs = session(PROGRAM, commands + ["continue"] * (len(wanted) + 1), kind, python=python)
    assert outputs[2].startswith("Watchpoint 2: "), outputs[2]
    assert changes_in(str(outputs)) == wanted, str(outputs)
    assert "exited normally" in outputs[3 + len(wanted)], str(outputs)
    ends = re.findall(r"has ended with its (\w+)", str(outputs))
    # A dict can be freed without a store to the slot that is watched.
    reasons = {"module": ["process"], "Plain": ["object", "process"], "Slotted": ["object"]}
    assert len(ends) == 1 and ends[0] in reasons.get(kind, ["frame"]), str(outputs)


def test_what_cannot_be_watched_is_refused_and_a_condition_counts():
    refused = ["watch self.count + 1", "rwatch self.count", "watch self.__class__"]
    commands = [f"tbreak {at('habits.py', 'bump')}", "run", *refused, "watch self.__hidden"]
    commands += ["watch self.count if self.count == 3", "continue", "next", "run"]
    outputs = session("habits.py", commands)
    reasons = ["only a variable", "only the `watch`", "cannot be watched", "private name"]
    for reason, output in zip(reasons, outputs[2:], strict=False):
        assert reason in output and "Watchpoint" not in output, output
    assert changes_in(str(outputs)) == [(line("habits.py", "store"), "2", "3")]
    assert place_of(outputs[-2]) == ("habits.main", at("habits.py", "loop"))
    assert "has ended with its process" in outputs[-1] and "exited normally" in outputs[-1]


def test_beside_a_gpu_cuda_gdb_gets_no_watchpoint_and_gdb_does(tmp_path):
    (tmp_path / "dev").mkdir()
    (tmp_path / "dev/nvidia0").touch()
    commands = [f"break {at('habits.py', 'bump')}", "run", "watch self.count", "continue"]

    def said(debugger, python):
        env = environment(PYFRAMES_SYSTEM_ROOT=tmp_path)
        return str(session("habits.py", commands, python=python, debugger=debugger, env=env))

    monitored = said("cuda-gdb-12.9", "python-3.13")
    assert "sys.monitoring is used" in monitored and "Breakpoint 1, habits." in monitored
    assert "cuda-gdb would kill" in monitored and not changes_in(monitored)
    refused = said("cuda-gdb-12.9", "python-3.11")
    assert "cuda-gdb would kill" in refused and "exited normally" in refused
    assert changes_in(said("gdb", "python-3.11"))
