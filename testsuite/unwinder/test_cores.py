"""Cores and processes as people really have them."""

import os
import random
import re
import shutil
import subprocess
import sys
from pathlib import Path

import matrix
import pytest
from debuggers import batch, debug
from targets import (
    PROGRAMS,
    PYFRAMES,
    children_of,
    dump,
    environment,
    frames_of,
    functions_of,
    python_stacks,
    run,
    states_of,
    wait_until,
)

PLAIN = [
    [
        (name, str(PROGRAMS / "crash_plain.py"), line)
        for name, line in (("inner", 5), ("outer", 8), ("<module>", 10))
    ]
]


def copy_interpreter(name, folder):
    """A copy that can be deleted, and the environment that makes it run."""
    folder.mkdir(exist_ok=True)
    program = Path(matrix.program(name)).resolve()
    home = program.parents[1]
    shutil.copy(program, folder)
    for library in re.findall(r"libpython\S+ => (\S+)", run("ldd", program).stdout):
        shutil.copy(library, folder)
    preload = " ".join(map(str, folder.glob("libpython*")))
    return folder / program.name, environment(PYTHONHOME=home, LD_PRELOAD=preload)


@pytest.mark.parametrize("name", ["python-2.7", "python-3.8", "python-debian", "python-3.14t"])
def test_a_core_from_gcore(name, python):
    target = python(name, "stacks.py").ready()
    debug("gdb", ["-p", target.pid], [f"gcore {target.folder}/made"], load=None)
    process = dump(target.folder / "made")
    assert python_stacks(process) == target.expected_stacks()
    assert process["warnings"] == [] and "fault" not in process and process["pid"] == target.pid


def test_the_core_of_a_shebang_script(start, tmp_path):
    script = tmp_path / "tool"
    script.write_text(f"#!{matrix.program('python-3.12')}\nimport os\nos.abort()\n")
    script.chmod(0o755)
    assert python_stacks(dump(start(script).core())) == [[("<module>", str(script), 3)]]


