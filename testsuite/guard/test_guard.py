"""`run --guard`. Each program marks its guilty lines, which are the oracle."""

import re
import subprocess

import matrix
import pytest
import random_bugs
from debuggers import batch
from targets import PROGRAMS, PYFRAMES, crash_report, dump, environment, run

FOLDER = PROGRAMS / "corruption"
PYTHON = "python-3.12"
FALLBACK = {"PYFRAMES_GUARD_MPROTECT": 1}
either_way = pytest.mark.parametrize("setting", [{}, FALLBACK], ids=["best", "mprotect"])


def marked(program, mark):
    lines = enumerate((FOLDER / program).read_text().splitlines(), 1)
    return [number for number, line in lines if f"  # {mark}" in line]


def lines_in(frames, name):
    places = [frame.get("source", frame) for frame in frames]
    return [place.get("line") for place in places if place.get("file", "").endswith(name)]


def caught(name, folder, *arguments, **setting):
    command = [matrix.program(name), *arguments]
    return crash_report(*command, options=["--guard"], cwd=folder, env=environment(**setting))


def guarded(*command, **options):
    return run(PYFRAMES, "run", "--guard", "--", *command, **options)


def assert_is_right(process, program, cause):
    fault = process["fault"]
    assert fault["cause"] == cause and process["warnings"] == [], process
    assert fault["frame"]["line"] in marked(program, "culprit"), fault
    for mark in "allocated", "freed":
        frames = fault.get("buffer", {}).get(f"{mark}_by", [])
        expected = marked(program, mark)
        assert lines_in(frames, program)[0] in expected if expected else not frames, fault


@either_way
@pytest.mark.parametrize(
    ("words", "cause", "buffer"),
    [
        ("ctypes_overrun.py", "out-of-bounds", {"size": 4008, "offset": 4008, "variable": "line"}),
        ("ctypes_overrun.py array", "out-of-bounds", {"offset": 8008, "variable": "out"}),
        ("kept_pointer.py", "use-after-free", {"size": 8000, "offset": 0}),
        ("double_free.py", "double-free", {"size": 900, "variable": "request"}),
        ("extra_decref.py", "freed-object", {"type": "str"}),
    ],
)
def test_a_misuse_is_caught_at_its_line(words, cause, buffer, setting, tmp_path):
    program, *arguments = words.split()
    process = caught(PYTHON, tmp_path, FOLDER / program, *arguments, **setting)
    assert_is_right(process, program, cause)
    assert buffer.items() <= process["fault"]["buffer"].items()


@pytest.mark.parametrize("name", [n for n in matrix.PYTHONS if not re.search(r"2\.7|3\.6", n)])
def test_each_interpreter_has_the_lines_that_allocated_and_freed(name, tmp_path):
    assert_is_right(
        caught(name, tmp_path, FOLDER / "double_free.py"), "double_free.py", "double-free"
    )


@pytest.mark.parametrize("name", ["python-3.8", "python-debian", "python-3.15"])
def test_an_extra_decref_on_other_interpreters(name, tmp_path):
    process = caught(name, tmp_path, FOLDER / "extra_decref.py")
    assert_is_right(process, "extra_decref.py", "freed-object")


@either_way
def test_an_underrun_in_cython(setting, tmp_path):
    (packages,) = (matrix.ROOT / "extras").glob("lib/python3.??/site-packages")
    program = "cython_underrun.py"
    fault = caught(PYTHON, tmp_path, FOLDER / program, PYTHONPATH=packages, **setting)["fault"]
    source, buffer = fault["frame"]["source"], fault["buffer"]
    assert "# culprit" in (tmp_path / "shift.pyx").read_text().splitlines()[source["line"] - 1]
    assert (fault["cause"], buffer["offset"], buffer["variable"]) == (
        "out-of-bounds",
        -8,
        "samples",
    )
    assert lines_in(buffer["allocated_by"], program)[:1] == marked(program, "allocated")


