"""A snapshot is a value: under ASan, it is reported after its target and program are destroyed."""

import json

import fuzzing
import pytest
from cuda.test_gpu_dumps import cubins, numba_fault  # noqa: F401
from gpu_dumps import write
from targets import PYFRAMES, TIME_LIMIT, dump, environment, run

PYTHON = "python-3.12"


def assert_is_reported_whole(core, gpu_dump=None):
    env = environment(FUZZ_PART="report", FUZZ_CORE=core, FUZZ_GPU_DUMP=gpu_dump or "")
    fuzzing.build()
    output = fuzzing.run_fuzzer(TIME_LIMIT, __file__, "-detect_leaks=0", env=env).stdout
    as_json, as_text = output.split("\n", 1)
    arguments = ["--full", "--locals", "--tasks", core, *filter(None, [gpu_dump])]
    assert json.loads(as_json) == dump(*arguments)
    assert as_text == run(PYFRAMES, "dump", *arguments).stdout
    return as_text


@pytest.mark.parametrize(
    ("program", "finding"),
    [
        ("crash_njit_debug.py", "bad-address"),
        ("crash_njit_prange.py", "(prange loop)"),
        ("crash_njit_heap.py", "glibc found the heap corrupt"),
    ],
)
def test_a_crash(program, finding, core_of):
    assert finding in assert_is_reported_whole(core_of(PYTHON, program))


def test_waits(python):
    text = assert_is_reported_whole(python(PYTHON, "hang_deadlock.py").ready().abort())
    assert "Deadlock: thread" in text


def test_tasks(python):
    text = assert_is_reported_whole(python(PYTHON, "task_cycles.py", "locks").ready().abort())
    assert "Deadlock: task" in text and "| async with second:" in text


def test_an_exception(python, compiled):
    library = compiled("faults.cc", "-shared", "-fPIC", "-lstdc++")
    core = python(PYTHON, "faults.py", library, "lib.throw_exception()").core()
    assert "residual is nan" in assert_is_reported_whole(core)


def test_a_gpu_dump(numba_fault, core_of, tmp_path):  # noqa: F811
    core = core_of(PYTHON, "crash_plain.py")
    gpu_dump = write(tmp_path / "gpu", *numba_fault, host_tid=dump(core)["pid"])
    assert "owns the context" in assert_is_reported_whole(core, gpu_dump)
