"""Each of doctor's checks, with its fault planted and without."""

import json
import os
import shutil
import socket
import tempfile
from pathlib import Path

import matrix
import pytest
from targets import PROGRAMS, PYFRAMES, environment, run, states_of, wait_until

IDS = "ptrace tmpdir open-files memory processes driver backend".split()
IDS += "mps checkpoint watchdog debugger core-dumps".split()
NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
SLEEP = ["sh", "-c", "echo; exec sleep 3600"]
VERSION = os.readlink(matrix.DRIVER / "libcuda.so.1").removeprefix("libcuda.so.")


def doctor(*pid, before=(), **settings):
    result = run(
        *before, PYFRAMES, "doctor", "--json", *pid, env=environment(**settings), check=False
    )
    checks = {check["id"]: check for check in json.loads(result.stdout)["checks"]}
    assert list(checks) == IDS and all(check["detail"] for check in checks.values())
    assert result.returncode == any(check["status"] == "blocker" for check in checks.values())
    assert all("fix" in c for c in checks.values() if c["status"] in ("warning", "blocker"))
    return checks


def assert_says(check, status, *words):
    assert check["status"] == status and all(str(word) in check["detail"] for word in words), check


def test_a_sound_process_passes_and_is_not_touched(start, tmp_path):
    target = start(*SLEEP, env=environment(TMPDIR=tmp_path)).ready()
    before = Path(f"/proc/{target.pid}/status").read_text()
    checks = doctor(target.pid, TMPDIR=f"{tmp_path}/.")
    others = {c["id"]: c["status"] for c in checks.values() if c["status"] != "ok"}
    assert others == dict.fromkeys(["driver", "backend", "checkpoint", "watchdog"], "skipped")
    assert (
        Path(f"/proc/{target.pid}/status").read_text().split("volun")[1:]
        == before.split("volun")[1:]
    )
    assert doctor()["ptrace"]["status"] == "ok" and not (tmp_path / "cuda-dbg").exists()
    assert run(PYFRAMES, "doctor", 2**22 + 1, check=False).returncode == 1


def test_ptrace(start):
    without_capability = ["setpriv", "--bounding-set=-sys_ptrace"]
    other = start(*NOBODY, *SLEEP).ready()
    assert_says(doctor(other.pid)["ptrace"], "ok", "another user")
    assert_says(doctor(other.pid, before=without_capability)["ptrace"], "blocker", "another user")
    code = "import ctypes; ctypes.CDLL(None).prctl(4, 0); input('\\n')"
    hidden = start(*without_capability, matrix.program("python-debian"), "-c", code).ready()
    assert_says(doctor(hidden.pid, before=without_capability)["ptrace"], "blocker", "not dumpable")
    tracer = start(matrix.program("gdb"), "-q", "-nx", "-p", other.pid)
    wait_until(lambda: states_of(other.pid) == "t")
    assert_says(doctor(other.pid)["ptrace"], "blocker", f"{tracer.pid} (gdb)")


def test_a_different_tmpdir_is_found_in_any_process(start, tmp_path):
    folder = tmp_path / "job's scratch"
    folder.mkdir()
    target = start(*SLEEP, env=environment(TMPDIR=folder)).ready()
    check = doctor(target.pid, TMPDIR="/var/tmp")["tmpdir"]
    assert_says(check, "blocker", folder, "/var/tmp")
    pasted = run("sh", "-c", check["fix"].replace("cuda-gdb -p", "sh -c 'echo $TMPDIR'")).stdout
    assert pasted == f"{folder}\n"
    folder.rmdir()
    assert_says(doctor(target.pid, TMPDIR=folder)["tmpdir"], "blocker", "missing")


@pytest.mark.parametrize(
    ("options", "words", "status"),
    [
        ("rw", "different folders", "ok"),
        ("noexec", "noexec", "warning"),
        ("ro", "read-only", "blocker"),
        ("size=4k", "nearly full", "warning"),
        ("nr_inodes=1", "is full", "blocker"),
    ],
)
def test_a_tmpdir_is_seen_from_the_targets_mount_namespace(options, words, status, start, tmp_path):
    folder = tmp_path / "private"
    folder.mkdir()
    script = f"mount -t tmpfs -o {options} none {folder} && echo && exec sleep 3600"
    target = start("unshare", "-m", "sh", "-c", script, env=environment(TMPDIR=folder)).ready()
    assert_says(doctor(target.pid, TMPDIR=folder)["tmpdir"], "blocker", words)
    through = doctor(target.pid, TMPDIR=f"/proc/{target.pid}/root{folder}")["tmpdir"]
    assert through["status"] == status