@pytest.mark.parametrize("name, setting", [("python-debian", FALLBACK), ("numba-pypi", {})])
def test_an_index_past_the_row_in_the_oldest_and_the_newest_numba(name, setting, tmp_path):
    process = caught(name, tmp_path, FOLDER / "njit_past_the_row.py", **setting)
    assert_is_right(process, "njit_past_the_row.py", "out-of-bounds")
    index = {"variable": "image", "value": 6, "length": 6, "axis": 1, "shape": [4, 6]}
    assert process["fault"]["index"] == index


@pytest.mark.parametrize("name, setting", [("python-debian", {}), (PYTHON, FALLBACK)])
def test_a_bad_index_in_a_prange(name, setting, tmp_path):
    process = caught(name, tmp_path, FOLDER / "njit_off_by_one.py", "parallel", **setting)
    assert_is_right(process, "njit_off_by_one.py", "out-of-bounds")


def test_numbas_cache_is_neither_used_nor_changed(tmp_path):
    def cache():
        return {path: path.read_bytes() for path in tmp_path.rglob("*.nb?")}

    arguments = [FOLDER / "njit_off_by_one.py", "cached"]
    command = ["prlimit", "--core=0", matrix.program(PYTHON), *arguments]
    run(*command, env=environment(NUMBA_CACHE_DIR=tmp_path), check=False)
    before = cache()
    process = caught(PYTHON, tmp_path, *arguments, NUMBA_CACHE_DIR=tmp_path)
    assert_is_right(process, "njit_off_by_one.py", "out-of-bounds")
    assert before and cache() == before


INLINED = """import numpy, numba
@numba.njit
def back(view, i):
    return view[i]
@numba.njit
def total(values):
    return back(values[1:], -3) + back(values[1:], -4)
total(numpy.ones(4))
"""


def test_a_negative_index_of_a_view_in_an_inlined_callee(tmp_path):
    (tmp_path / "inlined.py").write_text(INLINED)
    process = caught(PYTHON, tmp_path, "inlined.py")
    assert lines_in(process["threads"][0]["frames"], "inlined.py") == [4, 7, 8]
    assert "Index -4 is out of bounds for axis 0 of `view`" in process["fault"]["summary"]
    assert process["fault"]["frame"]["function"] == "inlined.back"


@pytest.mark.parametrize("name", ["python-debian", PYTHON])
def test_c_overruns_an_array_that_numba_made(name, pokes, tmp_path):
    code = "import numba, numpy\nfrom ctypes import *\n"
    code += "made = numba.njit(lambda: numpy.empty(5))()\n"
    code += f"CDLL('{pokes}').peek(c_void_p(made.ctypes.data), 40)"
    fault = caught(name, tmp_path, "-c", code)["fault"]
    assert {"size": 40, "offset": 40, "variable": "made"}.items() <= fault["buffer"].items()


def test_a_healthy_program_runs_as_it_does_bare():
    command = [matrix.program(PYTHON), FOLDER / "healthy.py"]
    bare = run(*command).stdout
    for setting in {}, FALLBACK:
        result = guarded(*command, env=environment(**setting))
        assert result.stdout == bare
        tally = r".*found nothing in 2 Python processes.*were checked.\n"
        assert re.fullmatch(tally, result.stderr)


def test_a_program_that_counts_numbas_memory_sees_what_it_does_bare():
    code = """if 1:
        import numba, numpy, tracemalloc
        from numba.core.runtime import _nrt_python
        make = numba.njit(lambda: numpy.empty(10**6))
        make()
        tracemalloc.start()
        kept = make()
        print(tracemalloc.get_traced_memory()[0] // 10**6, _nrt_python.memsys_get_stats_alloc())"""
    result = guarded(matrix.program(PYTHON), "-c", code, env=environment(NUMBA_NRT_STATS="1"))
    assert result.stdout == "8 2\n"


def test_it_says_when_numba_went_unchecked():
    said = guarded(matrix.program(PYTHON), "-E", "-c", "import numba.core.runtime.nrt").stderr
    assert "Numba's indexes were not checked" in said


