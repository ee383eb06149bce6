"""GPU dumps that are written from NVIDIA's header, against cuda-gdb and nvdisasm."""

import gzip
import itertools
import json
import random
import re
import resource
import struct

import gpu_dumps
import matrix
import pytest
from debuggers import debug
from gpu_dumps import Cubin, Warp, write
from targets import PROGRAMS, PYFRAMES, SOURCE, dump, environment, frames_of, line_with, run

TOOLS = matrix.ROOT / "cuda-tools"
CUDA_GDBS = ["cuda-gdb-12.9", "cuda-gdb-13.2"]
STEP, SWEEP = "_ZN7physics4stepILi3EEEvPfl", "_ZN7physics5sweepEPKfl"


def tool(name, *arguments):
    return run(matrix.program("cuda-tools", name), *arguments).stdout


@pytest.fixture(scope="session")
def cubins(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cubins")
    tool(
        "nvcc", "-cubin", "-arch=sm_90", "-lineinfo", "-o", folder / "c++", PROGRAMS / "kernels.cu"
    )
    kernel = [matrix.program("python-3.12"), PROGRAMS / "numba_kernel.py"]
    (folder / "k.ptx").write_text(run(*kernel, env=environment(CUDA_HOME=TOOLS)).stdout)
    tool("ptxas", "-arch=sm_90", "-lineinfo", "-o", folder / "numba", folder / "k.ptx")
    return folder


def listing(cubin):
    """Each instruction's address, its text, and its lines from the innermost out, by nvdisasm."""
    rows, chain, is_new, base = [], [], True, 0
    for line in tool("nvdisasm", "-gi", "-c", cubin.path).splitlines():
        if found := re.search(r"\.section\s+(\.text\.[^,]*)", line):
            base = cubin.sections[found[1]]
        elif found := re.search(r'//## File "(.*?)", line (\d+)', line):
            chain, is_new = ([] if is_new else chain) + [(found[1], int(found[2]))], False
        elif found := re.search(r"/\*([0-9a-f]{4})\*/\s+(.*);", line):
            rows.append((base + int(found[1], 16), found[2], chain))
            is_new = True
    return rows


@pytest.fixture(scope="session")
def numba_fault(cubins):
    """Arguments for write(): thread 37 of block 1 faults in the store."""
    cubin = Cubin(cubins / "numba")
    (kernel,) = cubin.functions.values()
    store = next(address for address, text, _ in listing(cubin) if "STG" in text)
    others = [Warp(kernel + 16, block=(n, 0, 0)) for n in (0, 2, 3)]
    faulting = Warp(store, (1, 0, 0), first_thread=32, faulting_lane=5, error_pc=store)
    return cubin, kernel, [*others, faulting]


@pytest.mark.parametrize("debugger", CUDA_GDBS)
def test_a_numba_kernel_agrees_with_cuda_gdb(debugger, numba_fault, tmp_path):
    path = write(tmp_path / "gpu", *numba_fault, release=570)
    opened, backtrace = debug(debugger, [], [f"target cudacore {path}", "bt"], load=None)
    block, thread = re.search(r"block \((.*?)\), thread \((.*?)\)", opened).groups()
    theirs = re.search(r" at (\S+):(\d+) in \S+ inlined from \S+:(\d+)", backtrace)
    assert (
        f"{dump(path)['threads'][0]['frames'][0]['pc'][2:]} in cudapy::__main__::scatter"
        in backtrace
    )
    process = dump(path)
    first = process["threads"][0]
    assert (first["block"], first["thread"]) == (
        json.loads(f"[{block}]"),
        json.loads(f"[{thread}]"),
    )
    (function, file, line), kernel = frames_of(first, "cuda")
    assert (file, str(line), str(kernel[2])) == theirs.groups()
    assert line == line_with("numba_kernel.py", "faults")
    assert function == first["kernel"] == "__main__.scatter"
    assert re.search("CUDA Exception: (.*)", opened)[1] in process["fault"]["summary"]
    assert process["fault"]["cause"] == "gpu-exception" and process["warnings"] == []


def rows_past_a_doubled_one(path):
    """(offset, lines) of each row whose chain of callers names a row after one that is doubled.

    ptxas sometimes writes a row twice and counts it once, and nvdisasm counts it twice.
    """
    program = run("readelf", "--debug-dump=rawline", path).stdout
    found = set()
    for sequence in program.split("Line Number Statements:")[1].split("End of Sequence"):
        rows, address, line, caller, doubled = [], 0, 1, 0, None
        for step in sequence.splitlines():
            if moved := re.search(r"(?:Address|PC)(?: by \d+)? to (\w+)", step):
                address = int(moved[1], 0)
            if moved := re.search(r"Line by \S+ to (\d+)", step):
                line = int(moved[1])
            if named := re.search(r"opcode 144: .*\[ (\w+)", step):
                caller = int(named[1], 16)
            if not re.search("Copy|Special opcode", step):
                continue
            if rows and rows[-1][:3] == (address, line, caller):
                doubled = doubled or len(rows)
                continue
            *_, outer, is_shifted = rows[caller - 1] if caller else ((), False)
            is_shifted = is_shifted or bool(doubled and caller > doubled)
            rows.append((address, line, caller, (line, *outer), is_shifted))
        for row, after in itertools.pairwise(rows):
            found |= {(offset, row[3]) for offset in range(row[0], after[0], 16) if row[4]}
    return found


@pytest.mark.parametrize("applies_relocations", [True, False])
def test_every_instructions_inline_chain_agrees_with_nvdisasm(
    applies_relocations, cubins, tmp_path
):
    cubin = Cubin(cubins / "c++", applies_relocations)
    rows = [row for row in listing(cubin) if "NOP" not in row[1]]
    warps = [Warp(address, block=(n, 0, 0), lanes=1) for n, (address, _, _) in enumerate(rows)]
    threads = dump(write(tmp_path / "gpu", cubin, cubin.functions[STEP], warps))["threads"]
    found = {thread["block"][0]: frames_of(thread, "cuda") for thread in threads}
    recounted = rows_past_a_doubled_one(cubin.path)
    for n, (address, _, theirs) in enumerate(rows):
        ours = [frame[1:] for frame in found[n]]
        if ours != theirs:
            assert (address & 0xFFFF, tuple(line for _, line in ours)) in recounted
            # Each function is below those that it calls, so nvdisasm's chain cannot be.
            assert theirs != sorted(set(theirs)) and ours[0] == theirs[0]
    # Of nested inlined calls cuda-gdb shows one, and not always the innermost.
    visits = [f"cuda block {n},0,0 thread 0,0,0" for n in range(1, len(rows))]
    for debugger in CUDA_GDBS if applies_relocations else []:
        shown = debug(debugger, [], [f"target cudacore {tmp_path}/gpu", *visits], load=None)
        for n, text in enumerate(shown):
            line = re.findall(r"^(?:0x\w+\s+)?(\d+)\t", text, re.M)[-1]
            assert int(line) in [frame[2] for frame in found[n]], text
    chains = {tuple(frame[0] for frame in frames) for frames in found.values()}
    assert ("physics::load", "physics::blend", "physics::relax", "physics::sweep") in chains
    assert ("physics::load", "physics::blend", "physics::relax", "clear") in chains


def test_the_call_stack_starts_at_the_error_and_not_where_the_lane_stopped(cubins, tmp_path):
    cubin = Cubin(cubins / "c++")
    rows, sweep = listing(cubin), cubin.functions[f"${STEP}${SWEEP}"]
    load = next(a for a, text, _ in rows if "LD" in text and a >= sweep)
    call = next(a for a, text, _ in rows if "CALL" in text)
    warp = Warp(load + 0xA0, faulting_lane=0, error_pc=load, callers=[call + 16])
    first = dump(write(tmp_path / "gpu", cubin, cubin.functions[STEP], [warp]))["threads"][0]
    assert int(first["frames"][0]["pc"], 16) == load and first["kernel"] == "physics::step<3>"
    chains = {address: chain for address, _, chain in rows}
    assert [frame[1:] for frame in frames_of(first, "cuda")] == chains[load] + chains[call]
    for debugger in CUDA_GDBS:
        (opened,) = debug(debugger, [], [f"target cudacore {tmp_path}/gpu"], load=None)
        raised = re.search(rf"at PC {load:#x} .*\(kernels.cu:(\d+)", opened)
        assert int(raised[1]) in [line for _, line in chains[load]]
        assert "block (0,0,0), thread (0,0,0)" in opened and first["thread"] == [0, 0, 0]


@pytest.mark.parametrize("release", gpu_dumps.RELEASES)
def test_each_drivers_rows_are_read_and_warps_are_grouped(release, numba_fault, tmp_path):
    path = write(tmp_path / "gpu", *numba_fault, release=release, extended=release % 2)
    threads = dump(path)["threads"]
    assert [(t["block"], t["thread"], t["count"], t["warps"]) for t in threads] == [
        ([1, 0, 0], [37, 0, 0], 1, 1),
        ([0, 0, 0], [0, 0, 0], 96, 3),
        ([1, 0, 0], [32, 0, 0], 31, 1),
    ]
    (tmp_path / "packed").write_bytes(gzip.compress(path.read_bytes()))
    assert dump(tmp_path / "packed")["threads"] == threads


def test_a_fault_whose_warp_has_exited(numba_fault, tmp_path):
    cubin, kernel, warps = numba_fault
    process = dump(write(tmp_path / "gpu", cubin, kernel, warps[:2], exited_at=warps[-1].pc))
    assert process["fault"]["warp_has_exited"] and "block" not in process["threads"][0]
    assert process["fault"]["frame"]["line"] == line_with("numba_kernel.py", "faults")


def test_a_sparse_100_gib_dump_of_a_full_gpu_needs_little_memory(numba_fault, tmp_path):
    cubin, kernel, warps = numba_fault
    busy = [Warp(kernel + 16, callers=[kernel + 32])] * 2000
    path = write(tmp_path / "gpu", cubin, kernel, busy + warps, hole=100 << 30)
    limit = (100 << 20, 100 << 20) if not matrix.SANITIZED else (resource.RLIM_INFINITY,) * 2
    text = run(
        PYFRAMES, "dump", path, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, limit)
    ).stdout
    path.unlink()
    assert "thread (37, 0, 0)" in text and "63999 more like it, in 2000 warps" in text


