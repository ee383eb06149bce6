"""Unusual interpreters, and unusual code on their stacks."""

import shutil
import sysconfig
from pathlib import Path

import matrix
import pytest
from debuggers import debug, parse_backtrace
from targets import PROGRAMS, dump, environment, frames_of, functions_of, python_stacks, run

WITH_ORACLE = environment(PYTHONPATH=PROGRAMS)


def assert_placed_everywhere(target):
    """Its frames are right and their place is known, in `dump` and in a debugger."""
    live = dump(target.pid, "--full")
    (backtrace,) = debug("gdb-minimal", ["-p", target.pid], ["bt"])
    dead = dump(target.abort(), "--full")
    for process in live, dead:
        assert python_stacks(process) == target.expected_stacks()
        assert not [text for text in process["warnings"] if "is inferred" not in text]
    lines = [frame.line for frame in parse_backtrace(backtrace) if frame.is_python]
    assert lines == [line for *_, line in frames_of(live["threads"][0])]
    return live


@pytest.mark.parametrize("name", ["python-3.6", "python-3.8", "python-3.10", "python-3.14"])
def test_a_stripped_interpreter(name, start, tmp_path):
    run("strip", matrix.program(name), "-o", tmp_path / "python")
    env = environment(PYTHONHOME=Path(matrix.program(name)).parents[1])
    assert_placed_everywhere(start(tmp_path / "python", PROGRAMS / "stacks.py", env=env).ready())


@pytest.mark.parametrize("linking", ["shared", "static"])
def test_python_embedded_in_another_program(linking, start, compiled):
    version = sysconfig.get_config_var("LDVERSION")
    static = [
        f"{sysconfig.get_config_var('LIBPL')}/libpython{version}.a",
        "-no-pie",
        "-lm",
        "-lz",
        "-lexpat",
    ]
    flags = [
        f"-I{sysconfig.get_path('include')}",
        *(static if linking == "static" else [f"-lpython{version}"]),
    ]
    code = "import os, oracle\ndef plugin(): os.read(oracle.report(), 1)\nplugin()"
    target = start(
        compiled("embeds.c", *flags), code, env=environment(PYTHONPATH=PROGRAMS, PYTHONHOME="/usr")
    )
    brief = functions_of(dump(target.ready().pid)["threads"][0])
    assert brief[-4:] == ["plugin", "<module>", "run_plugin", "main"]
    assert_placed_everywhere(target)


SUBINTERPRETER = """
try:
    import _interpreters as interpreters
except ImportError:
    import _xxsubinterpreters as interpreters
def launch():
    inside = interpreters.create()
    interpreters.run_string(inside, "import os\\ndef guest(): "
                            "os.read(0 * os.write(1, b'\\\\n'), 1)\\nguest()")
idle = interpreters.create()
launch()
"""


@pytest.mark.parametrize(
    "name", ["python-3.8", "python-3.11", "python-3.12", "python-3.14", "python-3.14t"]
)
def test_a_subinterpreters_frames_lie_inside_its_hosts(name, start):
    target = start(matrix.program(name), "-c", SUBINTERPRETER).ready()
    for process in dump(target.pid), dump(target.abort()):
        stack = [(function, line) for function, _, line in frames_of(process["threads"][0])]
        assert stack == [("guest", 2), ("<module>", 3), ("launch", 8), ("<module>", 11)]
        assert process["warnings"] == []


HOT_LOOP = """
import oracle, os
class Reader:
    def __getitem__(self, last):
        return os.read(oracle.report(), 1) if last else 0
def hot():
    call, reader = any, Reader()
    for i in range(200000):
        call(map(reader.__getitem__, (i == 199999,)))
hot()
"""


@pytest.mark.parametrize("name", ["python-3.13", "python-3.14", "python-3.15"])
def test_frames_under_cpythons_own_jit(name, start):
    target = start(
        matrix.program(name), "-c", HOT_LOOP, env={**WITH_ORACLE, "PYTHON_JIT": "1"}
    ).ready()
    frames = assert_placed_everywhere(target)["threads"][0]["frames"]
    assert any(frame["kind"] != "python" and "module" not in frame for frame in frames), (
        "no JIT code ran"
    )


@pytest.mark.parametrize("name", ["python-3.12", "python-3.14"])
def test_frames_under_perf_trampolines(name, python):
    target = python(name, "stacks.py", flags=["-X", "perf"]).ready()
    Path(f"/tmp/perf-{target.pid}.map").unlink()
    process = assert_placed_everywhere(target)
    assert process["warnings"] == [] and any(
        "module" not in f for f in process["threads"][0]["frames"]
    )


