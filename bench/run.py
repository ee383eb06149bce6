"""run.py [PART...]: pyframes beside its peers. docs/performance.md has the method."""

import json
import re
import statistics
import sys
import tempfile
import time
from pathlib import Path

import matrix
from debuggers import Machine
from growth import (
    bench_breakpoints,
    bench_children,
    bench_descriptors,
    bench_hits,
    bench_long_readings,
)
from guard_cost import bench_guard, bench_valgrind
from measure import Command, compare, run_once, show_cost, started, timed_from_inside
from small_core import bench_core, bench_crashes
from stepping import bench_conditions, bench_lines
from targets import PROGRAMS, PYFRAMES, SCRIPT, run

BENCH = Path(__file__).resolve().parent
PY_SPY, PYSTACK = (matrix.program("peers", name) for name in ("py-spy", "pystack"))
DEBIAN, CONDA, TORCH = map(matrix.program, ["python-debian", "dwarf-3.12", "torch"])
TURNS, TURN = 40, 50
CLOCK = "python import time; print('clock', time.perf_counter())"
WIDE_MARKS = {"descend": 64 * 101}
TARGETS = {
    "wide.py, Debian's 3.11": ([DEBIAN, BENCH / "wide.py"], WIDE_MARKS),
    "wide.py, conda's 3.12": ([CONDA, BENCH / "wide.py"], WIDE_MARKS),
    "autograd.py": ([TORCH, BENCH / "autograd.py"], {"backward": 2, "torch::autograd::Engine": 1}),
}


def gdb(
    is_ours: bool, commands: list[str], arguments: list[object], marks: dict[str, int]
) -> Command:
    script = [word for command in commands for word in ("-ex", command)]
    words = [
        "gdb",
        "-q",
        "-nx",
        "-batch",
        *(["-ix", SCRIPT] if is_ours else []),
        *script,
        *arguments,
    ]
    return Command("stock", words, marks)


def between_clocks(command: Command) -> float:
    start, end = re.findall(r"clock (\S+)", run_once(command)[1])
    return float(end) - float(start)


def bench_dump() -> None:
    for name, (program, marks) in TARGETS.items():
        with started(*program) as target:
            pid = target.ready().pid
            peers = [
                Command("py-spy", [PY_SPY, "dump", "--native", "--pid", pid], marks),
                Command("pystack", [PYSTACK, "remote", "--native", pid], marks),
            ]
            compare(
                f"dump, {name}",
                Command("", [PYFRAMES, "dump", "--json", pid], marks),
                peers,
                "0.05" if "wide" in name else "0.25",
            )
            core = target.abort()
            peer = Command("pystack", [PYSTACK, "core", "--native", core, program[0]], marks)
            compare(
                f"core, {name}",
                Command("", [PYFRAMES, "dump", "--json", core], marks),
                [peer],
                "0.25",
                5,
            )


def pause_of(name: str) -> None:
    program, marks = TARGETS[name]
    with timed_from_inside(*program) as (pid, measure):
        ours = Command("", [PYFRAMES, "dump", "--json", pid], marks)
        peer = Command("py-spy", [PY_SPY, "dump", "--native", "--pid", pid], marks)
        compare(f"pause, {name}", ours, [peer], "0.25", 9, lambda command: measure(command)[1])


def bench_pause() -> None:
    for name in TARGETS:
        pause_of(name)


def bench_backtraces() -> None:
    with started(DEBIAN, BENCH / "wide.py") as target:
        attach: list[object] = ["-iex", "set auto-load safe-path /", "-p", target.ready().pid]
        ours, stock = (
            gdb(o, ["thread apply all py-bt"], attach, WIDE_MARKS) for o in (True, False)
        )
        compare("thread apply all py-bt", ours, [stock], "0.25", 3)
        for extra, name in ([], "with"), (["-iex", "set auto-load python-scripts off"], "without"):
            commands, arguments = ["thread apply all bt"], [*extra, *attach]
            ours = gdb(True, commands, arguments, WIDE_MARKS)
            stock = gdb(False, commands, arguments, {"_PyEval_EvalFrameDefault": 64 * 11})
            compare(f"thread apply all bt, {name} CPython's extension", ours, [stock], "1.1", 7)
        # By the second time the script, the snapshot and the symbol file have all been paid for.
        again = [*commands, CLOCK, *commands, CLOCK]
        ours, stock = (gdb(o, again, arguments, {"clock": 2}) for o in (True, False))
        compare("the same again, in that session", ours, [stock], "none", 5, between_clocks)


