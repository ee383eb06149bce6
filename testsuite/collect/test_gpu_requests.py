"""`dump --gpu` against a stand-in for the driver, and the settings against the real one."""
# Fixtures that are imported look unused, and then redefined.
# ruff: noqa: F811

import json
import os
import pty
import select
import shutil
import signal
import socket
import subprocess

import matrix
import pytest
from cli.test_doctor import doctor
from cuda.test_gpu_faults import troubles  # noqa: F401
from gpu_dumps import Warp, write
from targets import (
    PROGRAMS,
    PYFRAMES,
    TIME_LIMIT,
    children_of,
    dump,
    environment,
    line_with,
    run,
    states_of,
    wait_until,
)

FLAGS, FILE, PIPE = (f"CUDA_COREDUMP_{name}" for name in ("GENERATION_FLAGS", "FILE", "PIPE"))
ON_REQUEST = "CUDA_ENABLE_USER_TRIGGERED_COREDUMP"
ON_EXCEPTION = "CUDA_ENABLE_COREDUMP_ON_EXCEPTION"
HOST_CORE = "CUDA_ENABLE_CPU_COREDUMP_ON_EXCEPTION"
SKIP_GLOBAL_MEMORY, SKIP_ABORT = 2, 16


@pytest.fixture(scope="session")
def fake_driver(compiled):
    built = compiled("fake_driver.c", "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1")
    return shutil.copy(built, built.with_name("libcuda.so.1"))


@pytest.fixture
def job(start, fake_driver, troubles, tmp_path):
    launcher = int.from_bytes(b"TID?", "little")
    model = write(tmp_path / "model", *troubles.hang(), attrHostTid=launcher)
    program = [matrix.program("python-3.12"), PROGRAMS / "serves_dumps.py", fake_driver, model]

    def job(way="plain", before=(), **settings):
        usual = {ON_REQUEST: 1, FLAGS: "skip_abort", "CUDA_MPS_PIPE_DIRECTORY": tmp_path}
        env = environment(FAKE_DRIVER="block", **usual | settings)
        return start(*before, *program, way, env=env, core_limit=0).ready()

    return job


def requests_to(target):
    log = target.folder / "requests"
    return len(log.read_text()) if log.exists() else 0


def assert_has_the_hang(process):
    (kernel,) = process["kernels"]
    assert (kernel["kernel"], kernel["count"], kernel["host_tid"]) == ("hangs", 256, process["pid"])


def failure_of(target, *options):
    result = run(PYFRAMES, "dump", "--gpu", *options, target.pid, check=False)
    assert result.returncode == 1 and "python step at" in result.stdout, result
    return result.stderr


def test_one_report_has_the_warps_and_the_line_that_waits_for_them(job):
    target = job()
    result = run(PYFRAMES, "why", "--gpu", target.pid)
    waiting = f"in step at {PROGRAMS}/serves_dumps.py:{line_with('serves_dumps.py', '# waits')}"
    assert f"{waiting} is waiting for the GPU, in cuCtxSynchronize" in result.stdout
    assert (
        f"64 in hangs at {PROGRAMS}/troubles.cu:{line_with('troubles.cu', 'spins')}"
        in result.stdout
    )
    assert f"Host thread {target.pid} launched the kernel; it is now {waiting}" in result.stdout
    (left,) = target.folder.glob("*.nvcudmp")
    assert str(left) in result.stderr
    # The first dump is not taken for the second, which has its name.
    assert_has_the_hang(dump(target.pid, "--gpu"))
    assert requests_to(target) == 2 and target.process.poll() is None


@pytest.mark.parametrize(
    "settings",
    [
        {PIPE: "../pipe [%h].%p.%t", FILE: "/proc/self/cwd/../%p*%t"},
        {FLAGS: "gzip_compress,skip_abort"},
        {FILE: "| gzip -1 > packed.gz"},
    ],
    ids=["templates", "compressed", "command"],
)
def test_the_dump_is_found_wherever_it_goes(settings, job, tmp_path):
    settings = {k: v.replace("/proc/self/cwd/..", str(tmp_path)) for k, v in settings.items()}
    assert_has_the_hang(dump(job(**settings).pid, "--gpu"))


