"""What cannot be shown whole is not left out in silence."""

import bz2
import ctypes
import gzip
import os
import re
import shutil
import signal
import struct
from pathlib import Path

import matrix
import pytest
from debuggers import debug
from targets import (
    PROGRAMS,
    PYFRAMES,
    dump,
    environment,
    frames_of,
    functions_of,
    python_stacks,
    run,
    states_of,
    wait_until,
)
from unwinder.test_cores import PLAIN, copy_interpreter

PYTHON = "python-3.12"
SEIZE, SINGLESTEP, DETACH, WAIT_ALL = 0x4206, 9, 17, 0x40000000


def step(pid):
    """Run one instruction of a stopped process, and leave it stopped. Gives its sp and pc."""
    ptrace = ctypes.CDLL(None).ptrace
    ptrace.argtypes = [ctypes.c_long] * 4
    assert ptrace(SEIZE, pid, 0, 0) == 0
    while os.waitpid(pid, WAIT_ALL)[1] >> 8 != signal.SIGTRAP:
        assert ptrace(SINGLESTEP, pid, 0, 0) == 0
    place = tuple(Path(f"/proc/{pid}/syscall").read_text().split()[-2:])
    assert ptrace(DETACH, pid, 0, 0) == 0
    return place


def each_instruction(target, may_sample):
    # Its greeting comes before its loop, and the way from one to the other is long.
    def ticks():
        return int(Path(f"/proc/{target.pid}/stat").read_text().rsplit(") ", 1)[1].split()[11])

    greeted = ticks()
    wait_until(lambda: ticks() > greeted + 2)
    target.process.send_signal(signal.SIGSTOP)
    wait_until(lambda: states_of(target.pid) == "T")
    # A turn of the loop takes a few thousand, and then the places repeat.
    seen = set()
    for _ in range(15000):
        place = step(target.pid)
        is_new = place not in seen
        seen.add(place)
        if is_new and (not may_sample() or len(seen) % 8 == 0):
            yield dump(target.pid, "--python-only")


@pytest.mark.parametrize(
    ("name", "arguments"),
    matrix.some(
        [(PYTHON, []), ("python-3.11", []), ("python-3.14", []), (PYTHON, ["monitored"])], 2
    ),
)
def test_at_every_instruction_a_busy_thread_has_its_frames(name, arguments, python):
    target = python(name, "busy.py", *arguments).ready(idle=False)
    inner, whole = set(), {(), ("numbers",), ("key",), ("direct", "key")}
    for process in each_instruction(target, lambda: inner == whole and not matrix.THOROUGH):
        functions = functions_of(process["threads"][0])
        assert functions[-2:] == ["outer", "<module>"] and process["warnings"] == [], process
        inner.add(tuple(function for function in functions[:-2] if function != "<lambda>"))
    assert inner == whole


def segments_of(image):
    (table,), (count,) = struct.unpack_from("<Q", image, 32), struct.unpack_from("<H", image, 56)
    return range(table, table + 56 * count, 56)


def without_file_note(image):
    at = image.index(b"ELIFCORE")
    image[at : at + 4] = b"NONE"


def with_flags(flags):
    def change(image):
        for at in segments_of(image):
            struct.pack_into("<I", image, at + 4, flags)

    return change


DAMAGE = {
    "none": [],
    "no file note": [without_file_note],
    "read-only": [with_flags(4)],
    "no access, no file note": [with_flags(0), without_file_note],
}


def without_code(image):
    """As an old `gcore` writes it: with no segment for what it has left out."""
    for at in segments_of(image):
        if not struct.unpack_from("<Q", image, at + 32)[0]:
            struct.pack_into("<I", image, at, 0)


def damaged(core, how):
    image = bytearray(core.read_bytes())
    for change in DAMAGE[how] if isinstance(how, str) else how:
        change(image)
    core.with_name("damaged").write_bytes(image)
    return core.with_name("damaged")


NO_HEADERS = ["sh", "-c", 'echo 3 >/proc/self/coredump_filter; exec "$@"', "sh"]