def test_the_host_core_joins_the_report(numba_fault, core_of, tmp_path):
    core = core_of("python-3.12", "crash_plain.py")
    tid = dump(core)["pid"]
    path = write(tmp_path / "gpu", *numba_fault, host_tid=tid)
    for order in (core, path), (path, core):
        process = dump(*order)
        assert process["threads"][0]["host_tid"] == process["fault"]["tid"] == tid
        assert frames_of(process["threads"][-1])[0][0] == "inner"
        assert (
            f"Host thread {tid} owns the context; it is now in inner" in process["fault"]["summary"]
        )
    other = dump(core, write(tmp_path / "other", *numba_fault, host_tid=tid + 1))
    assert "of another process" in other["warnings"][0]


@pytest.mark.parametrize("debugger", CUDA_GDBS)
def test_cuda_gdb_has_python_on_the_host_and_the_device_as_before(
    debugger, numba_fault, core_of, tmp_path
):
    core = core_of("python-3.12", "crash_plain.py")
    path = write(tmp_path / "gpu", *numba_fault, release=570, host_tid=dump(core)["pid"])
    device = [
        "bt",
        "info cuda kernels",
        "cuda block 2,0,0 thread 3,0,0",
        "bt",
        "frame",
        "info cuda lanes",
        "cuda thread",
    ]
    commands = [
        f"target core {core} {path}",
        *device,
        "thread 1",
        "bt",
        "py-bt",
        "cuda block 1,0,0 thread 37,0,0",
        *device,
    ]
    ours, stock = (
        debug(debugger, [matrix.program("python-3.12")], commands, load=load)
        for load in ("-ix", None)
    )
    assert "scatter" in stock[1] and ours[1:8] == stock[1:8] and ours[11:] == stock[11:]
    assert "crash_plain.inner ()" in ours[9] and "line 5, in inner" in ours[10]


