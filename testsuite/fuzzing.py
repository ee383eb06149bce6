"""fuzzing.py SECONDS [PART...]: run libFuzzer on each parser, from real inputs.

An input that fails is left in testsuite/fuzz/findings/PART, where the tests run it from then on.
"""

import concurrent.futures
import fcntl
import json
import os
import random
import re
import struct
import sys
import tempfile
from pathlib import Path

import matrix
from gpu_dumps import Cubin, Warp, write
from targets import BUILD, PROGRAMS, Target, dump, environment, run

FINDINGS = matrix.TESTSUITE / "fuzz" / "findings"
CORES = {
    "core": ("python-3.12", "crash_plain.py"),
    "python-3.8": ("python-3.8", "fuzzed.py"),
    "python-3.14": ("python-3.14", "fuzzed.py"),
    "expression": ("python-3.14", "fuzzed.py"),
    "jit-list": ("python-3.12", "crash_njit_prange.py"),
    "jit-object": ("python-3.12", "crash_njit_debug.py"),
    "demangler": ("python-3.12", "crash_njit_prange.py"),
    "merge": ("python-3.12", "crash_plain.py"),
}
PARTS = [*CORES, "line-table", "gpu", "wire"]
EXPRESSIONS = r"""
point.x // 3 ** 2 % 7 << 1 | ~0x1f & -0b11 ^ 1_000
point.name[::-1] * 2 + '\x41\u00e9\101' r"\n" if cycle else b'\0'[0]
1.5e3 / .5 < abs(-2) <= len(cycle[0]) is not None
max(cycle[0]['set']) not in (1, [2.0], {3: 4}, {5}) or not lock
isinstance(type(point), (int, type)) and sum([1, 2.5], min(3, True))
cycle[0][3].sep == cycle[0][None].args[0:1] && !os
"""


def build():
    with open(BUILD / "Makefile") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        run("make", "-s", f"-j{os.cpu_count()}", "-C", BUILD, "build/fuzz/fuzzer", timeout=900)


def run_fuzzer(seconds, *arguments, **options):
    """0 seconds is no limit."""
    # libFuzzer limits the process's peak memory, which exec carries over from us and fork does not.
    forked = ["timeout", "--foreground", seconds, BUILD / "build/fuzz/fuzzer"]
    return run(*forked, *arguments, timeout=None, **options)


def objects_in(image):
    for found in re.finditer(rb"\x7fELF\x02\x01\x01.{9}\x01\x00", image, re.S):
        (table,), (count,) = (
            struct.unpack_from(form, image, found.start() + at)
            for form, at in (("<Q", 40), ("<H", 60))
        )
        if table < 1 << 15:
            yield image[found.start() : found.start() + table + 64 * count]


def gpu_seeds(folder):
    nvcc = matrix.program("cuda-tools", "nvcc")
    run(nvcc, "-cubin", "-arch=sm_90", "-lineinfo", "-o", folder / "cubin", PROGRAMS / "kernels.cu")
    cubin = Cubin(folder / "cubin", applies_relocations=False)
    sweep, step, _ = cubin.functions.values()
    warps = [Warp(sweep, faulting_lane=0, error_pc=step + 0xE0, callers=[step + 0xB0], lanes=2)]
    for release in 346, 590:
        yield write(folder / "gpu", cubin, step, warps, release, exited_at=sweep).read_bytes()


def wire_seeds():
    function = struct.pack("<QQII32s", 16, 64, 1, 4, b"") + struct.pack(
        "<Qii17i4x", 16, 1, 8, *[-8] * 17
    )
    processor = struct.pack("<BHH19B5xQQ", 14, 0, 40, 17, 8, *range(17), 4, 128)
    for kind in range(20):
        for payload in function + b"name\0", struct.pack("<Q", 32) + bytes(480):
            yield struct.pack("<Q45sBHH", 32, processor, kind, 803, len(payload)) + payload


def seeds_of(part, core, folder):
    chance = random.Random(0)
    if part == "core":
        return [core.read_bytes()[: 24 << 10]]
    if part == "jit-object":
        return list(objects_in(core.read_bytes()))[:12]
    if part == "demangler":
        return sorted(set(re.findall(rb"_ZN\w{1,99}B2v\w{1,400}", core.read_bytes())))[:50]
    if part == "expression":
        return [text.encode() for text in EXPRESSIONS.strip().splitlines()]
    if part == "merge":
        process = {**dump(core, "--python-only"), "rank": 1, "world_size": 4, "host": "é"}
        report = {
            "schema": 1,
            "processes": [process, {**process, "rank": 2, "ppid": process["pid"]}],
        }
        line = json.dumps(report)
        return [
            text.encode()
            for text in (f"0: {line}", f"[1,0]<stdout>:{line}", json.dumps(report, indent=1))
        ]
    if part in ("gpu", "wire"):
        return list(gpu_seeds(folder) if part == "gpu" else wire_seeds())
    return [chance.randbytes(8 * chance.randint(1, 64)) for _ in range(40)]


def fuzz(part, core, folder, limit):
    """Run its past findings and then new inputs. Gives libFuzzer's result."""
    corpus = folder / "corpus"
    corpus.mkdir()
    for number, seed in enumerate(
        [*seeds_of(part, core, folder), *map(Path.read_bytes, FINDINGS.glob(f"{part}/*"))]
    ):
        (corpus / str(number)).write_bytes(seed)
    options = [
        limit,
        "-seed=1",
        "-timeout=20",
        "-rss_limit_mb=2048",
        f"-artifact_prefix={folder}/found-",
    ]
    # What libdw allocates for a damaged object, it may not free.
    leaks = int(part != "jit-object")
    env = environment(
        FUZZ_PART=part, FUZZ_CORE=core, ASAN_OPTIONS=f"detect_leaks={leaks}:quarantine_size_mb=16"
    )
    return run_fuzzer(
        0,
        *options,
        f"-detect_leaks={leaks}",
        corpus,
        env=env,
        check=False,
    )


def fuzz_for(seconds, part):
    with tempfile.TemporaryDirectory() as name:
        folder, core = Path(name), None
        if part in CORES:
            target = Target(folder, matrix.program(CORES[part][0]), PROGRAMS / CORES[part][1])
            core = target.core()
            target.close()
        result = fuzz(part, core, folder, f"-max_total_time={seconds}")
        for found in folder.glob("found-*"):
            if "slow-unit" not in found.name:
                (FINDINGS / part).mkdir(parents=True, exist_ok=True)
                (FINDINGS / part / found.name[-12:]).write_bytes(found.read_bytes())
    lines = [line for line in result.stderr.splitlines() if not re.match(r"#\d|\s+NEW_FUNC", line)]
    print(f"{part}:", *lines[-60 if result.returncode else -1 :], sep="\n  ", flush=True)
    return result.returncode


if __name__ == "__main__":
    build()
    with concurrent.futures.ThreadPoolExecutor(
        int(os.environ.get("JOBS") or os.cpu_count())
    ) as pool:
        sys.exit(
            any(list(pool.map(lambda part: fuzz_for(sys.argv[1], part), sys.argv[2:] or PARTS)))
        )
