"""Debuggers whose Python is broken, and attaching to a process that has the driver."""

import re
import subprocess

import matrix
import pytest
from debuggers import batch, debug, parse_backtrace, parse_threads
from targets import PROGRAMS, PYFRAMES, dump, environment, run, states_of

WITH_PYTHON = pytest.mark.parametrize("debugger", ["gdb", "cuda-gdb-12.1", "cuda-gdb-12.9"])
BREAKS_UNWINDER = "python gdb._execute_unwinders = lambda frame: 1"
PYTHON = "python-3.12"


def output_of(*command, env):
    return run(
        "prlimit", "--core=0", *command, env=env, stderr=subprocess.STDOUT, check=False
    ).stdout


def home_with_broken_unwinder(folder, debugger):
    for name in ".gdbinit", ".cuda-gdbinit":
        (folder / name).write_text(BREAKS_UNWINDER + "\n")
    return environment(HOME=folder, PYFRAMES_GDB=matrix.program(debugger))


def assert_whole(text):
    functions = [frame.function for frame in parse_backtrace(text)]
    assert {"hang_plain.inner", "hang_plain.<module>", "Py_BytesMain"} <= set(functions), text


@WITH_PYTHON
def test_the_unwinder_assertion_is_survived(debugger, python, tmp_path):
    target = python(PYTHON, "hang_plain.py").ready()
    env = home_with_broken_unwinder(tmp_path, debugger)
    attach = ["-batch", "-ex", "set width 0", "-ex", "thread apply all bt", "-p", target.pid]
    assert "py-unwind.c" in output_of(matrix.program(debugger), *attach, env=env)
    assert_whole(output_of(PYFRAMES, "cuda-gdb", *attach, env=env))
    assert_whole(output_of(PYFRAMES, "gdb", "-nx", "-iex", BREAKS_UNWINDER, *attach, env=env))

    assert "every frame" in run(PYFRAMES, "setup", env=env).stdout
    assert "every frame" in run(PYFRAMES, "setup", env=env).stdout
    assert_whole(output_of(matrix.program(debugger), *attach, env=env))
    run(PYFRAMES, "setup", "--remove", env=env)
    assert (tmp_path / ".cuda-gdbinit").read_text() == BREAKS_UNWINDER + "\n"

    core = [target.command[0], target.abort()]
    assert_whole(output_of(PYFRAMES, "cuda-gdb", *attach[:-2], *core, env=env))


@WITH_PYTHON
@pytest.mark.parametrize("name", ["PYTHONHOME", "PYTHONPATH"])
def test_a_foreign_python_setting_is_survived(debugger, name, python, tmp_path):
    target = python(PYTHON, "hang_plain.py").ready()
    (tmp_path / "encodings.py").write_text("raise ImportError('of another Python')")
    env = environment(PYFRAMES_GDB=matrix.program(debugger), **{name: tmp_path})
    attach = ["-nx", "-batch", "-ex", "set width 0", "-ex", "bt", "-p", target.pid]
    assert "#0" not in output_of(matrix.program(debugger), *attach, env=env)
    assert_whole(output_of(PYFRAMES, "cuda-gdb", *attach, env=env))
    started = output_of(
        PYFRAMES, "gdb", "-nx", "-batch", "-ex", "run", "--args", "/usr/bin/env", env=env
    )
    assert f"\n{name}={tmp_path}\n" in started and "PYFRAMES_SHIELD" not in started


def test_a_mismatched_libpython_is_survived(python, tmp_path):
    target = python(PYTHON, "hang_plain.py").ready()
    (tmp_path / "libpython3.11.so.1.0").symlink_to(
        matrix.ROOT / "python-2.7/lib/libpython2.7.so.1.0"
    )
    env = environment(LD_LIBRARY_PATH=tmp_path)
    attach = ["-nx", "-batch", "-ex", "set width 0", "-ex", "bt", "-p", target.pid]
    assert "#0" not in output_of("gdb", *attach, env=env)
    assert_whole(output_of(PYFRAMES, "gdb", *attach, env=env))


def test_the_toolkits_minimal_binary_is_preferred(python, tmp_path):
    target = python(PYTHON, "hang_plain.py").ready()
    (tmp_path / "cuda-gdb").symlink_to(matrix.program("cuda-gdb-12.9"))
    (tmp_path / "cuda-gdb-minimal").symlink_to(matrix.program("gdb-minimal"))
    env = environment(PYFRAMES_GDB=tmp_path / "cuda-gdb", PYTHONHOME="/nowhere")
    text = output_of(
        PYFRAMES,
        "cuda-gdb",
        "-nx",
        "-batch",
        "-ex",
        "set width 0",
        "-ex",
        "bt",
        "-p",
        target.pid,
        env=env,
    )
    assert "cuda-gdb-minimal is run in its place" in text
    assert_whole(text)


def test_a_debugger_that_cannot_be_saved_leads_to_dump(tmp_path):
    wrapper = tmp_path / "gdb"
    wrapper.write_text(f'#!/bin/sh\nPYTHONHOME=/nowhere exec {matrix.program("gdb")} "$@"\n')
    wrapper.chmod(0o755)
    result = run(PYFRAMES, "gdb", env=environment(PYFRAMES_GDB=wrapper), check=False)
    assert result.returncode == 1 and "pyframes dump" in result.stderr