def test_a_damaged_dump_gets_the_sections_name(numba_fault, tmp_path):
    path = write(tmp_path / "gpu", *numba_fault)
    whole = path.read_bytes()
    (table,) = struct.unpack_from("<Q", whole, 0x28)
    for number, name in (
        (1, ".cudbg.devtbl"),
        (4, ".cudbg.relfimg.dev0.ctx0"),
        (8, ".cudbg.wptbl.dev0.sm0.cta0"),
    ):
        damaged = bytearray(whole)
        struct.pack_into("<Q", damaged, table + 64 * number + 24, 1 << 50)
        path.write_bytes(damaged)
        result = run(PYFRAMES, "dump", path, check=False)
        assert name in result.stderr and result.returncode == (number == 1)
    chance = random.Random(5)
    for _ in range(30):
        path.write_bytes(whole[: chance.randrange(64, len(whole) - 64)])
        result = run(PYFRAMES, "dump", path, check=False)
        assert "truncated" in result.stderr and "died" not in result.stderr


def test_the_names_of_codes_are_those_of_nvidias_headers():
    headers = [next((matrix.ROOT / name).rglob("cudadebugger.h")) for name in CUDA_GDBS]
    header = "".join(path.read_text() for path in headers)
    tables = (SOURCE / "cuda/codes.c").read_text().split("exceptions[] =")
    for prefix, table in zip(["ERROR", "EXCEPTION"], tables, strict=True):
        ours = {name: int(n, 0) for n, name in re.findall(r'\[(\w+)\] = "(\w+)"', table)}
        theirs = {
            name: int(number, 0)
            for name, number in re.findall(
                rf"CUDBG_{prefix}_(\w+)\s*=\s*(0x[0-9a-fA-F]+|\d+)", header
            )
            if "RESERVED" not in name and 0 < int(number, 0) < 1000
        }
        assert ours == theirs
