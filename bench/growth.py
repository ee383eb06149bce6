"""How time and pauses grow with processes, tasks, objects, descriptors and breakpoints."""

import statistics
import tempfile
from pathlib import Path

import matrix
from measure import Command, show_cost, started, timed_from_inside
from targets import PYFRAMES, SCRIPT

PYTHON = matrix.program("python-3.12")
MANY_FILES = "import os, resource, sys\nresource.setrlimit(7, resource.getrlimit(7)[1:] * 2)\n"

# Each inherits the write ends of those before it, as multiprocessing's workers do.
CHILDREN = """
for _ in range(int(sys.argv[1])):
    orders, to_child = os.pipe()
    if not os.fork():
        os.close(to_child)
        os.read(orders, 1)
        os._exit(0)
    os.close(orders)
print(flush=True)
os.wait()
"""
TASKS = """
import asyncio, gc, sys
async def connection(): await asyncio.Event().wait()
async def main():
    tasks = [asyncio.create_task(connection()) for _ in range(int(sys.argv[1]))]
    await asyncio.sleep(0)
    print(flush=True)
    await tasks[0]
gc.disable()
asyncio.run(main())
"""
OBJECTS = """
import gc, gevent, sys
gc.disable()
parked = gevent.spawn(gevent.sleep, 3600)
objects = [[] for _ in range(int(sys.argv[1]))]
print(flush=True)
parked.join()
"""
DESCRIPTORS = """
pipes = [os.pipe() for _ in range(int(sys.argv[1]) // 2)]
print(flush=True)
os.read(pipes[0][0], 1)
"""


def bench_children() -> None:
    for count in 100, 200, 400, 2000:
        with started(PYTHON, "-c", MANY_FILES + CHILDREN, count) as target:
            words = [PYFRAMES, "dump", "--children", target.ready().pid]
            work = f"dump --children, {count} (goals: 400 in 6 times 100; 2000 in 10 s)"
            show_cost(work, Command("", words, {"python <module>": count + 1}))


def bench_long_readings() -> None:
    for python, code, count, what, mark in [
        *((PYTHON, TASKS, n, "tasks", f"{n} tasks") for n in (100_000, 300_000, 999_000)),
        (matrix.program("gevent-3.12"), OBJECTS, 20_000_000, "objects", "Thread "),
    ]:
        with timed_from_inside(python, "-c", code, count) as (pid, measure):
            command = Command("", [PYFRAMES, "why", pid], {mark: 1})
            show_cost(f"why, {count} {what}", command)
            seconds, pause = map(
                statistics.median, zip(*(measure(command) for _ in range(3)), strict=True)
            )
            share = f"{pause / seconds:.2f} of its time (goal 100 ms, or 0.2)"
            print(f"its pause: {1000 * pause:.0f} ms, {share}", flush=True)


def bench_descriptors() -> None:
    for count in 1000, 10000:
        with started(PYTHON, "-c", MANY_FILES + DESCRIPTORS, count) as target:
            words = [PYFRAMES, "why", target.ready().pid]
            show_cost(f"why, {count} descriptors", Command("", words, {"is in this process": 1}))


def bench_breakpoints() -> None:
    """Each loads a symbol file, and gdb then looks up again all those before it."""
    for count, hits in (4, 4), (40, 40), (10, 10), (100, 100), (400, 4):
        with tempfile.TemporaryDirectory() as folder:
            program = Path(folder, "lines.py")
            program.write_text("total = 0\n" * count)
            commands = [f"break lines.py:{line + 1}" for line in range(count)]
            commands += ["run", *["continue"] * (hits - 1)]
            words: list[object] = ["gdb", "-nx", "-batch", "-ix", SCRIPT]
            words += [word for command in commands for word in ("-ex", command)]
            command = Command("", [*words, "--args", PYTHON, program], {"lines.<module> ()": hits})
            show_cost(f"{count} breakpoints, of which {hits} are hit", command)


def bench_hits() -> None:
    """Each hit has a new text, and so new symbols."""
    for hits in 100, 1000:
        with tempfile.TemporaryDirectory() as folder:
            program, script = Path(folder, "calls.py"), Path(folder, "script")
            program.write_text(f"def f(s):\n    return s\nfor i in range({hits}): f(str(i))\n")
            script.write_text("break calls.py:2\ncommands\nprint s + '!'\ncontinue\nend\nrun\n")
            words = ["gdb", "-nx", "-batch", "-ix", SCRIPT, "-x", script, "--args", PYTHON, program]
            show_cost(f"{hits} hits with commands", Command("", words, {"!'": hits}))
