"""What we say of each kind of GPU dump, against what cuda-gdb says of the same file."""
# Fixtures that are imported look unused, and then redefined.
# ruff: noqa: F811

import json
import re
from dataclasses import replace

import gpu_dumps
import matrix
import pytest
from cuda.test_gpu_dumps import (  # noqa: F401
    CUDA_GDBS,
    STEP,
    SWEEP,
    cubins,
    listing,
    numba_fault,
    tool,
)
from debuggers import batch, debug, options_for, parse_backtrace
from gpu_dumps import Cubin, Warp, write
from targets import PROGRAMS, PYFRAMES, dump, environment, line_with, marked_frames, run

ASSERT, INVALID_PC, BLOCK_BARRIER, FROM_GPU = 12, 8, 3, 1
IN_DRIVER = 0x7F3400000100  # where no module is


class Troubles(Cubin):
    """The kernels of troubles.cu."""

    def __init__(self, path):
        super().__init__(path)
        self.rows = listing(self)

    def at(self, mark, instruction):
        line = line_with("troubles.cu", f"// {mark}")
        return next(
            a for a, text, chain in self.rows if instruction in text and chain[0][1] == line
        )

    def dump_of(self, kernel, *warps):
        return self, self.functions[kernel], list(warps)

    def hang(self):
        """Two blocks. In each, one warp spins, at its own address, and three wait for it."""
        spins = [self.at("spins", "LDG"), self.at("spins", "LDG") + 16]
        waits = self.at("meets", "BAR")
        return self.dump_of(
            "hangs",
            *(
                Warp(waits if n else pc, (block, 0, 0), 32 * n, barrier=BLOCK_BARRIER * bool(n))
                for block, pc in enumerate(spins)
                for n in range(4)
            ),
        )


@pytest.fixture(scope="session")
def troubles(tmp_path_factory):
    path = tmp_path_factory.mktemp("troubles") / "cubin"
    tool("nvcc", "-cubin", "-arch=sm_90", "-lineinfo", "-o", path, PROGRAMS / "troubles.cu")
    return Troubles(path)