MAPPED_TWICE = """
import ctypes, mmap, oracle, os, sys
libc = ctypes.CDLL(None)
libc.mmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t] + [ctypes.c_int] * 3 + [ctypes.c_long]
fd = os.open(sys.executable, os.O_RDONLY)
readable_code = mmap.PROT_READ | mmap.PROT_EXEC
libc.mmap(0x100000000, os.fstat(fd).st_size, readable_code, mmap.MAP_PRIVATE, fd, 0)
os.read(oracle.report(), 1)
"""


@pytest.mark.parametrize("name", ["python-3.6", "python-3.12"])
def test_an_interpreter_that_is_mapped_twice(name, start):
    target = start(matrix.program(name), "-c", MAPPED_TWICE, env=WITH_ORACLE).ready()
    assert Path(f"/proc/{target.pid}/maps").read_text().startswith("100000000-")
    assert_placed_everywhere(target)


@pytest.mark.parametrize("name", ["python-3.8", "python-3.11", "python-3.12", "python-3.15"])
def test_start_up_and_shutdown(name, tmp_path):
    stops = [
        "Py_InitializeFromConfig",
        "_PyEval_EvalFrameDefault",
        "PyImport_ImportModuleLevelObject",
    ]
    suffix = ".lto_priv.0" if name == "python-3.15" else ""
    stops += [f"'builtin_chr{suffix}'", "Py_FinalizeEx", f"'builtin_ord{suffix}'", "exit"]
    code = "class C:\n def __del__(self, f=ord): f('a')\nc = C()\nchr(1)"
    commands = ["set breakpoint pending on"]
    for index, stop in enumerate(stops):
        commands += [
            f"tbreak {stop}",
            "continue" if index else "run",
            "bt",
            f"gcore {tmp_path}/core{index}",
        ]
    outputs = debug("gdb-minimal", ["--args", matrix.program(name), "-S", "-c", code], commands)
    found = []
    for index, backtrace in enumerate(outputs[3::4]):
        stack = frames_of(dump(tmp_path / f"core{index}")["threads"][0])
        assert [line for *_, line in stack] == [
            f.line for f in parse_backtrace(backtrace) if f.is_python
        ]
        assert "pyframes: warning" not in backtrace
        found.append([function.split(".")[-1] for function, *_ in stack])
    del found[2]  # whatever importlib is doing
    assert found == [[], [], ["<module>"], [], ["__del__"], []]
    shutil.rmtree(tmp_path)


@pytest.mark.parametrize("function", ["returns_plainly", "keeps_frame_pointer", "never_returns"])
def test_code_without_cfi_is_unwound(function, python, natives):
    process = assert_placed_everywhere(
        python("python-3.12", "calls_native.py", natives, function).ready()
    )
    functions = functions_of(process["threads"][0])
    caller = "ffi_call_SYSV" if matrix.ON_ARM else "ffi_call_unix64"
    assert functions[functions.index("block") + 1 :][:2] == [function, caller]
    assert bool(process["warnings"]) == (function != "returns_plainly")
    assert "block_thread" in functions_of(process["threads"][1])


@pytest.mark.parametrize("name", ["python-3.8", "python-3.12"])
def test_a_signal_handler_on_its_own_stack(name, python, natives):
    process = assert_placed_everywhere(
        python(name, "calls_native.py", natives, "block_in_handler").ready()
    )
    order = ["on_signal", "<signal handler called>", "block_in_handler", "inner"]
    assert [
        function for function in functions_of(process["threads"][0]) if function in order
    ] == order


@pytest.mark.parametrize("name", ["python-3.8", "python-3.12"])
def test_a_smashed_stack_still_gives_the_python_frames(name, python, natives):
    target = python(name, "calls_native.py", natives, "smash_and_block").ready()
    process = dump(target.pid)
    assert python_stacks(process) == target.expected_stacks()
    assert any("place among the native frames is not known" in text for text in process["warnings"])
    (backtrace,) = debug("gdb", ["-p", target.pid], ["bt"])
    functions = [frame.function for frame in parse_backtrace(backtrace)]
    assert (
        "calls_native.outer" in functions
        and "smash_and_block" in functions
        and "warning" in backtrace
    )


def test_code_in_a_gap_between_a_files_segments_is_not_that_files(compiled, start):
    program = compiled("fills_gap.c", "-Wl,-z,max-page-size=65536")
    inner, outer, *_ = dump(start(program).core(), "--full")["threads"][0]["frames"]
    assert "module" not in inner, inner
    assert (outer["function"], outer["module"]) == ("main", str(program))
