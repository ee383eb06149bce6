"""A long reading is done on a copy of the memory, while the process runs on."""

import json

import matrix
import pytest
from targets import PYFRAMES, run

COUNT = 20000
PROGRAM = f"""
import asyncio, itertools

async def take_turns():
    for turn in itertools.count():
        await asyncio.sleep(0)

async def main():
    tasks = [asyncio.create_task(take_turns()) for _ in range({COUNT})]
    await asyncio.sleep(0)
    print(flush=True)
    await tasks[0]

asyncio.run(main())
"""


@pytest.mark.parametrize("name", ["python-3.12", "python-3.14t"])
def test_tasks_that_move_on_are_shown_as_at_one_instant(name, start, tmp_path):
    pid = start(matrix.program(name), "-c", PROGRAM).ready(idle=False).pid
    trace = ["strace", "-f", "--seccomp-bpf", "-e", "process_vm_readv", "-o", tmp_path / "calls"]
    report = run(*trace, PYFRAMES, "dump", "--json", "--tasks", "--locals", pid).stdout
    (process,) = json.loads(report)["processes"]
    assert "process_vm_readv" in (tmp_path / "calls").read_text() and not process["warnings"]
    turns = [int(task["frames"][-1]["locals"]["turn"]) for task in process["tasks"][1:]]
    assert len(turns) == COUNT and turns == sorted(turns, reverse=True) and turns[0] - turns[-1] < 2
