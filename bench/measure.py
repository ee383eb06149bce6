"""Time commands side by side, once their output has been checked."""

import mmap
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from targets import Target, environment, run


@dataclass
class Command:
    name: str
    words: list[object]
    marks: dict[str, int]  # a complete output has each text at least so many times


def run_once(command: Command, *before: str) -> tuple[float, str]:
    with tempfile.TemporaryFile() as output:
        words, env = [*before, *map(str, command.words)], environment()
        start = time.perf_counter()
        subprocess.run(words, stdin=subprocess.DEVNULL, stdout=output, stderr=output, env=env)
        seconds = time.perf_counter() - start
        output.seek(0)
        return seconds, output.read().decode(errors="replace")


def is_complete(command: Command) -> bool:
    text = run_once(command, "timeout", "-s", "KILL", "200")[1]
    return all(text.count(mark) >= count for mark, count in command.marks.items())


def seconds_of(command: Command) -> float:
    return run_once(command)[0]


def mib_of(command: Command) -> float:
    """The peak of the command or of any child that it waited for."""
    return int(run_once(command, "time", "-f", "\n%M")[1].split()[-1]) / 1024


def compare(
    work: str,
    ours: Command,
    peers: list[Command],
    goal: str,
    rounds: int = 9,
    measure: Callable[[Command], float] = seconds_of,
) -> None:
    """Print the medians, of runs that take turns, and our ratio to the fastest complete peer."""
    if not is_complete(ours):
        raise SystemExit(f"{work}: the output of {ours.words} is not complete")
    complete = [peer for peer in peers if is_complete(peer)]
    runs = [[measure(command) for command in [ours, *complete]] for _ in range(rounds)]
    own, *others = (statistics.median(column) for column in zip(*runs, strict=True))
    notes = [
        f"{peer.name} {1000 * time:.1f} ms" for peer, time in zip(complete, others, strict=True)
    ]
    notes += [f"{peer.name} incomplete" for peer in peers if peer not in complete]
    ratio = f"{own / min(others):.2f} x, {1000 * (own - min(others)):+.0f} ms" if others else "none"
    print(
        f"{work}: {1000 * own:.1f} ms; {'; '.join(notes)}; ratio {ratio} (goal {goal})", flush=True
    )


def show_cost(work: str, command: Command) -> None:
    if not is_complete(command):
        raise SystemExit(f"{work}: the output of {command.words} is not complete")
    seconds = statistics.median(seconds_of(command) for _ in range(3))
    print(f"{work}: {1000 * seconds:.0f} ms, {mib_of(command):.0f} MiB", flush=True)


@contextmanager
def started(*command: object, **settings: object) -> Iterator[Target]:
    with tempfile.TemporaryDirectory() as folder:
        target = Target(folder, *command, env=environment(**settings))
        try:
            yield target
        finally:
            target.close()
            os.sync()


@contextmanager
def timed_from_inside(
    *command: object,
) -> Iterator[tuple[int, Callable[[Command], tuple[float, float]]]]:
    """A program's pid, and a function that gives a command's time and the program's pause."""
    with tempfile.TemporaryDirectory() as folder:
        ticker = Path(folder, "ticker.so")
        run("cc", "-shared", "-fPIC", Path(__file__).with_name("ticker.c"), "-o", ticker)
        with started(*command, LD_PRELOAD=ticker) as target:
            pid = target.ready(idle=False).pid
            with open(target.folder / "longest", "r+b") as file:
                longest = mmap.mmap(file.fileno(), 8)

            def time_and_pause(command: Command) -> tuple[float, float]:
                longest[:] = bytes(8)
                seconds = seconds_of(command)
                time.sleep(0.02)
                return seconds, int.from_bytes(longest[:], "little") / 1e9

            yield pid, time_and_pause