def test_in_a_container_the_names_have_its_pid_and_host(job, tmp_path):
    script = f'hostname inner; mount -t tmpfs none {tmp_path}/own; exec "$@"'
    (tmp_path / "own").mkdir()
    settings = {PIPE: tmp_path / "own/pipe-%h-%p", FILE: tmp_path / "own/dump-%h-%p"}
    outer = job(before=["unshare", "-mupf", "sh", "-c", script, "sh"], **settings)
    process = dump(children_of(outer.pid)[0], "--gpu")
    assert_has_the_hang(process)
    assert f"{tmp_path}/own/dump-inner-1" in process["warnings"][0]


def test_a_job_that_the_driver_would_end_is_asked_only_by_force(job):
    target = job(**{FLAGS: "skip_global_memory, skip_abort"})
    assert "lacks skip_abort" in failure_of(target) and requests_to(target) == 0
    assert_has_the_hang(dump(target.pid, "--gpu", "--force"))
    assert target.process.wait(TIME_LIMIT) == -signal.SIGABRT


def test_a_released_driver_is_asked_only_by_force(job, fake_driver, tmp_path):
    target = job(LD_PRELOAD=shutil.copy(fake_driver, tmp_path / "libcuda.so.580.178.04"))
    assert "its GPU work would fail" in failure_of(target) and requests_to(target) == 0
    assert_has_the_hang(dump(target.pid, "--gpu", "--force"))


@pytest.mark.parametrize("dumps", [0, 1])
def test_the_drivers_abort_leads_to_its_dump_and_its_thread_launches_nothing(
    dumps, fake_driver, troubles, start, tmp_path
):
    code = f"import ctypes\nctypes.CDLL({str(fake_driver)!r}).cuCtxSynchronize()"
    env = environment(FAKE_DRIVER="block", FAKE_DRIVER_ABORTS=1, **{ON_EXCEPTION: dumps})
    target = start(matrix.program("python-3.12"), "-c", code, env=env).ready()
    target.process.stdin.close()
    fault = dump(core := target.core())["fault"]
    caller = f"Thread {target.pid} is in cuCtxSynchronize, under <module> at <string>:2"
    assert ("once it has written a GPU dump" in fault["summary"]) == bool(dumps)
    assert (caller in fault["summary"]) == bool(dumps)
    case = troubles.dump_of("strays", Warp(troubles.at("strays", "STG"), faulting_lane=0))
    path = write(tmp_path / "gpu", *case, host_tid=fault["tid"], attrHostTid=fault["tid"])
    summary = dump(path, core)["fault"]["summary"]
    assert caller in summary and "launched the kernel" not in summary


def test_no_request_is_made_that_may_harm_or_cannot_be_answered(job, tmp_path):
    (tmp_path / "mps").mkdir()
    with socket.socket(socket.AF_UNIX) as daemon:
        daemon.bind(str(tmp_path / "mps/control"))
    os.mkfifo(tmp_path / "stream")
    sharer, stopped = job(**{PIPE: tmp_path / "shared"}), job()
    stopped.process.send_signal(signal.SIGSTOP)
    wait_until(lambda: set(states_of(stopped.pid)) == {"T"})
    for target, words in [
        (job(**{ON_REQUEST: 0}), f"not started with {ON_REQUEST}=1"),
        (job("late-flags", **{FLAGS: ""}), "set skip_abort itself"),
        (job(CUDA_MPS_PIPE_DIRECTORY=tmp_path / "mps"), "every other client would fault"),
        (job(**{PIPE: tmp_path / "shared"}), f"process {sharer.pid} has the same pipe"),
        (job(**{FILE: "| ssh store 'cat > $(date)'"}), "piped to a command"),
        (job(**{FILE: tmp_path / "stream"}), "no plain file"),
        (job(**{FILE: "missing/dump"}), "is missing"),
        (stopped, "is stopped"),
    ]:
        assert words in failure_of(target) and requests_to(target) + requests_to(sharer) == 0