BUSY = """import ctypes, json, os, sys, threading
libc = ctypes.CDLL("libc.so.6")
libc.free.argtypes, make = [ctypes.c_void_p], ctypes.CDLL(None).malloc
make.restype = ctypes.c_void_p
def work(results):
    kept = [ctypes.create_string_buffer(n % 9000 + 17) for n in range(0, 200000, 970)]
    for n in range(1, 500):
        libc.free(make(n * 7))
    text = ""
    for n in range(1000):
        text += json.dumps({"n": n})
    results.append(len(text) + sum(map(len, kept)))
results = []
threads = [threading.Thread(target=work, args=[results]) for _ in range(3)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
if not os.fork():
    work(results)
    os._exit(len(results))
print(results, os.wait()[1])
"""


@pytest.mark.parametrize("name", matrix.PYTHONS)
def test_each_interpreter_runs_threads_and_a_fork_as_it_does_bare(name):
    command = [matrix.program(name), "-c", BUSY]
    result = guarded(*command)
    assert result.stdout == run(*command).stdout and "found nothing" in result.stderr


@pytest.mark.parametrize("name", ["gevent-22", "gevent-3.12", "gevent-3.15"])
def test_greenlets_switch_as_ever(name):
    code = "import gevent\ndown = lambda n: list(map(down, [n - 1])) if n else gevent.sleep(0)\n"
    code += "gevent.joinall([gevent.spawn(down, n) for n in range(60)], raise_error=True)"
    assert "found nothing" in guarded(matrix.program(name), "-c", code).stderr


MANY = "import ctypes, mmap\nkept = [ctypes.create_string_buffer(8200) for _ in range(%d)]\n"
MANY += "maps = [mmap.mmap(-1, 4096) for _ in range(%d)]"


@pytest.mark.parametrize(
    ("limits", "counts"), [([], (40000, 30000)), (["prlimit", "--as=150000000"], (10000, 0))]
)
def test_it_leaves_blocks_without_pages_before_it_fails_the_program(limits, counts):
    command = [*limits, matrix.program(PYTHON), "-c", MANY % counts]
    said = guarded(*command, env=environment(**FALLBACK)).stderr
    assert 100 < int(re.search(r"(\d+) had guard pages", said)[1]) < counts[0]


@pytest.fixture(scope="module")
def pokes(compiled):
    return compiled("corruption/pokes.cc", "-shared", "-fPIC", "-lstdc++")


@pytest.mark.parametrize("seed", range(12))
def test_a_planted_bug_is_never_blamed_on_another_line_or_block(seed, pokes):
    case = random_bugs.choose(seed)
    found, _ = random_bugs.outcome(pokes, *case)
    assert found != "missed" or case[1] not in ("write-past", "double-free")


@pytest.mark.parametrize("allocator", ["numpy", "torch", "ctypes", "malloc", "new"])
def test_a_read_past_each_kind_of_small_buffer(allocator, pokes):
    assert random_bugs.outcome(pokes, allocator, "read-past", 64)[0] == "line"


@pytest.mark.parametrize(
    "case",
    [
        ("malloc", "write-past", 1001),
        ("numpy", "write-before", 100),
        ("bytearray", "write-past", 39),
    ],
)
def test_a_dead_canary_gives_the_command_that_catches_the_writer(case, pokes):
    found, fault = random_bugs.outcome(pokes, *case)
    assert found == "canary" and "the line shown is not the writer" in fault["summary"]
    (option,) = re.findall(r"`pyframes run (--guard=\S+) -- ", fault["summary"])
    assert random_bugs.outcome(pokes, *case, option=option)[0] == "line"


def test_a_library_with_thousands_of_sites_leaves_pages_for_the_program(tmp_path):
    source = "#include <stdlib.h>\nvoid start(void) {" + "malloc(24);" * 4000 + "}"
    library = tmp_path / "sites.so"
    run("cc", "-w", "-fno-builtin", "-shared", "-fPIC", "-xc", "-", "-o", library, input=source)
    code = f"import ctypes, numpy; ctypes.CDLL('{library}').start(); cells = numpy.ones(4)\n"
    fault = caught(PYTHON, tmp_path, "-c", code + "ctypes.string_at(cells.ctypes.data, 33)")[
        "fault"
    ]
    assert (fault["cause"], fault["frame"]["line"]) == ("out-of-bounds", 2)