def test_a_tmpdir_that_is_not_the_targets_to_write(start, shared_folder):
    target = start(*NOBODY, *SLEEP, env=environment(TMPDIR=shared_folder)).ready()
    assert_says(doctor(target.pid, TMPDIR=shared_folder)["tmpdir"], "blocker", "not writable")
    shared_folder.chmod(0o1777)
    assert_says(doctor(target.pid, TMPDIR=shared_folder)["tmpdir"], "ok")
    (shared_folder / "cuda-dbg").mkdir(0o700)
    assert_says(
        doctor(target.pid, TMPDIR=shared_folder)["tmpdir"], "blocker", "cuda-dbg is owned by user 0"
    )
    run("sh", "-c", doctor(target.pid, TMPDIR=shared_folder)["tmpdir"]["fix"].removeprefix("sudo "))
    # Another user's folder, as their cuda-gdb would have made it.
    (shared_folder / "cuda-dbg").chmod(0o777)
    check = doctor(target.pid, TMPDIR=shared_folder)["tmpdir"]
    assert check["status"] == "ok" and "fix" not in check
    launch = [
        PYFRAMES,
        "cuda-gdb",
        "-nx",
        "-batch",
        "-ex",
        "show environment TMPDIR",
        "-p",
        target.pid,
    ]
    result = run(*launch, env=environment(PYFRAMES_GDB=matrix.program("gdb"), TMPDIR="/var/tmp"))
    assert (
        "TMPDIR = /var/tmp" in result.stdout and f"TMPDIR={shared_folder} cuda-gdb" in result.stderr
    )


@pytest.mark.parametrize(
    ("name", "limit"),
    [
        ("open-files", "--nofile=12:"),
        ("memory", "--as=30000000:"),
        ("processes", "--nproc=2:"),
        ("core-dumps", "--core=0:"),
    ],
)
def test_each_limit(name, limit, start):
    target = start(*(NOBODY if name == "processes" else []), *SLEEP).ready()
    as_target = NOBODY if name == "processes" else []
    assert doctor(target.pid)[name]["status"] == "ok"
    run(*as_target, "prlimit", "--pid", target.pid, limit)
    check = doctor(target.pid)[name]
    assert check["status"] == "warning"
    if name == "core-dumps":
        assert "CUDA_ENABLE_COREDUMP_ON_EXCEPTION=1" in check["fix"]
    else:
        run(*as_target, "sh", "-c", check["fix"])
        assert doctor(target.pid)[name]["status"] == "ok"


@pytest.fixture
def stand_in(tmp_path):
    """Checks on a made-up /proc and /sys, for what this kernel lacks or a test must not change."""

    def stand_in(files, **settings):
        status = "Name:\tjob\nState:\tS\nUid:\t1000\t1000\nGid:\t1\t1\nThreads:\t1\nCapEff:\t0\n"
        root = Path(tempfile.mkdtemp(dir=tmp_path))
        usual = {"proc/7/status": status, "proc/self/status": status, "proc/7/environ": ""}
        for name, text in {**usual, **files}.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            if "/fd/" in name:
                (root / name).symlink_to(text)
            else:
                (root / name).write_text(text)
        return doctor(7, PYFRAMES_SYSTEM_ROOT=root, **settings)

    return stand_in


@pytest.mark.parametrize("scope", range(4))
def test_yama(scope, stand_in):
    check = stand_in({"proc/sys/kernel/yama/ptrace_scope": f"{scope}\n"})["ptrace"]
    assert_says(check, "blocker" if scope else "ok", f"ptrace_scope is {scope}")


@pytest.mark.parametrize("is_tight", [False, True])
@pytest.mark.parametrize("version", [1, 2])
def test_the_limits_of_a_cgroup_further_up(version, is_tight, stand_in):
    used = str(4 << 30 if is_tight else 1 << 30)
    tasks = {"pids.max": "100", "pids.current": "99" if is_tight else "9"}
    if version == 2:
        values = {
            "memory.max": str(4 << 30),
            "memory.current": used,
            "step/memory.max": "max",
            **tasks,
        }
        files = {f"sys/fs/cgroup/job/{name}": text for name, text in values.items()}
    else:
        values = {"memory.limit_in_bytes": str(4 << 30), "memory.usage_in_bytes": used, **tasks}
        files = {
            f"sys/fs/cgroup/{name.split('.')[0]}/job/{name}": text for name, text in values.items()
        }
    member = "0::/job/step\n" if version == 2 else "4:memory:/job/step\n3:pids:/job\n0::/\n"
    checks = stand_in({"proc/7/cgroup": member, **files})
    assert_says(checks["memory"], "warning" if is_tight else "ok", "of 4096 MiB")
    assert_says(checks["processes"], "warning" if is_tight else "ok", "of 100")


