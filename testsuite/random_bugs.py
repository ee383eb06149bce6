"""Plant one memory bug in each of many programs, and count those that are caught.

random_bugs.py COUNT [valgrind]
"""

import collections
import json
import random
import sys
import tempfile

import matrix
from targets import PROGRAMS, PYFRAMES, environment, run

PROGRAM = PROGRAMS / "corruption/planted.py"
BUGS = {
    "numpy": ["write-past", "read-past", "write-before", "use-after-free"],
    "ctypes": ["write-past", "read-past", "write-before", "use-after-free"],
    "bytes": ["write-past", "read-past", "use-after-free"],
    "bytearray": ["write-past", "read-past", "write-before", "use-after-free"],
    "malloc": ["write-past", "read-past", "write-before", "use-after-free", "double-free"],
    "new": ["write-past", "read-past", "write-before", "use-after-free", "double-free"],
}


def line_of(mark):
    lines = enumerate(PROGRAM.read_text().splitlines(), 1)
    return next(number for number, line in lines if mark in line.split(" # ")[1:])


def lines_in(frames):
    return [frame.get("line") for frame in frames if frame.get("file") == str(PROGRAM)]


def command_of(library, allocator, bug, size, seed=0):
    python = matrix.program("torch" if allocator == "torch" else "python-3.12")
    return [python, PROGRAM, library, allocator, bug, size, seed]


def outcome(library, allocator, bug, size, seed=0, option="--guard"):
    """Gives "line", "canary" or "missed", and the fault. Any other report is a failure."""
    command = command_of(library, allocator, bug, size, seed)
    result = run(
        "prlimit", "--core=0", PYFRAMES, "run", "--json", option, "--", *command, check=False
    )
    if "the guard found nothing" in result.stderr:
        return "missed", None
    (process,) = json.loads(result.stderr.splitlines()[-1])["processes"]
    fault, cause = process["fault"], bug if bug.endswith("free") else "out-of-bounds"
    if "buffer" not in fault:
        return "missed", fault
    assert fault["cause"] == cause, fault
    assert lines_in(fault["buffer"]["allocated_by"])[0] == line_of(allocator), fault
    if fault["buffer"].get("by_canary"):
        return "canary", fault
    assert line_of(cause) in lines_in(process["threads"][0]["frames"]), process
    return "line", fault


def choose(seed):
    chance = random.Random(seed)
    allocator = chance.choice(list(BUGS))
    size = int(2 ** chance.uniform(2, 16)) * chance.choice([1, 4, 8, 8]) + 16
    return allocator, chance.choice(BUGS[allocator]), size, seed


def valgrinds_outcome(library, *case):
    tool = ["valgrind", "-q", "--undef-value-errors=no"]
    env = environment(PYTHONMALLOC="malloc")
    said = run(*tool, *command_of(library, *case), env=env, check=False).stderr
    return "line" if any(f"(pokes.cc:{n})" in said for n in range(40)) else "missed"


def main(count, peer=None):
    totals = collections.defaultdict(collections.Counter)
    with tempfile.TemporaryDirectory() as folder:
        library = f"{folder}/pokes.so"
        run("c++", "-g", "-shared", "-fPIC", PROGRAM.with_name("pokes.cc"), "-o", library)
        for case in map(choose, range(int(count))):
            found = valgrinds_outcome(library, *case) if peer else outcome(library, *case)[0]
            totals[case[1]][found] += 1
    for bug, counts in [*totals.items(), ("all", sum(totals.values(), collections.Counter()))]:
        print(f"{bug}: {dict(counts)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
