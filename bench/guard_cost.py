"""The guard's cost, beside a bare run. The part `valgrind` takes most of an hour."""

import statistics
from pathlib import Path

import matrix
from measure import Command, run_once
from targets import PYFRAMES

WORKS = ["stencil", "arrays", "compiling", "python", "training"]


def cost_of(work: str, *before: object) -> tuple[float, float, str]:
    """Seconds, MiB at the peak, and the program's result."""
    python = matrix.program("torch" if work == "training" else "python-3.12")
    words = [*before, python, Path(__file__).with_name("guarded_work.py"), work]
    seconds, output = run_once(Command("", words, {}), "time", "-f", "\n%M")
    (result,) = (line for line in output.splitlines() if line.startswith("result"))
    return seconds, int(output.split()[-1]) / 1024, result


def show(name: str, before: list[object], rounds: int) -> None:
    for work in WORKS:
        runs = [(cost_of(work), cost_of(work, *before)) for _ in range(rounds)]
        # valgrind hides the processor's widest vectors, so PyTorch rounds differently there.
        if name != "valgrind" and any(bare[2] != other[2] for bare, other in runs):
            raise SystemExit(f"{work}: the result under {name} is not that of a bare run")
        seconds = [statistics.median(run[side][0] for run in runs) for side in (0, 1)]
        mib = [statistics.median(run[side][1] for run in runs) for side in (0, 1)]
        print(
            f"{work} under {name}: {seconds[1] / seconds[0]:.2f} x {seconds[0]:.1f} s,"
            f" {mib[1] / mib[0]:.2f} x {mib[0]:.0f} MiB (goal 2 x)",
            flush=True,
        )


def bench_guard() -> None:
    show("the guard", [PYFRAMES, "run", "--guard", "--"], 3)


def bench_valgrind() -> None:
    show("valgrind", ["env", "PYTHONMALLOC=malloc", "valgrind", "-q", "--undef-value-errors=no"], 1)