HAS_GPU = {"proc/7/fd/5": "/dev/nvidia1"}


def with_module(version):
    text = f"NVRM version: NVIDIA UNIX x86_64 Kernel Module  {version}  Tue Mar  5 2024\n"
    return {"proc/driver/nvidia/version": text}


def mapping(*paths):
    rows = [f"{n}000-{n + 1}000 r--p 00000000 08:01 {n}  {p}\n" for n, p in enumerate(paths, 1)]
    return {"proc/7/maps": "".join(rows)}


@pytest.mark.parametrize(
    ("kernel", "more", "status"),
    [
        ("550.54.15", {}, "ok"),
        ("570.86.10", {}, "blocker"),
        ("535.104.05", {"proc/7/fd/5": "/dev/nvidiactl"}, "warning"),
        ("535.104.05", HAS_GPU, "ok"),
    ],
)
def test_the_driver_against_the_kernel_module(kernel, more, status, stand_in):
    """A newer libcuda may be a forward-compatible one, though its path does not say so."""
    files = with_module(kernel) | mapping("/.singularity.d/libs/libcuda.so.550.54.15") | more
    assert_says(stand_in(files)["driver"], status, kernel, "550.54.15")


def test_wsl_has_two_libcudas_and_no_module(stand_in):
    files = mapping(
        "/usr/lib/wsl/lib/libcuda.so.550.65", "/usr/lib/wsl/drivers/n/libcuda.so.551.86"
    )
    assert_says(stand_in(files)["driver"], "blocker", "also mapped")
    checks = stand_in(files | {"proc/sys/kernel/osrelease": "5.15.167.4-microsoft-standard-WSL2\n"})
    assert_says(checks["driver"], "ok", "WSL2", "EnableInterface")
    assert checks["backend"]["status"] == "warning"


@pytest.mark.parametrize(
    ("version", "theirs", "ours", "status", "words"),
    [
        ("550.54.15", "1", "", "ok", "needs no"),
        ("550.54.15", "0", "1", "blocker", "not for its driver"),
        ("580.65.06", "1", "", "blocker", "ignore"),
    ],
)
def test_the_legacy_backend_needs_no_library(version, theirs, ours, status, words, stand_in):
    files = mapping(f"/nowhere/libcuda.so.{version}")
    files["proc/7/environ"] = f"CUDBG_USE_LEGACY_DEBUGGER={theirs}\0"
    assert_says(stand_in(files, CUDBG_USE_LEGACY_DEBUGGER=ours)["backend"], status, words)
    assert b"CUDBG_USE_LEGACY_DEBUGGER" not in (matrix.DRIVER / "libcuda.so.1").read_bytes()


def with_tool(folder, name, output):
    (folder / name).write_text(f"#!/bin/sh\nprintf '{output}'\n")
    (folder / name).chmod(0o755)
    return {"PATH": folder}


def test_a_checkpointed_process_has_the_drivers_threads_and_no_gpu(stand_in, tmp_path):
    idle = with_module("570.86.10") | mapping("/usr/lib/libcuda.so.570.86.10")
    started = idle | {"proc/7/task/9/comm": "cuda00001400006\n"}
    assert stand_in(idle, PATH=tmp_path)["checkpoint"]["status"] == "skipped"
    assert_says(stand_in(started | HAS_GPU, PATH=tmp_path)["checkpoint"], "ok", "has a GPU open")
    assert_says(stand_in(started, PATH=tmp_path)["checkpoint"], "warning", "or it is checkpointed")
    for state, status in ("checkpointed", "blocker"), ("running", "ok"):
        tool = with_tool(tmp_path, "cuda-checkpoint", state)
        assert_says(stand_in(started, **tool)["checkpoint"], status, state)


@pytest.mark.parametrize(("minor", "status"), [(1, "warning"), (0, "ok")])
def test_a_display_matters_on_a_gpu_that_is_in_use(minor, status, stand_in, tmp_path):
    rows = "00000000:3B:00.0, Enabled\\n00000000:5E:00.0, Disabled\\n"
    facts = {"proc/driver/nvidia/gpus/0000:3b:00.0/information": f"Device Minor: \t {minor}\n"}
    check = stand_in(HAS_GPU | facts, **with_tool(tmp_path, "nvidia-smi", rows))["watchdog"]
    assert_says(check, status, "display")
    assert "5E:00" not in check["detail"]