@pytest.mark.parametrize(("name", "how"), matrix.in_turn(matrix.some(matrix.PYTHONS, 3), DAMAGE))
def test_a_core_with_no_headers_and_no_binaries_has_its_python_frames(name, how, start, tmp_path):
    program, env = copy_interpreter(name, tmp_path / "gone")
    target = start(*NO_HEADERS, program, PROGRAMS / "stacks.py", env=env).ready()
    core = target.abort()
    missing = list(program.parent.iterdir())
    shutil.rmtree(program.parent)
    process = dump(damaged(core, how))
    assert python_stacks(process) == target.expected_stacks()
    for path in missing:
        assert any(f"{path} was not found" in w and "--exe" in w for w in process["warnings"])
    bare = dump(damaged(core, [without_file_note, without_code]))
    assert python_stacks(bare) == target.expected_stacks()


@pytest.mark.parametrize("filter_", [NO_HEADERS, []], ids=["no headers", "headers"])
@pytest.mark.parametrize("name", ["python-debian", PYTHON])
def test_an_old_kernels_core_has_the_same_frames_where_the_files_are(name, filter_, start):
    core = start(*filter_, matrix.program(name), PROGRAMS / "crash_plain.py").core()
    expected = dump(core, "--full")["threads"][0]
    assert frames_of(expected) == PLAIN[0] and "ffi_call" in functions_of(expected)
    for how in DAMAGE:
        found = dump(damaged(core, how), "--full")["threads"][0]
        assert [f.get("pc") for f in found["frames"]] == [f.get("pc") for f in expected["frames"]]
        assert functions_of(found) == functions_of(expected)


def test_a_core_with_no_headers_and_no_python_gets_none(start, compiled, tmp_path):
    program = shutil.copy(compiled("plain.c"), tmp_path)
    core = start(*NO_HEADERS, program).core()
    os.unlink(program)
    process = dump(core)
    assert "python" not in process and f"{program} was not found" in str(process["warnings"])


def test_a_core_with_very_many_segments_that_is_cut_short(core_of, tmp_path):
    """As the kernel writes one: the number of segments is in a section header, at the end."""
    image = bytearray(core_of(PYTHON, "crash_plain.py").read_bytes())
    table, extra = segments_of(image), 70000
    for at in table:
        struct.pack_into(
            "<Q", image, at + 8, struct.unpack_from("<Q", image, at + 8)[0] + 56 * extra
        )
    empty = (
        struct.pack("<IIQQQQQQ", 1, 0, 0, (1 << 40) + (n << 13), 0, 0, 4096, 0)
        for n in range(extra)
    )
    image[table.stop : table.stop] = b"".join(empty)
    struct.pack_into("<Q", image, 40, len(image))
    struct.pack_into("<HHH", image, 56, 0xFFFF, 64, 1)
    image += struct.pack("<44xI16x", len(table) + extra)
    for cut in 0, 5000:
        (tmp_path / "core").write_bytes(image[: len(image) - cut])
        process = dump(tmp_path / "core")
        assert python_stacks(process) == PLAIN and (
            "truncated" in str(process["warnings"])
        ) == bool(cut)


def test_a_core_on_the_standard_input(core_of):
    core = core_of(PYTHON, "crash_plain.py")
    expected = run(PYFRAMES, "why", core).stdout
    for shell in (
        f"cat {core} | %s -",
        f"gzip -1 <{core} | %s -",
        f"%s - <{core}",
        f"%s <(cat {core})",
    ):
        result = run("bash", "-c", shell % f"{PYFRAMES} why")
        assert (result.stdout, result.stderr) == (expected, "")
    for source, words in ("yes", "some other kind"), ("true", "empty"):
        result = run("sh", "-c", f"{source} | {PYFRAMES} why -", check=False, timeout=20)
        assert (
            result.returncode == 1
            and f"standard input is not a core file: it is {words}" in result.stderr
        )


def test_a_container_that_is_not_read_is_named_with_the_way_to_unpack_it(core_of, tmp_path):
    whole = core_of(PYTHON, "crash_plain.py").read_bytes()
    packed, report = tmp_path / "it's a core.dat", tmp_path / "python.crash"
    packed.write_bytes(bz2.compress(whole, 1))
    refusal = run(PYFRAMES, "why", packed, check=False)
    assert refusal.returncode == 1 and "compressed by bzip2" in refusal.stderr
    env = environment(PATH=f"{os.path.dirname(PYFRAMES)}:/usr/bin:/bin")
    assert "python inner" in run("sh", "-c", refusal.stderr.split("try: ")[1], env=env).stdout
    for start in "", "\ufeff\r\n":
        report.write_text(
            f"{start}ProblemType: Crash\r\nCoreDump: base64\r\n H4sICAAAAAAC/0NvcmVEdW1wAA=="
        )
        refusal = run(PYFRAMES, "dump", report, check=False)
        assert refusal.returncode == 1 and f"try: apport-unpack {report} " in refusal.stderr
    report.write_bytes(gzip.compress(b"ProblemType: none"))
    assert "is not a core file" in run(PYFRAMES, "dump", report, check=False).stderr


