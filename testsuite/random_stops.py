"""Fire random breakpoints and steps at a program, which must end as it does in a bare run.

random_stops.py COUNT [FIRST_SEED]   A seed also picks the debugger, the Python and the watcher.
"""

import collections
import os
import random
import re
import sys
import tempfile

import matrix
from consoles import Console, Frontend
from debuggers import options_for
from stops import FOLDER, at, line
from targets import TIME_LIMIT, Target, run

PROGRAM = "errands.py"
MARKS = ["yield", "divide", "handler", "for", "call", "store", "own"]
DEBUGGERS = matrix.here("gdb", "gdb-minimal", "gdb-10.2", "gdb-15.1", "gdb-18.1", "cuda-gdb-12.9")
PYTHONS = {
    "off": [f"python-{v}" for v in ("debian", "3.10", "3.12", "3.13", "3.14")] * 4 + ["dwarf-3.12"],
    "on": [f"python-{v}" for v in ("3.12", "3.13", "3.14", "3.14t", "3.15")] * 4 + ["dwarf-3.12"],
}
RUNS = """continue; continue; continue; next; step; finish; next 3; py-next; py-step; py-finish
    py-next 4; py-step 4; stepi; nexti"""
OTHERS = """bt; py-bt; py-locals; info breakpoints; delete; disable; enable; up; py-up; thread 1
    tbreak PyUnicode_FromOrdinal; py-break weigh; py-break work if seed > 3
    py-condition $bpnum work; pyframes set monitor on; pyframes set monitor off"""
RUNS, OTHERS = (
    [one.strip() for one in text.replace("\n", ";").split(";")] for text in (RUNS, OTHERS)
)


def choose_command(chance):
    mark = chance.choice(MARKS)
    place = at(PROGRAM, mark)
    places = [f"break {place}", f"break {place}", f"tbreak {place}", f"break {place} if value > 9"]
    places += [
        f"jump {place}",
        f"until {place}",
        f"advance {place}",
        f"break {line(PROGRAM, mark)}",
    ]
    return chance.choice(chance.choice([RUNS, RUNS, RUNS, OTHERS, places]))


def end(console, how):
    """Gives what the debugger said."""
    if how == "kill":
        console.process.kill()
    elif how == "quit":
        os.write(console.process.stdin.fileno(), b"quit\n")
    elif how == "detach":
        return console.type("detach")
    else:
        return "".join(console.type(command) for command in ("thread 1", "delete", "continue"))
    return ""


def fire(seed, monitor=None, ending=None):
    """Gives the number of commands that stopped in Python code."""
    chance = random.Random(seed)
    monitor = monitor or chance.choice(["off", "on"])
    ending = ending or chance.choice(["kill", "quit", "detach", "continue"])
    debugger, python = chance.choice(DEBUGGERS), chance.choice(PYTHONS[monitor])
    kind = chance.choice([Console, Console, Frontend])
    command = [matrix.program(python), "-S", FOLDER / PROGRAM]
    bare = run(*command, input="", check=False)
    commands = [f"pyframes set monitor {monitor}", f"break {at(PROGRAM, chance.choice(MARKS))}"]
    commands += ["continue", *(choose_command(chance) for _ in range(chance.randrange(16)))]
    if debugger == "gdb-10.2":  # It lets only one thread run after the first of a count of steps.
        commands = ["py-next 4" if command == "next 3" else command for command in commands]
    with tempfile.TemporaryDirectory() as folder:
        target = Target(folder, *command).ready()
        options = [*options_for("-ix"), "-iex", "set confirm off", "-iex", "set height 0"]
        console, said = kind([matrix.program(debugger), *options], folder), []
        try:
            console.type(f"attach {target.pid}")
            target.process.stdin.close()
            said += (console.type(command) for command in commands)
            # These errors leave a stock debugger's traps in, and its other threads running. To kill
            # it then ends a plain C program too.
            if ending == "kill" and re.search("Cannot find bounds|Command aborted", str(said)):
                ending = "quit"
            assert "the worker died" not in str(said) + end(console, ending)
            status = target.process.wait(TIME_LIMIT)
            output = target.greeting + target.process.stdout.read().decode()
            found = status, output, target.stderr()
            assert found == (bare.returncode, bare.stdout, bare.stderr), found
        except Exception as error:
            steps = "".join(f"> {a}\n{b}" for a, b in zip(commands, [*said, ""], strict=False))
            where = f"seed {seed}: {debugger} {kind.__name__} {python}, ended by {ending}"
            raise AssertionError(f"{where}\n{steps}") from error
        finally:
            console.process.kill()
            console.process.wait()
            target.close()
    return sum(f"{PROGRAM}:" in text and "reakpoint" in text and " at /" in text for text in said)


def main(count, first_seed=0):
    totals = collections.Counter()
    for seed in range(int(first_seed), int(first_seed) + int(count)):
        try:
            totals["stops"] += fire(seed)
        except AssertionError as error:
            totals["failed"] += 1
            print(error, repr(error.__cause__), sep="\n", flush=True)
    print(f"{count} sequences, {totals['stops']} stops at breakpoints, {totals['failed']} failed")
    return totals["failed"] > 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
