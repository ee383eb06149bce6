"""The small core beside gcore's, and the grouping of many crashes."""

import json
import statistics
import tempfile
from collections.abc import Callable
from pathlib import Path

import matrix
from measure import Command, show_cost, timed_from_inside
from targets import PROGRAMS, PYFRAMES, crash_report

BENCH = Path(__file__).resolve().parent


def cost_of(
    command: Command, core: Path, measure: Callable[[Command], tuple[float, float]], rounds: int
) -> str:
    runs = []
    for _ in range(rounds):
        seconds, pause = measure(command)
        runs.append((core.stat().st_size, seconds, pause))
        core.unlink()
    size, seconds, pause = map(statistics.median, zip(*runs, strict=True))
    return f"{command.name} {size / 2**20:.1f} MiB, {seconds:.3f} s, pause {pause:.3f} s"


def bench_core() -> None:
    arrays = [matrix.program("numba-pypi"), PROGRAMS / "holds_arrays.py"]
    with tempfile.TemporaryDirectory() as folder:
        for work, program in [
            ("1 GiB of arrays", [*arrays, 1024]),
            ("10 GiB of arrays", [*arrays, 10240]),
            ("autograd.py", [matrix.program("torch"), BENCH / "autograd.py"]),
        ]:
            with timed_from_inside(*program) as (pid, measure):
                core = Path(folder, f"core.{pid}")
                ours = Command("pyframes", [PYFRAMES, "dump", "--core", core, pid], {})
                gcore = Command("gcore", ["gcore", "-o", Path(folder, "core"), pid], {})
                costs = cost_of(ours, core, measure, 5), cost_of(gcore, core, measure, 1)
                print(f"core, {work}:", "; ".join(costs), flush=True)


def bench_crashes() -> None:
    code = "import ctypes\ndef bug{0}(): ctypes.string_at(8)\nbug{0}()"
    crashes = [crash_report(matrix.program("python-3.12"), "-c", code.format(n)) for n in range(10)]
    for count in 1000, 10000:
        with tempfile.TemporaryDirectory() as folder:
            for pid in range(1, count + 1):
                report = {"schema": 1, "processes": [crashes[pid % 10] | {"pid": pid}]}
                Path(folder, f"{pid}.json").write_text(json.dumps(report))
            marks = {f"{count // 10} crashes: ": 10}
            command = Command("", [PYFRAMES, "why", "--group", folder], marks)
            show_cost(f"why --group, {count} reports of ten causes (goal 2 s for 1000)", command)