def bench_jit() -> None:
    with started(CONDA, BENCH / "jit_objects.py", 3000) as target:
        arguments: list[object] = [CONDA, target.core()]
        ours, stock = (gdb(o, ["bt 1"], arguments, {"f0": 1}) for o in (True, False))
        compare("a core with 3,000 JIT objects", ours, [stock], "0.6", 3)


def bench_stepping() -> None:
    with tempfile.TemporaryDirectory() as folder:
        library, silent = Path(folder, "natives.so"), Path(folder, "silent.gdb")
        run("cc", "-g", "-shared", "-fPIC", PROGRAMS / "natives.c", "-o", library)
        silent.write_text(
            "break leaf\ncommands\nsilent\nset $hits++\nif $hits < 1000\ncont\nend\nend\n"
        )
        code = (
            f"import ctypes, torch; spin = ctypes.CDLL('{library}').spin; print(flush=True); spin()"
        )
        warm = ["tbreak leaf", "continue", *["next"] * 5]
        hits = ["set $hits = 0", f"source {silent}", CLOCK, "continue", CLOCK, "print $hits"]
        works = {
            "100 nexts": ([*warm, CLOCK, *["next"] * 100, CLOCK], {"counter": 20}),
            "1,000 silent hits": (hits, {"= 1000": 1}),
        }

        with started(TORCH, "-c", code) as target:
            attach: list[object] = ["-p", target.ready(idle=False).pid]
            for name, (commands, marks) in works.items():
                ours, stock = (gdb(o, commands, attach, marks) for o in (True, False))
                compare(f"{name}, with PyTorch", ours, [stock], "1.1", 5, between_clocks)


def bench_stops() -> None:
    """As an IDE does: continue to a breakpoint, and list the stack. Two debuggers take turns."""
    program = ["--args", TORCH, BENCH / "loop.py"]
    with Machine.start("gdb", program) as ours, Machine.start("gdb", program, None) as stock:

        def stop(ide: Machine) -> float:
            start = time.perf_counter()
            ide.send("-exec-continue")
            if ("loop.step" in ide.functions()) != (ide is ours):
                raise SystemExit("a stack is not the expected one")
            return 1000 * (time.perf_counter() - start)

        def mib(ide: Machine) -> float:
            status = Path(f"/proc/{ide.process.pid}/status").read_text()
            return int(re.findall(r"VmRSS:\s*(\d+)", status)[0]) / 1024

        for ide in ours, stock:
            ide.send("-break-insert -f getloadavg")
            ide.send("-exec-run")
        before = mib(ours), mib(stock)
        turns = [[[stop(ide) for _ in range(TURN)] for ide in (ours, stock)] for _ in range(TURNS)]
        growth = mib(ours) - before[0], mib(stock) - before[1]
    medians = []
    for side, name in enumerate(["pyframes", "stock"]):
        times = [one for turn in turns for one in turn[side]]
        whole, first, last = map(statistics.median, (times, times[:200], times[-200:]))
        medians.append(whole)
        print(
            f"{len(times)} stops under MI, {name}: {whole:.1f} ms each; the first 200 {first:.1f},"
            f" the last {last:.1f}; {growth[side]:+.1f} MiB (goal +20%, +20 MiB)"
        )
    print(f"a stop under MI: ratio {medians[0] / medians[1]:.2f} x (goal 2)", flush=True)


