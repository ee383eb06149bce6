"""What Python breakpoints and steps cost."""

import re
import statistics
import time
from pathlib import Path

import matrix
from debuggers import Machine
from measure import Command, compare, run_once
from targets import SCRIPT

BENCH = Path(__file__).resolve().parent
STEPS, MANY_STEPS = 60, 2000
LONG, SHORT = 200000, 15000  # numbers to test; pdb would take minutes for the first


def line_of(program: str, mark: str) -> str:
    lines = (BENCH / program).read_text().splitlines()
    return f"{program}:{next(n for n, line in enumerate(lines, 1) if line.endswith(mark))}"


def time_stops(ide: Machine, command: str, count: int, wanted: str = "") -> list[float]:
    """As an IDE does: run, and list the stack. In milliseconds."""
    times = []
    for _ in range(count):
        start = time.perf_counter()
        if wanted not in ide.send(command) or not ide.functions():
            raise SystemExit(f"{command} has not ended where it should")
        times.append(1000 * (time.perf_counter() - start))
    return times


def time_stock_stop() -> float:
    with Machine.start("gdb", ["--args", matrix.program("torch"), BENCH / "loop.py"], None) as ide:
        ide.send("-break-insert -f getloadavg")
        ide.send("-exec-run")
        return statistics.median(time_stops(ide, "-exec-continue", 500))


def time_steps(monitor: str) -> None:
    """Most lines are new, or have new values, and so need new symbols."""
    stock = time_stock_stop()
    with Machine.start("gdb", ["--args", matrix.program("torch"), BENCH / "layers.py"]) as ide:
        ide.send(f"-break-insert -t -f {line_of('layers.py', '# stop')}")
        ide.send("-exec-run")
        ide.send(f'-interpreter-exec console "pyframes set monitor {monitor}"')
        for command in "-exec-step", "-exec-next":
            times = time_stops(ide, command, STEPS, '.py"')
            median = statistics.median(times)
            print(
                f"{command} with PyTorch, monitor {monitor}: {median:.0f} ms, at most "
                f"{max(times):.0f}; {median / stock:.0f} stock stops (goal 10)",
                flush=True,
            )
        if monitor == "off":
            times = time_stops(ide, "-exec-step", MANY_STEPS, '.py"')
            parts = (statistics.mean(times[at : at + 400]) for at in range(0, MANY_STEPS, 400))
            print("each 400 of 2,000 steps:", *(f"{ms:.0f} ms" for ms in parts), "(goal: flat)")
            for function in "getloadavg", "sync", "mkfifo", "nice", "chroot":
                ide.send(f"-break-insert {function}")
            times = time_stops(ide, "-exec-step", 400, '.py"')
            print(f"400 more, with 5 C breakpoints: {statistics.mean(times):.0f} ms", flush=True)


def own_seconds(command: Command) -> float:
    return float(re.findall(r"seconds (\S+)", run_once(command)[1])[0])


def bench_lines() -> None:
    python, program = matrix.program("python-3.13"), BENCH / "primes.py"
    place, marks = line_of("primes.py", "# never"), {"seconds": 1}
    alone = Command("alone", [python, program, LONG], marks)
    for monitor in "off", "on":
        time_steps(monitor)
        words: list[object] = ["gdb", "-q", "-nx", "-batch", "-ix", SCRIPT]
        words += ["-ex", f"pyframes set monitor {monitor}", "-ex", f"break {place}", "-ex", "run"]
        ours = Command("", [*words, "--args", python, program, LONG], marks)
        compare(
            f"a breakpoint that is not hit, monitor {monitor}", ours, [alone], "1.1", 7, own_seconds
        )
    for name in "python-3.13", "python-3.14":
        python = matrix.program(name)
        words = [
            python,
            "-m",
            "pdb",
            "-c",
            f"break {BENCH}/{place}",
            "-c",
            "continue",
            program,
            SHORT,
        ]
        alone = Command("alone", [python, program, SHORT], marks)
        compare(
            f"the same under pdb, {name}",
            Command("", words, marks),
            [alone],
            "none",
            3,
            own_seconds,
        )


def bench_conditions() -> None:
    """A breakpoint on a hot C function that never stops."""
    code = "import os, time\nstart = time.time()\nfor _ in range(3000): os.getloadavg()\n"
    code += "print('seconds', time.time() - start)"

    def gdb(name: str, options: list[object], condition: str) -> Command:
        commands = ["break Py_RunMain", "run", "break getloadavg", condition, "continue"]
        script = [word for command in commands for word in ("-ex", command)]
        program = ["--args", matrix.program("python-3.13"), "-c", code]
        return Command(name, ["gdb", "-nx", "-batch", *options, *script, *program], {"seconds": 1})

    ours, stock = gdb("", ["-ix", SCRIPT], "py-condition 2 other"), gdb("stock", [], "cond 2 !$sp")
    compare("3,000 hits of a py-condition", ours, [stock], "2", 5, own_seconds)