def test_a_driver_that_is_a_client_of_mps(start, tmp_path):
    def job(*code):
        python = [matrix.program("python-debian"), "-c", "; ".join([*code, "input('\\n')"])]
        return start(*python, env=environment(CUDA_MPS_PIPE_DIRECTORY=tmp_path / "mps")).ready()

    def check(target):
        return doctor(target.pid, PATH=tmp_path)["mps"]

    loads = f"import ctypes; ctypes.CDLL('{matrix.DRIVER}/libcuda.so.1')"
    connects = "import socket; s = socket.socket(socket.AF_UNIX); s.connect('{}')"
    (tmp_path / "mps").mkdir()
    with socket.socket(socket.AF_UNIX) as daemon, socket.socket(socket.AF_UNIX) as other:
        other.bind(f"{tmp_path}/mps-not")
        other.listen()
        bystander = job(loads, connects.format(other.getsockname()))
        with other.accept()[0]:
            assert_says(check(bystander), "ok", "No MPS")
        daemon.bind(f"{tmp_path}/mps/control")
        daemon.listen()
        assert_says(check(job()), "ok", "has not loaded libcuda")
        assert_says(check(bystander), "warning", tmp_path)
        client = job(loads, connects.format(daemon.getsockname()))
        with daemon.accept()[0]:
            assert_says(check(client), "blocker", "is a client")


def test_an_empty_tmpdir_is_the_root_to_cuda_gdb():
    assert_says(doctor(TMPDIR="")["tmpdir"], "warning", "empty")


@pytest.fixture
def with_driver(start, shared_folder):
    def with_driver(*before, path=""):
        shutil.copy(matrix.DRIVER / "libcuda.so.1", shared_folder)
        shutil.copy(PROGRAMS / "uses_driver.py", shared_folder)
        env = environment(LD_LIBRARY_PATH=f"{shared_folder}:{path or shared_folder}")
        return start(
            *before, matrix.program("python-debian"), shared_folder / "uses_driver.py", env=env
        ).ready()

    return with_driver


def test_another_copy_of_the_driver(with_driver, natives, tmp_path):
    target = with_driver(path=tmp_path)
    assert_says(doctor(target.pid)["driver"], "ok", VERSION)
    shutil.copy(natives, tmp_path / "libcuda.so.530.30.02")
    (tmp_path / "libcuda.so.1").symlink_to("libcuda.so.530.30.02")
    assert_says(doctor(target.pid)["driver"], "warning", VERSION, tmp_path, "530.30.02")


def test_the_backend(with_driver, natives, shared_folder):
    target, link = with_driver(), shared_folder / "libcudadebugger.so.1"

    def check_with(library, version):
        link.unlink(missing_ok=True)
        link.symlink_to(shutil.copy(library, shared_folder / f"libcudadebugger.so.{version}"))
        return doctor(target.pid)["backend"]

    assert_says(doctor(target.pid)["backend"], "blocker", "not on its library path")
    assert_says(check_with(natives, VERSION), "ok", "loads")
    assert_says(check_with(natives, "550.54.15"), "blocker", "550.54.15", VERSION)
    assert_says(check_with(__file__, VERSION), "blocker", "does not load")
    assert_says(check_with(matrix.DRIVER / link.name, VERSION), "blocker", "would kill the job")
    assert target.process.poll() is None


def test_the_backend_is_loaded_with_no_more_than_the_target_has(with_driver, shared_folder):
    shared_folder.chmod(0o1777)
    facts = "cat /proc/self/status /proc/$PPID/environ; env; readlink /proc/self/ns/mnt"
    script = f"({facts}) >{shared_folder}/seen"
    source = (
        f'#include <stdlib.h>\n__attribute__((constructor)) void f(void) {{ system("{script}"); }}'
    )
    run(
        "cc",
        "-shared",
        "-fPIC",
        "-xc",
        "-",
        "-o",
        shared_folder / "libcudadebugger.so.1",
        input=source,
    )
    target = with_driver("unshare", "-m", *NOBODY)
    assert_says(doctor(target.pid, SECRET="swordfish")["backend"], "ok", "loads")
    seen = (shared_folder / "seen").read_text()
    assert "Uid:\t65534\t65534\t65534" in seen and "CapPrm:\t0000000000000000" in seen
    assert "swordfish" not in seen and os.readlink(f"/proc/{target.pid}/ns/mnt") in seen


def test_the_debuggers(tmp_path):
    minimal = matrix.program("gdb-minimal")
    assert_says(doctor(PYFRAMES_GDB=minimal)["debugger"], "ok", "Python works", "has no Python")
    broken = doctor(PYFRAMES_GDB=minimal, PYTHONHOME="/nowhere")["debugger"]
    assert_says(broken, "warning", "broken Python")
    assert_says(doctor(PATH=tmp_path)["debugger"], "blocker", "no gdb")
    (tmp_path / "gdb").write_text("#!/bin/sh\nexec /bin/sleep 3600\n")
    (tmp_path / "gdb").chmod(0o755)
    assert_says(doctor(PATH=tmp_path)["debugger"], "warning", "no answer")