def bench_start() -> None:
    ours, stock = (gdb(o, ["run"], ["/bin/true"], {"exited normally": 1}) for o in (True, False))
    compare("start-up and run, without Python", ours, [stock], "+15 ms", 31)


def bench_scale() -> None:
    def dump(work: str, target: object, marks: dict[str, int]) -> None:
        show_cost(work, Command("", [PYFRAMES, "dump", "--json", target], marks))

    source = (BENCH / "wide.py").read_text()
    for threads, depth in (64, 100), (640, 100), (64, 1000):
        code = "import sys; sys.setrecursionlimit(9999)\n" + source.replace("(100,)", f"({depth},)")
        with started(CONDA, "-c", code, threads) as target:
            dump(
                f"{threads} threads, {depth} deep", target.ready().pid, {"descend": threads * depth}
            )
    for count in 3000, 30000:
        with started(CONDA, BENCH / "jit_objects.py", count) as target:
            target.process.wait()
            dump(f"a core with {count} JIT objects", target.core(), {".f0": 1})
    for gib in 1, 10:
        code = f"import mmap, os; m = mmap.mmap(-1, {gib} << 30, 2); m[0] = 1; os.abort()"
        with started(CONDA, "-c", code) as target:
            dump(f"a sparse core of {gib} GiB", target.core(), {"<module>": 1})


def bench_tasks() -> None:
    with started(CONDA, BENCH / "tasks.py") as target:
        pid = target.ready().pid
        for words, marks in (
            (["why"], {"33332 tasks in update": 1}),
            (["dump", "--tasks"], {"33332 tasks": 1}),
            (["dump", "--tasks", "--json"], {'"kind": "asyncio"': 100001}),
        ):
            work = f"{' '.join(words)}, 100,000 tasks (goal 2 s)"
            show_cost(work, Command("", [PYFRAMES, *words, pid], marks))


def process_of(rank: int, size: int) -> dict[str, object]:
    folder = "/opt/conda/lib/python3.12/site-packages/torch/nn/modules"
    frames: list[dict[str, object]] = [
        {
            "kind": "native",
            "function": f"c10d::step{i}",
            "module": "/lib/libtorch.so",
            "pc": hex(rank << 24 | i),
        }
        for i in range(20)
    ]
    frames += [
        {
            "kind": "python",
            "function": f"Layer{i}.forward",
            "file": f"{folder}/m{i}.py",
            "line": i + 1 + (rank % 1000 == 7),
        }
        for i in range(80)
    ]
    place = {"pid": rank + 1, "host": f"n{rank // 8}", "rank": rank, "world_size": size}
    return {**place, "threads": [{"tid": rank + 1, "frames": frames}]}


def bench_merge() -> None:
    for size in 4096, 8192, 16384:
        with tempfile.NamedTemporaryFile("w") as file:
            for node in range(size // 8):
                processes = [process_of(8 * node + i, size) for i in range(8)]
                print(
                    f"{node}:",
                    json.dumps({"schema": 1, "processes": processes}),
                    file=file,
                    flush=True,
                )
            for options in [], ["--json"]:
                command = Command(
                    "", [PYFRAMES, "merge", *options, file.name], {"ranks 7,1007,": 1}
                )
                show_cost(" ".join(["merge", *options, f"of {size} ranks"]), command)


PARTS = [
    bench_dump,
    bench_pause,
    bench_backtraces,
    bench_jit,
    bench_stepping,
    bench_stops,
    bench_lines,
    bench_conditions,
    bench_start,
    bench_children,
    bench_long_readings,
    bench_descriptors,
    bench_breakpoints,
    bench_hits,
    bench_scale,
    bench_tasks,
    bench_merge,
    bench_core,
    bench_crashes,
    bench_guard,
    bench_valgrind,
]

if __name__ == "__main__":
    print(*(run(peer, "--version").stdout.strip() for peer in (PY_SPY, PYSTACK)), sep=", pystack ")
    for part in PARTS:
        if part.__name__.removeprefix("bench_") in sys.argv[1:] or len(sys.argv) == 1:
            part()