def test_a_request_that_is_not_taken_in_time_is_withdrawn(job):
    target = job("deaf")
    assert "withdrawn" in failure_of(target, "--timeout", "0.1")
    pipe = os.open(next(target.folder.glob("corepipe*")), os.O_RDONLY | os.O_NONBLOCK)
    assert not select.select([pipe], [], [], 0)[0]
    os.close(pipe)


def test_half_a_dump_is_not_reported(job):
    assert "ended before its GPU dump was complete" in failure_of(job("dies"))


def test_a_terminal_shows_progress_until_the_dump_is_whole(job):
    target = job("halting")
    ours, theirs = pty.openpty()
    command = [PYFRAMES, "dump", "--json", "--gpu", str(target.pid)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=theirs) as asking:
        shown = b""
        while b"0 MiB written" not in shown:
            assert select.select([ours], [], [], TIME_LIMIT)[0], shown
            shown += os.read(ours, 4096)
        target.process.stdin.write(b"\n")
        assert_has_the_hang(json.loads(asking.communicate(timeout=TIME_LIMIT)[0])["processes"][0])
    os.close(ours)
    os.close(theirs)


def drivers_settings(tmp_path, *before, **settings):
    program = [matrix.program("python-3.12"), PROGRAMS / "dump_settings.py"]
    env = environment(CUDA_MPS_PIPE_DIRECTORY=tmp_path, **settings)
    return json.loads(run(*before, *program, matrix.DRIVER / "libcuda.so.1", env=env).stdout)


@pytest.mark.parametrize(
    "settings",
    [
        {ON_REQUEST: "true", ON_EXCEPTION: "2"},
        {ON_REQUEST: "01"},
        {ON_REQUEST: "1", ON_EXCEPTION: "0", FLAGS: ",other,skip_abort,skip_global_memory"},
        {ON_REQUEST: "1", FLAGS: "skip_global_memory, skip_abort"},
        {ON_REQUEST: "1", HOST_CORE: "0"},
        {ON_REQUEST: "1", HOST_CORE: "0", FLAGS: "skip_local_memory"},
        {ON_REQUEST: "1", HOST_CORE: "0", FLAGS: ""},
    ],
)
def test_doctor_reads_the_variables_as_the_real_driver_does(settings, tmp_path):
    theirs = drivers_settings(tmp_path, **settings)
    detail = doctor(PATH=tmp_path, **settings)["core-dumps"]["detail"]
    assert ("GPU dumps are off" not in detail) == theirs["on_exception"]
    assert ("cannot ask" not in detail) == theirs["on_request"]
    if theirs["on_request"]:
        assert ("would outlive" in detail) == bool(theirs["flags"] & SKIP_ABORT)
        assert ("all its memory" in detail) != bool(theirs["flags"] & SKIP_GLOBAL_MEMORY)


def test_doctors_variables_give_small_dumps_on_request(job, tmp_path):
    fix = doctor(PATH=tmp_path)["core-dumps"]["fix"].replace("=/tmp/", f"={tmp_path}/")
    before = ["sh", "-c", f'{fix}\nexec "$@"', "sh"]
    assert drivers_settings(tmp_path, *before) == {"on_exception": 1, "on_request": 1, "flags": 63}
    assert_has_the_hang(dump(job(before=before, **{ON_REQUEST: 0, FLAGS: ""}).pid, "--gpu"))


def test_doctor_knows_a_command_from_a_file(tmp_path):
    def check(file):
        return doctor(PATH=tmp_path, **{ON_EXCEPTION: 1, FILE: file})["core-dumps"]

    piped = check("| /usr/bin/gzip -9 > /no/such/folder")
    assert "piped to `/usr/bin/gzip -9" in piped["detail"] and "missing" not in piped["detail"]
    assert "stay as they are" in check("| gzip > dump.%p")["detail"]
    assert "missing" in check("/no/such/folder")["detail"]