@pytest.mark.parametrize("debugger", ["gdb", "cuda-gdb-12.1"])
def test_under_the_shield_stacks_and_stepping_are_the_stock_debuggers(debugger, natives, python):
    env = environment(PYFRAMES_SHIELD=1)
    target = python(PYTHON, "hang_deadlock.py").ready()
    commands = ["pyframes view off", "thread apply all bt"]
    ours, stock = (
        parse_threads(debug(debugger, ["-p", target.pid], commands, env=e)[1]) for e in (env, None)
    )
    for frames, stock_frames in zip(ours, stock, strict=True):
        # The shield costs the frames of tail calls, and ends each stack with pc 0.
        found = [frame.pc for frame in frames if frame.pc]
        remaining = iter(frame.pc for frame in stock_frames)
        assert all(pc in remaining for pc in found) and found[-1] == stock_frames[-1].pc
    code = f"import ctypes; ctypes.CDLL('{natives}').work(3)"
    steps = [
        "set breakpoint pending on",
        "break work",
        "run",
        "step",
        "next",
        "bt 2",
        "finish",
        "next",
        "next",
        "info locals",
    ]
    arguments = ["--args", matrix.program(PYTHON), "-c", code]
    assert (
        debug(debugger, arguments, steps, env=env)[3:]
        == debug(debugger, arguments, steps, load=None)[3:]
    )


@pytest.fixture
def in_driver(start, tmp_path):
    """A process that has loaded the real driver, and is held inside cuInit()."""

    def in_driver(with_backend=False, **settings):
        folder = tmp_path / f"driver-{with_backend}"
        folder.mkdir()
        for library in matrix.DRIVER.glob("libcuda*" if with_backend else "libcuda.so*"):
            run(
                "cp",
                "-P",
                "--link" if folder.stat().st_dev == library.lstat().st_dev else "-p",
                library,
                folder,
            )
        env = environment(LD_LIBRARY_PATH=folder, **settings)
        return start(matrix.program(PYTHON), PROGRAMS / "uses_driver.py", env=env).ready()

    return in_driver


@pytest.mark.parametrize("debugger", ["cuda-gdb-12.1", "cuda-gdb-12.9", "cuda-gdb-13.2"])
def test_an_attach_that_would_kill_the_job_is_refused_unless_forced(debugger, in_driver):
    target = in_driver(with_backend=True)
    env = environment(PYFRAMES_GDB=matrix.program(debugger))
    command = [PYFRAMES, "cuda-gdb", "-nx", "-batch", "-ex", "bt", "-p", target.pid]
    result = run(*command, env=env, check=False)
    assert (
        result.returncode == 1 and "--force" in result.stderr and "pyframes dump" in result.stderr
    )
    assert states_of(target.pid).strip("S") == "" and not result.stdout
    assert "SIGABRT" in output_of(*command, "--force", env=env)


def test_the_launcher_adopts_the_targets_tmpdir(python, tmp_path):
    target = python(PYTHON, "hang_plain.py", env=environment(TMPDIR=tmp_path)).ready()
    env = environment(PYFRAMES_GDB=matrix.program("cuda-gdb-12.1"))
    (shown,) = batch(
        [PYFRAMES, "cuda-gdb", "-nx", "{}", "-p", target.pid], ["show environment TMPDIR"], env=env
    )
    assert shown.strip() == f"TMPDIR = {tmp_path}"


def test_the_drivers_error_is_given_by_its_name(in_driver):
    target = in_driver()
    env = environment(PYFRAMES_GDB=matrix.program("cuda-gdb-12.1"))
    text = output_of(PYFRAMES, "cuda-gdb", "-nx", "-batch", "-ex", "bt", "-p", target.pid, env=env)
    assert "internal driver error" in text and "uses_driver.<module>" in text
    assert "has reported CUDBG_ERROR_INITIALIZATION_FAILURE" in text
    assert run(PYFRAMES, "doctor", "--error", "0x25").stdout == "CUDBG_ERROR_OS_RESOURCES\n"


@pytest.mark.parametrize("debugger", ["gdb-minimal", "gdb-10.2", "gdb-18.1", "cuda-gdb-13.2"])
def test_driver_frames_are_named_by_their_cfi(debugger, start):
    env = environment(LD_LIBRARY_PATH=matrix.DRIVER)
    target = start(matrix.program(PYTHON), PROGRAMS / "uses_driver.py", "inside", env=env).ready()
    names = [
        f["function"] for f in dump(target.pid)["threads"][0]["frames"] if "libcuda" in f["module"]
    ]
    table = run("readelf", "--debug-dump=frames", matrix.DRIVER / "libcuda.so.1").stdout
    starts = {f"libcuda.so.1+{int(start, 16):#x}" for start in re.findall(r" pc=(\w+)\.\.", table)}
    assert len(names) > 2 and set(names) - starts <= {"cuInit"}
    (backtrace,) = debug(debugger, [target.command[0], target.abort()], ["bt"])
    assert [f.function for f in parse_backtrace(backtrace) if f.function in names] == names