@pytest.fixture(scope="session")
def dumps(troubles, numba_fault, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dumps")
    settings = environment(TRITON_CACHE_DIR=folder / "cache", TRITON_HOME=folder)
    run(matrix.program("triton"), PROGRAMS / "triton_kernel.py", folder / "cubin", env=settings)
    triton = Cubin(folder / "cubin")
    load = next(address for address, text, _ in listing(triton) if "LDG" in text)

    debug_build = ["-cubin", "-arch=sm_90", "-G", "-o", folder / "-G", PROGRAMS / "kernels.cu"]
    tool("nvcc", *debug_build)
    unoptimised = Cubin(folder / "-G")
    rows = listing(unoptimised)
    sweep = [row for row in rows if row[0] >> 16 == unoptimised.functions[SWEEP] >> 16]
    inner = next(address for address, text, _ in sweep if text.startswith("LD.E"))
    call = next(address for address, text, _ in rows if "CALL" in text)
    inlined = Warp(inner, faulting_lane=3, callers=[call + 16])

    store, trap = troubles.at("strays", "STG"), troubles.at("traps", "BPT")
    callers = [troubles.at("asserts", "CALL") + 16, troubles.at("checks", "CALL") + 16]
    stray = Warp(store + 16, (5, 0, 0), 64, all_fault=True, error_pc=store)
    trapped = Warp(trap, (2, 0, 0), 32, is_broken=True, diverged=0xFF)
    asserted = Warp(IN_DRIVER, (1, 0, 0), 32, 8, None, callers, exception=ASSERT, driver_depth=1)
    null = Warp(0, (3, 0, 0), 0, 2, None, callers[1:], exception=INVALID_PC)

    def strays(*warps):
        return troubles.dump_of("strays", *warps)

    cases = {
        "address": strays(Warp(store), stray),
        "diverged": strays(replace(stray, diverged=0b111)),
        "later-row": strays(replace(stray, sm=0, number=9), replace(stray, block=(6, 0, 0), sm=0)),
        "trap": troubles.dump_of("traps", Warp(trap - 16), trapped),
        "trap-and-address": strays(replace(trapped, pc=store), stray),
        "assert": troubles.dump_of("asserts", asserted),
        "null-pc": troubles.dump_of("asserts", null),
        "null-error-pc": troubles.dump_of("asserts", replace(null, error_pc=0)),
        "retired-code": strays(replace(stray, pc=store, exception=2)),
        "future-code": strays(replace(stray, pc=store, exception=99)),
        "debug-build": (unoptimised, unoptimised.functions[STEP], [inlined]),
        "hang": troubles.hang(),
        "triton": (triton, triton.functions["gather"], [replace(stray, pc=load, error_pc=load)]),
    }
    paths = {name: write(folder / name, *case) for name, case in cases.items()}
    paths["exited"] = write(folder / "exited", *strays(Warp(store - 16)), exited_at=store)
    for release in gpu_dumps.RELEASES:
        paths[f"r{release}"] = write(folder / f"r{release}", *numba_fault, release=release)
    return paths


def their_verdict(debugger, path):
    """The exception in words, the block, the thread, and the lines from the innermost out."""
    opened, backtrace = debug(debugger, [], [f"target cudacore {path}", "bt"], load=None)
    focus = re.search(r"block \((.*?)\), thread \((.*?)\)", opened)
    # Of a code that it has no name for, it gives the number first.
    named = re.search(r"exception \((\d+)\)|Exception: (.*)|(Assert)ion failed|(SIGTRAP)", opened)
    lines = re.findall(r"(?: at|inlined from) \S*?([^/ ]+):(\d+)", backtrace)
    if raised := re.search(r"triggered at PC .*? \(([^ :]+):(\d+)", opened):
        lines[0] = raised.groups()
    block, thread = (json.loads(f"[{numbers}]") for numbers in focus.groups())
    return named and named[named.lastindex], block, thread, lines


def lines_of(thread):
    frames = [frame for frame in thread["frames"] if "file" in frame]
    return [(frame["file"].split("/")[-1], str(frame["line"])) for frame in frames]


@pytest.mark.parametrize("debugger", CUDA_GDBS)
def test_every_dump_has_cuda_gdbs_exception_block_thread_and_lines(debugger, dumps):
    for name in dumps.keys() - {"exited", "hang"}:
        words, *place = their_verdict(debugger, dumps[name])
        process = dump(dumps[name])
        fault, first = process["fault"], process["threads"][0]
        assert [fault["block"], fault["thread"], lines_of(first)] == place, name
        assert str(fault["frame"]["line"]) == place[2][0][1] and not process["warnings"], name
        words = {"2": "Lane User Stack Overflow", "99": "Exception 99"}.get(words, words)
        assert words == fault["exception"] or f"{words} in the kernel" in fault["summary"], name


@pytest.mark.parametrize("debugger", CUDA_GDBS)
def test_a_kernel_that_only_runs_has_no_fault_and_is_grouped_by_line(debugger, dumps):
    words, *place = their_verdict(debugger, dumps["hang"])
    process = dump(dumps["hang"])
    assert words is None and "fault" not in process
    assert place in [[t["block"], t["thread"], lines_of(t)] for t in process["threads"]]
    (kernel,) = process["kernels"]
    assert (kernel["kernel"], kernel["count"]) == ("hangs", 256)
    assert [(p["count"], p["line"], p.get("barrier")) for p in kernel["places"]] == [
        (192, line_with("troubles.cu", "// meets"), "block"),
        (64, line_with("troubles.cu", "// spins"), None),
    ]
    why = run(PYFRAMES, "why", dumps["hang"]).stdout
    assert "running the kernel hangs, with 256 threads: 192 at a barrier of the block" in why


def test_an_exited_warp_has_cuda_gdbs_line_and_its_kernel(dumps):
    # cuda-gdb 13.2 aborts on such a dump, and 12.9 puts its focus on a bystander.
    words, _, _, lines = their_verdict("cuda-gdb-12.9", dumps["exited"])
    process = dump(dumps["exited"])
    assert lines_of(process["threads"][0]) == lines and process["fault"]["kernel"] == "strays"
    assert words in process["fault"]["summary"] and "block" not in process["fault"]


def test_a_triton_kernel_has_its_python_line(dumps):
    fault = dump(dumps["triton"])["fault"]
    assert (fault["kernel"], fault["frame"]["file"], fault["frame"]["line"]) == (
        "gather",
        str(PROGRAMS / "triton_kernel.py"),
        line_with("triton_kernel.py", "# loads"),
    )


def test_a_pc_of_0_and_the_drivers_own_code_are_frames(dumps):
    def functions(name, *options):
        return [
            frame.get("function") for frame in dump(dumps[name], *options)["threads"][0]["frames"]
        ]

    assert functions("null-pc") == functions("null-error-pc") == [None, "asserts"]
    assert functions("assert") == ["check", "asserts"]
    assert functions("assert", "--full") == [None, "check", "asserts"]


def test_the_thread_that_launched_a_kernel_comes_before_the_owner_of_its_context(
    troubles, python, tmp_path
):
    target = python("python-3.12", "hang_deadlock.py").ready()
    core = target.abort()
    owner, launcher = target.pid, max(thread["tid"] for thread in dump(core)["threads"])
    store = troubles.at("strays", "STG")
    case = troubles.dump_of("strays", Warp(store, faulting_lane=0))

    def read(*arguments, **grid):
        process = dump(write(tmp_path / "gpu", *case, host_tid=owner, **grid), *arguments)
        said = re.search(r"Host thread (\d+) (\w+)", process["fault"]["summary"])
        return int(said[1]), said[2], len(process["warnings"])

    assert (
        read(core, attrHostTid=launcher) == read(attrHostTid=launcher) == (launcher, "launched", 0)
    )
    for invalid in {}, {"attrHostTid": 2**32 - 1}, {"attrHostTid": launcher, "origin": FROM_GPU}:
        assert read(core, **invalid) == (owner, "owns", 0)
    assert read(core, attrHostTid=2**22 + 1) == (owner, "owns", 1)


def traceback_of(text):
    return [
        (name, file, int(line))
        for file, line, name in re.findall(r'File "(.*)", line (\d+), in (.*)', text)
    ]


@pytest.mark.parametrize("debugger", CUDA_GDBS)
def test_in_device_focus_with_no_host(debugger, dumps):
    path = dumps["debug-build"]
    commands = [
        "py-bt",
        "py-up",
        "py-list",
        "py-locals",
        "py-print i + 5",
        "frame",
        "py-down",
        "py-down",
    ]
    others = [f"target cudacore {dumps['hang']}", "pyframes why"]
    _, stock = debug(
        debugger, [], [f"target cudacore {path}", "bt -frame-arguments none"], load=None
    )
    _, why, backtrace, up, source, names, value, frame, down, bottom, _, running = debug(
        debugger, [], [f"target cudacore {path}", "pyframes why", *commands, *others]
    )
    frames = parse_backtrace(re.sub(r"<<<\(.*>>>", "", stock))
    theirs = [(frame.function, frame.file, frame.line) for frame in frames]
    assert traceback_of(backtrace) == theirs and len(theirs) == 5
    assert traceback_of(up) == theirs[1:2] and frame.startswith("#1  physics::blend")
    assert f">{theirs[1][2]} " in source and "cells = 0x0" in names and "= 5\n" in value
    assert traceback_of(down) == theirs[:1] and "Unable to find a newer" in bottom
    assert why.endswith(run(PYFRAMES, "why", path).stdout) and "physics::load" in why
    assert running == run(PYFRAMES, "why", dumps["hang"]).stdout


@pytest.mark.parametrize("debugger", CUDA_GDBS)
def test_in_device_focus_the_launching_thread_follows_the_kernel(
    debugger,
    numba_fault,
    core_of,
    tmp_path,
):
    core = core_of("python-3.12", "crash_plain.py")
    pid = dump(core)["pid"]
    path = write(tmp_path / "gpu", *numba_fault, attrHostTid=pid)
    commands = [
        f"target core {core} {path}",
        "py-bt",
        "cuda thread",
        "pyframes why",
        "thread 1",
        "py-bt",
    ]
    _, backtrace, focus, why, _, host = debug(debugger, [matrix.program("python-3.12")], commands)
    kernel, launcher = map(traceback_of, backtrace.split(f"Launched by LWP {pid}"))
    # The dump's `__main__` is taken for the host's script.
    assert kernel[0][0] == "crash_plain.scatter" and "(37,0,0)" in focus
    assert kernel[0][1:] == (
        str(PROGRAMS / "numba_kernel.py"),
        line_with("numba_kernel.py", "faults"),
    )
    assert [(name, line) for name, _, line in launcher] == marked_frames("crash_plain.py")
    assert traceback_of(host) == launcher and why == run(PYFRAMES, "why", core, path).stdout


@pytest.mark.parametrize("debugger", CUDA_GDBS)
def test_cuda_gdb_works_in_a_noexec_tmpdir_as_doctor_says(debugger, dumps, tmp_path):
    script = f'mount -t tmpfs -o noexec none {tmp_path} && TMPDIR={tmp_path} exec "$@"'
    command = ["unshare", "-m", "sh", "-c", script, "sh", matrix.program(debugger)]
    commands = [f"target cudacore {dumps['trap']}", "py-bt"]
    _, backtrace = batch([*command, *options_for("-ix"), "{}"], commands)
    assert traceback_of(backtrace)[0][::2] == ("traps", line_with("troubles.cu", "// traps"))