TABLES = """
import collections, json, os
class Cache(collections.OrderedDict):
    pass
def holder():
    recent, long, cache = collections.OrderedDict(), collections.OrderedDict(), Cache()
    for table, size in (recent, 5), (long, 50000), (cache, 20):
        for n in range(size):
            table[str(n)] = n
        table["0"] = table.pop("0")
        if hasattr(table, "move_to_end"):
            table.move_to_end("1")
            table.move_to_end("3", last=False)
    drained, emptied = dict.fromkeys(range(1200000), 1), set(range(1200000))
    for n in range(1199999):
        del drained[n]
        emptied.remove(n)
    items = dict((k, list(v.items())[:20]) for k, v in locals().items() if isinstance(v, dict))
    os.read(0 * os.write(1, json.dumps(items).encode() + b"\\n"), 1)
holder()
"""


@pytest.mark.parametrize("name", matrix.some(matrix.PYTHONS, 2))
def test_ordered_and_drained_tables(name, start):
    target = start(matrix.program(name), "-c", TABLES).ready()
    frames = dump(target.pid, "--locals")["threads"][0]["frames"]
    found = next(frame["locals"] for frame in frames if frame.get("function") == "holder")
    assert found["drained"] == "{1199999: 1}" and found["emptied"] in (
        "{1199999}",
        "set([1199999])",
    )
    for table in "recent", "long", "cache":
        items = [[key, int(value)] for key, value in re.findall(r"'(\d+)': (\d+)", found[table])]
        assert items[:20] == target.report()[table]
        assert found[table].endswith("...})") == (table == "long")


OPENMP = """
static inline __attribute__((always_inline)) void store(volatile int *cell) { *cell = 1; }
void fill(int *cells) {
#pragma omp parallel for num_threads(1)
    for (int i = 0; i < 4; i++) store(cells + i);
}
"""


def test_inlined_frames_in_an_openmp_region_agree_with_the_debugger(start, tmp_path):
    source, library = tmp_path / "region.c", tmp_path / "region.so"
    source.write_text(OPENMP)
    run("cc", "-g", "-O2", "-fopenmp", "-shared", "-fPIC", source, "-o", library)
    target = start(matrix.program(PYTHON), "-c", f"import ctypes; ctypes.CDLL('{library}').fill(8)")
    core = target.core()
    (backtrace,) = debug("gdb", [target.command[0], core], ["bt 2"], load=None)
    theirs = [
        (f, file, int(n)) for f, file, n in re.findall(r"(\S+) \(.*\) at (.*):(\d+)", backtrace)
    ]
    assert frames_of(dump(core)["threads"][0], "native")[:2] == theirs and theirs[0][0] == "store"


@pytest.mark.parametrize(
    ("symbol", "name"),
    [
        ("_RNvMs_NtCs4fqI2P2rA04_6solver4gridNtB4_4Grid4fill", "<solver::grid::Grid>::fill"),
        ("_ZN6solver4grid4fill17h0123456789abcdefE", "solver::grid::fill"),
        ("_Rather_plain", "_Rather_plain"),
    ],
)
def test_rust_names_are_demangled(symbol, name, start, compiled):
    library = compiled("natives.c", "-shared", "-fPIC", f"-Dblock={symbol}")
    code = f"import ctypes; print(flush=True); ctypes.CDLL('{library}')['{symbol}']()"
    target = start(matrix.program(PYTHON), "-c", code).ready()
    assert name in functions_of(dump(target.pid)["threads"][0])


def test_python_frames_under_valgrind(start, tmp_path):
    python, prefix = matrix.program("python-dbg"), f"--vgdb-prefix={tmp_path}/vgdb"
    target = start(
        "valgrind", "-q", "--tool=none", prefix, python, "-S", PROGRAMS / "hang_plain.py"
    )
    target.ready()
    connect = f"target remote | vgdb {prefix} --pid={target.pid}"
    _, traceback, backtrace, _ = debug("gdb", [python], [connect, "py-bt", "bt", "detach"])
    assert re.findall(r"line \d+, in (\S+)", traceback) == ["inner", "outer", "<module>"]
    assert "hang_plain.inner" in backtrace and "pyframes:" not in traceback + backtrace
