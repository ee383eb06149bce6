"""The small core beside gcore's, and the grouping of many crashes."""

import json
import mmap
import statistics
import tempfile
import time
from pathlib import Path

import matrix
from measure import Command, run_once, show_cost, started
from targets import PROGRAMS, PYFRAMES, crash_report, run

BENCH = Path(__file__).resolve().parent


def cost_of(command: Command, core: Path, longest: mmap.mmap, rounds: int) -> str:
    runs = []
    for _ in range(rounds):
        longest[:] = bytes(8)
        seconds = run_once(command)[0]
        time.sleep(0.02)
        runs.append((core.stat().st_size, seconds, int.from_bytes(longest[:], "little") / 1e9))
        core.unlink()
    size, seconds, pause = map(statistics.median, zip(*runs, strict=True))
    return f"{command.name} {size / 2**20:.1f} MiB, {seconds:.3f} s, pause {pause:.3f} s"


def bench_core() -> None:
    arrays = [matrix.program("numba-pypi"), PROGRAMS / "holds_arrays.py"]
    with tempfile.TemporaryDirectory() as folder:
        ticker = Path(folder, "ticker.so")
        run("cc", "-shared", "-fPIC", BENCH / "ticker.c", "-o", ticker)
        for work, program in [
            ("1 GiB of arrays", [*arrays, 1024]),
            ("10 GiB of arrays", [*arrays, 10240]),
            ("autograd.py", [matrix.program("torch"), BENCH / "autograd.py"]),
        ]:
            with started(*program, LD_PRELOAD=ticker) as target:
                pid = target.ready(idle=False).pid
                with open(target.folder / "longest", "r+b") as file:
                    longest = mmap.mmap(file.fileno(), 8)
                core = Path(folder, f"core.{pid}")
                ours = Command("pyframes", [PYFRAMES, "dump", "--core", core, pid], {})
                gcore = Command("gcore", ["gcore", "-o", Path(folder, "core"), pid], {})
                costs = cost_of(ours, core, longest, 5), cost_of(gcore, core, longest, 1)
                print(f"core, {work}:", "; ".join(costs), flush=True)


def bench_crashes() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for cause in range(10):
            program = f"import ctypes\ndef bug{cause}(): ctypes.string_at(8)\nbug{cause}()"
            process = crash_report(matrix.program("python-3.12"), "-c", program)
            for pid in range(100 * cause + 1, 100 * cause + 101):
                report = {"schema": 1, "processes": [process | {"pid": pid}]}
                Path(folder, f"{pid}.json").write_text(json.dumps(report))
        command = Command("", [PYFRAMES, "why", "--group", folder], {"100 crashes: ": 10})
        show_cost("why --group, 1,000 reports of ten causes (goal 2 s)", command)
