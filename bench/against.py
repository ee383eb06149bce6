"""against.py OTHER: what `dump` costs, beside another build's `pyframes`.

It measures processor time and instructions, which a loaded machine disturbs less than the clock.
"""

import re
import resource
import statistics
import sys

from measure import Command, is_complete, run_once, started
from run import TARGETS
from targets import PYFRAMES

ROUNDS = 41


def processor_ms(command: Command) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    run_once(command)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return 1000 * (after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)


def million_instructions(command: Command) -> float:
    """Of the process that reads the target. Its count starts from its parent's."""
    counter = ["valgrind", "--tool=cachegrind", "--cache-sim=no", "--cachegrind-out-file=/dev/null"]
    counts = re.findall(r"I +refs: +([\d,]+)", run_once(command, *counter)[1])
    return max(int(count.replace(",", "")) for count in counts) / 1e6


def compare_builds(work: str, words: list[object], marks: dict[str, int]) -> None:
    builds = [Command("", [program, *words], marks) for program in (PYFRAMES, sys.argv[1])]
    if not all(map(is_complete, builds)):
        raise SystemExit(f"{work}: an output is not complete")
    runs = [[processor_ms(build) for build in builds] for _ in range(ROUNDS)]
    ours, other = (statistics.median(column) for column in zip(*runs, strict=True))
    our_count, other_count = map(million_instructions, builds)
    print(
        f"{work}: {ours:.1f} ms against {other:.1f}, {ours / other:.2f} x; {our_count:.1f} million"
        f" instructions against {other_count:.1f}, {our_count / other_count:.2f} x",
        flush=True,
    )


if __name__ == "__main__":
    for name, (program, marks) in TARGETS.items():
        with started(*program) as target:
            pid = target.ready().pid
            compare_builds(f"dump --json, {name}", ["dump", "--json", pid], marks)
            compare_builds(f"dump, {name}", ["dump", pid], dict.fromkeys(marks, 1))
            compare_builds(f"core, {name}", ["dump", "--json", target.abort()], marks)