def test_a_canary_is_checked_at_exit(pokes, tmp_path):
    code = f"from ctypes import *\nlibrary = CDLL('{pokes}')\n"
    code += "library.make_by_malloc.restype = c_void_p\nblock = library.make_by_malloc(21)\n"
    code += "library.poke(c_void_p(block), c_long(21))"
    fault = caught(PYTHON, tmp_path, "-c", code)["fault"]
    assert "found at exit" in fault["summary"] and fault["buffer"]["offset"] == 21
    assert lines_in(fault["buffer"]["allocated_by"], "<string>") == [4]


def test_a_crash_that_is_no_misuse_is_reported_as_ever(tmp_path):
    fault = caught(PYTHON, tmp_path, PROGRAMS / "crash_plain.py")["fault"]
    assert fault["cause"] == "null-dereference" and "buffer" not in fault


def test_a_child_process_is_covered(tmp_path):
    script = f"ulimit -c 0; {matrix.program(PYTHON)} {FOLDER}/double_free.py; exit 5"
    result = guarded("sh", "-c", script, check=False)
    assert result.returncode == 5 and ": double-free" in result.stderr
    assert "found nothing" not in result.stderr


def test_a_misuse_whose_handler_exits_is_not_followed_by_an_all_clear():
    code = "import ctypes\nlibc = ctypes.CDLL(None)\nlibc.signal(11, libc._exit)\n"
    code += "ctypes.memset(ctypes.create_string_buffer(64), 1, 65)"
    said = guarded(matrix.program(PYTHON), "-c", code, check=False).stderr
    assert ": out-of-bounds" in said and "found nothing" not in said


def test_a_program_that_is_not_python_runs_as_ever():
    result = guarded("sort", input="b\na\n")
    assert result.stdout == "a\nb\n" and "the guard checked nothing" in result.stderr


@pytest.mark.parametrize("library", ["libjemalloc.so.2", "libasan.so.8"])
def test_another_allocator_is_named(library):
    # The loader goes on without one that is missing.
    result = guarded("true", env=environment(LD_PRELOAD=f"/missing/{library}"), check=False)
    assert result.returncode == 2 and "the guard cannot work beside" in result.stderr


@either_way
def test_the_core_says_the_same(setting, start):
    command = [PYFRAMES, "run", "--guard", "--", matrix.program(PYTHON), FOLDER / "kept_pointer.py"]
    core = start(*command, env=environment(**setting)).core()
    assert_is_right(dump(core), "kept_pointer.py", "use-after-free")


@pytest.mark.parametrize("debugger", matrix.here("gdb", "cuda-gdb-13.2"))
def test_a_debugger_stops_there(debugger, tmp_path):
    program = "ctypes_overrun.py"
    words = [
        PYFRAMES,
        "gdb",
        "--guard",
        "-nx",
        "{}",
        "--args",
        matrix.program(PYTHON),
        FOLDER / program,
    ]
    env = environment(PYFRAMES_GDB=matrix.program(debugger))
    _, said = batch(words, ["run", "pyframes why"], env=env, cwd=tmp_path)
    assert "1-byte write just past the end of a block of 4008 bytes" in said
    assert re.search(
        rf"`line` .* allocated in blank_line at \S+:{marked(program, 'allocated')[0]}", said
    )


def test_without_the_guard_the_report_gives_the_command_and_hides_its_secret(tmp_path):
    command = [
        matrix.program(PYTHON),
        FOLDER / "double_free.py",
        "it's",
        "--token",
        "hunter2hunter2",
    ]
    fault = crash_report(*command)["fault"]
    assert fault["cause"] == "heap-corruption" and "probably innocent" in fault["summary"]
    (advised,) = re.findall(r"`pyframes run --guard -- (.*)`", fault["summary"])
    words = run("sh", "-c", f"printf '%s\\n' {advised}", stderr=subprocess.STDOUT).stdout
    assert words.splitlines() == [*map(str, command[:-1]), "<redacted>"]
