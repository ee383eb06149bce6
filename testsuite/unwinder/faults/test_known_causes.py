"""The crashes that experts know at sight, each beside a look-alike."""

import matrix
import pytest
from targets import PROGRAMS, crash_report, dump, environment

FOLDER = PROGRAMS / "corruption"
PYTHON = matrix.program("python-3.12")


@pytest.mark.parametrize(
    ("words", "cause", "said"),
    [
        ("api_without_gil.py", "no-gil", "ctypes.PyDLL"),
        ("pointer_cut_to_int.py", "truncated-pointer", "restype"),
        ("library_overwritten.py", "library-changed", "parser.so was overwritten"),
        ("library_unloaded.py", "library-unloaded", "dlclose"),
        ("library_unloaded.py exit", "library-unloaded", "exit handlers"),
        ("workqueue_two_threads.py", "abort", "(trainer) is inside a parallel loop"),
    ],
)
def test_it_is_named_from_a_core(words, cause, said, start):
    program, *arguments = words.split()
    fault = dump(start(PYTHON, FOLDER / program, *arguments).core())["fault"]
    assert fault["cause"] == cause and said in fault["summary"], fault
    if not arguments:
        lines = (FOLDER / program).read_text().splitlines()
        (culprit,) = (n for n, line in enumerate(lines, 1) if line.endswith("# culprit"))
        assert f"{program}:{culprit}" in fault["summary"]


LOOK_ALIKES = {
    "the API with the GIL": ("pythonapi.PyList_Size(None)", "null-dereference"),
    "C without the GIL": ("CDLL(None).strlen(None)", "null-dereference"),
    "a whole pointer that is wild": ("CDLL(None).strlen(c_void_p(1 << 45))", "bad-address"),
    "a number whose other half is unmapped": (
        "spans = [l.split()[0].split('-') for l in open('/proc/self/maps')]\n"
        "ranges = [(int(a, 16), int(b, 16)) for a, b in spans]\n"
        "free = (n for n in range(1 << 28, 1 << 31, 1 << 26)\n"
        "        if all((n - a + (1 << 24)) % 2**32 > b - a + (1 << 25) for a, b in ranges))\n"
        "CDLL(None).strlen(next(free))",
        "bad-address",
    ),
    "a library that was renamed over": (
        "import shutil\nshutil.copy(sys.argv[1], 'a.so')\nlibrary = CDLL('./a.so')\n"
        "shutil.copy(sys.argv[1], 'b.so')\nos.rename('b.so', 'a.so')\nlibrary.poke(None, None)",
        "null-dereference",
    ),
    "a call into freed code, after an unloading": (
        "import _ctypes\n_ctypes.dlclose(CDLL(sys.argv[1])._handle)\nCFUNCTYPE(None)(1 << 45)()",
        "bad-address",
    ),
}


@pytest.mark.parametrize("name", LOOK_ALIKES)
def test_a_look_alike_is_not(name, compiled, tmp_path):
    code, cause = LOOK_ALIKES[name]
    library = compiled("corruption/pokes.cc", "-shared", "-fPIC", "-lstdc++")
    code = "import os, sys\nfrom ctypes import *\n" + code
    fault = crash_report(PYTHON, "-c", code, library, cwd=tmp_path)["fault"]
    assert fault["cause"] == cause and "lower half" not in fault["summary"], fault


def test_an_abort_beside_a_parallel_loop_is_not_the_work_queues(tmp_path):
    text = (FOLDER / "workqueue_two_threads.py").read_text()
    text = text.replace("relax(np.zeros(2), 1, started)  # culprit", "os.kill(os.getpid(), 6)")
    fault = crash_report(PYTHON, "-c", text)["fault"]
    assert fault["signal"] == "SIGABRT" and "workqueue" not in fault["summary"]


def test_a_crash_in_the_collector_is_damage_from_earlier(tmp_path):
    code = "import ctypes, gc\nbox = [object()]\n"
    code += "ctypes.c_void_p.from_address(id(box[0]) + 8).value = 1 << 45\ngc.collect()"
    fault = crash_report(PYTHON, "-c", code)["fault"]
    assert fault["cause"] == "heap-corruption" and "garbage collector" in fault["summary"]


def test_the_object_that_was_being_freed_is_named():
    code = "import ctypes, numpy\na = numpy.ones(1000)\n"
    code += "ctypes.memset(a.ctypes.data - 8, 0x11, 8)\ndel a"
    fault = crash_report(PYTHON, "-c", code, env=environment())["fault"]
    assert (
        fault["cause"] == "heap-corruption"
        and "A numpy.ndarray was being freed" in fault["summary"]
    )


def test_a_freed_object_whose_memory_is_anothers():
    code = "import ctypes\nbox = ['a' * int('200')]\n"
    code += "ctypes.pythonapi.Py_DecRef(ctypes.c_void_p(id(box[0])))\n"
    code += "pages = [bytearray(b'x' * 250) for _ in range(300)]\nlen(box[0])"
    fault = crash_report(PYTHON, "-c", code)["fault"]
    assert fault["cause"] == "freed-object" and "run --guard" in fault["summary"], fault