@pytest.mark.parametrize("tool", ["gzip", "zstd", "lz4", "xz"])
def test_a_compressed_core_whatever_its_name(tool, core_of, tmp_path):
    whole = core_of("python-3.12", "crash_plain.py").read_bytes()
    packed, scratch = tmp_path / "crash.dat", tmp_path / "scratch"
    scratch.mkdir()
    # In two streams, as parallel compressors write.
    parts = whole[:100000], whole[100000:]
    packed.write_bytes(
        b"".join(subprocess.check_output([tool, "-1", "-c"], input=part) for part in parts)
    )
    env = environment(TMPDIR=scratch)
    process = dump(packed, env=env)
    assert python_stacks(process) == PLAIN and process["warnings"] == []
    debugger = "cuda-gdb-13.2" if tool == "zstd" else "gdb"
    command = [PYFRAMES, "gdb", "-nx", "{}", matrix.program("python-3.12"), packed]
    (backtrace,) = batch(command, ["bt"], env={**env, "PYFRAMES_GDB": matrix.program(debugger)})
    assert "crash_plain.outer" in backtrace and not list(scratch.glob("pyframes*"))

    packed.write_bytes(packed.read_bytes()[: packed.stat().st_size * 3 // 4])
    assert "damaged or truncated" in dump(packed, env=env)["warnings"][0]
    refused = run(
        PYFRAMES, "dump", packed, env=environment(TMPDIR=tmp_path / "absent"), check=False
    )
    assert refused.returncode == 1 and "TMPDIR" in refused.stderr


@pytest.mark.parametrize("name", ["python-3.8", "python-3.11", "python-3.12", "python-3.14"])
def test_a_core_cut_short_by_a_size_limit(name, python, core_of):
    size = core_of(name, "crash_plain.py").stat().st_blocks * 512
    # The main stack is last in the file, and so is lost first.
    for limit in size - 100000, size // 2, 200000:
        process = dump(python(name, "crash_plain.py", core_limit=limit).core())
        assert "truncated" in process["warnings"][0] and process["fault"]["signal"] == "SIGSEGV"
        stack = frames_of(process["threads"][0])
        assert stack == PLAIN[0][: len(stack)] and process["threads"][0]["frames"]
        assert stack == PLAIN[0] or limit < size - 100000


def test_a_small_core_says_that_its_original_was_cut_short(python, core_of, tmp_path):
    size = core_of("python-3.12", "crash_plain.py").stat().st_blocks * 512
    core = python("python-3.12", "crash_plain.py", core_limit=size - 100000).core()
    run(PYFRAMES, "dump", "--core", tmp_path / "small", core)
    assert "made from another: the core is truncated" in dump(tmp_path / "small")["warnings"][0]


def test_damage_anywhere_in_a_core_is_survived(core_of, tmp_path):
    whole = core_of("python-3.12", "crash_plain.py").read_bytes()
    chance = random.Random(2)
    for round_ in range(40):
        damaged = bytearray(whole)
        reach = len(whole) if round_ % 2 else 20000
        for _ in range(reach // 300):
            at = chance.randrange(reach - 8) & ~7
            source = chance.randrange(len(whole) - 8) & ~7
            damaged[at : at + 8] = chance.choice([whole[source : source + 8], chance.randbytes(8)])
        (tmp_path / "core").write_bytes(damaged)
        result = run(PYFRAMES, "dump", "--locals", "--json", tmp_path / "core", check=False)
        # The status is also 1 if the process that was reading it has crashed.
        assert result.returncode == 0 or re.search(
            "not (a|the) core|truncated before", result.stderr
        ), result.stderr
    shutil.rmtree(tmp_path)


@pytest.mark.parametrize("name", matrix.PYTHONS)
def test_python_frames_come_out_of_a_core_with_no_binaries(name, start, tmp_path):
    program, env = copy_interpreter(name, tmp_path / "gone")
    target = start(program, PROGRAMS / "stacks.py", env=env).ready()
    core = target.abort()
    shutil.rmtree(program.parent)
    process = dump(core, "--locals")
    assert python_stacks(process) == target.expected_stacks()
    assert any(f"{program.parent}/" in text and "not found" in text for text in process["warnings"])
    thread = next(thread for thread in process["threads"] if thread["name"] == "through C")
    assert [f["locals"] for f in thread["frames"] if f.get("function") == "through_c"][:2] == [
        {"depth": "0"},
        {"depth": "1"},
    ]


def test_a_core_from_another_machine(start, tmp_path, natives):
    program, env = copy_interpreter("python-3.12", tmp_path / "there with spaces")
    library = shutil.copy(natives, program.parent)
    target = start(
        program, PROGRAMS / "calls_native.py", library, "returns_plainly", env=env
    ).ready()
    live = dump(target.pid)
    core = target.abort()
    root = tmp_path / "root"
    moved = root / program.parent.relative_to("/")
    moved.parent.mkdir(parents=True)
    program.parent.rename(moved)
    process = dump(core, "--sysroot", root)
    # The copy has no sources.
    for frame in (frame for thread in live["threads"] for frame in thread["frames"]):
        frame.pop("text", None)
    assert [t["frames"] for t in process["threads"]] == [t["frames"] for t in live["threads"]]
    assert process["warnings"] == []

    exe = shutil.move(moved / program.name, tmp_path / "elsewhere")
    assert dump(core, "--sysroot", root, "--exe", exe)["warnings"] == []
    wrong = dump(core, "--sysroot", root, "--exe", matrix.program("python-3.11"))
    assert python_stacks(wrong) == target.expected_stacks()
    assert any("is not the executable" in text for text in wrong["warnings"])


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_a_library_that_was_replaced_is_never_used(build_id, python, compiled, tmp_path):
    flags = ["-shared", "-fPIC", f"-Wl,--build-id={build_id}"]
    library = Path(shutil.copy(compiled("natives.c", *flags), tmp_path / "library.so"))
    target = python("python-3.12", "calls_native.py", library, "returns_plainly").ready()
    library.unlink()
    shutil.copy(compiled("natives.c", *flags, "-Dblock=impostor", "-Dcounter=other"), library)
    assert "block" in functions_of(dump(target.pid)["threads"][0])
    process = dump(target.abort())
    assert "impostor" not in str(process) and python_stacks(process) == target.expected_stacks()
    assert any(str(library) in text and "build id" in text for text in process["warnings"])


@pytest.mark.parametrize("name", ["python-2.7", "python-3.12"])
def test_a_process_whose_interpreter_was_deleted(name, start, tmp_path):
    program, env = copy_interpreter(name, tmp_path / "gone")
    target = start(program, PROGRAMS / "stacks.py", env=env).ready()
    shutil.rmtree(program.parent)
    # Without the capability for /proc/PID/map_files, a library is read from memory.
    weakened = (
        ["setpriv", "--bounding-set=-sys_admin,-checkpoint_restore"] if os.geteuid() == 0 else []
    )
    assert "warning" not in run(*weakened, PYFRAMES, "dump", target.pid).stderr
    assert python_stacks(dump(target.pid)) == target.expected_stacks()
    assert "stacks.main" in debug("gdb", ["-p", target.pid], ["bt"])[0]


@pytest.mark.parametrize("name", ["python-3.8", "python-3.12"])
def test_a_process_in_other_namespaces(name, start, tmp_path):
    program, env = copy_interpreter(name, tmp_path / "real")
    decoy, _ = copy_interpreter("python-3.10", tmp_path / "seen")
    decoy.rename(decoy.with_name(program.name))
    inside = f"mount --bind {program.parent} {decoy.parent} && "
    inside += f"exec {decoy.parent}/{program.name} {PROGRAMS}/stacks.py"
    unshare = [
        "unshare",
        "--mount",
        "--pid",
        "--fork",
        "--kill-child",
        *(["-r"] if os.geteuid() else []),
    ]
    target = start(*unshare, "sh", "-c", inside, env=env).ready()
    (pid,) = children_of(target.pid)
    wait_until(lambda: set(states_of(pid)) == {"S"})
    process = dump(pid)
    assert python_stacks(process) == target.expected_stacks() and process["warnings"] == []
    assert sorted(t["tid"] for t in process["threads"]) == sorted(
        map(int, os.listdir(f"/proc/{pid}/task"))
    )


def test_a_process_whose_main_thread_has_exited(start):
    code = "import ctypes, os, threading\ndef rest(): os.read(0 * os.write(1, b'\\n'), 1)\n"
    code += "threading.Thread(target=rest).start(); ctypes.CDLL(None).pthread_exit(None)"
    assert "rest" in functions_of(dump(start(sys.executable, "-c", code).ready().pid)["threads"][0])


@pytest.fixture
def split_library(natives, tmp_path):
    """natives.c without its debug information, the file that has it, and their build id."""
    library, debug_file = tmp_path / "split.so", tmp_path / "split.debug"
    run("objcopy", "--only-keep-debug", natives, debug_file)
    run("objcopy", "--strip-all", f"--add-gnu-debuglink={debug_file}", natives, library)
    return (
        library,
        debug_file,
        re.search(r"Build ID: (\w+)", run("readelf", "-n", library).stdout)[1],
    )


def test_debug_files_are_found_by_link_by_build_id_and_by_debuginfod(
    split_library, python, compiled, tmp_path
):
    library, debug_file, build_id = split_library
    target = python("python-3.12", "calls_native.py", library, "returns_plainly").ready()

    def has_lines(*options, **env):
        frames = dump(target.pid, *options, env=environment(**env))["threads"][1]["frames"]
        return any(
            f.get("function") == "block_thread" and f["file"].endswith("natives.c") for f in frames
        )

    assert has_lines()
    by_id = tmp_path / "root/usr/lib/debug/.build-id" / build_id[:2] / f"{build_id[2:]}.debug"
    served = tmp_path / "server/buildid" / build_id / "debuginfo"
    for path in by_id, served:
        path.parent.mkdir(parents=True)
        shutil.copy(debug_file, path)
    shutil.copy(compiled("natives.c", "-shared", "-fPIC", "-O2"), debug_file)
    assert not has_lines(DEBUGINFOD_CACHE_PATH=tmp_path / "cache")
    assert "is not the debug file" in dump(target.pid)["warnings"][0]
    assert has_lines("--sysroot", tmp_path / "root")
    assert has_lines(
        DEBUGINFOD_CACHE_PATH=tmp_path / "cache", DEBUGINFOD_URLS=f"file://{tmp_path}/server"
    )


def test_jit_code_is_found_in_a_stripped_llvmlite(python, tmp_path):
    ask = "import llvmlite; print(llvmlite.__path__[0])"
    package = Path(run(matrix.program("python-3.12"), "-c", ask).stdout.strip())
    shutil.copytree(package, tmp_path / "llvmlite")
    run("strip", tmp_path / "llvmlite/binding/libllvmlite.so")
    env = environment(PYTHONPATH=tmp_path, LD_LIBRARY_PATH=package.parents[2])
    core = python("python-3.12", "crash_njit_debug.py", env=env).core()
    assert functions_of(dump(core)["threads"][0])[:3] == [
        "crash_njit_debug.store",
        "crash_njit_debug.scatter",
        "main",
    ]
    assert (
        "crash_njit_debug.py:12" in debug("gdb", [matrix.program("python-3.12"), core], ["bt"])[0]
    )
