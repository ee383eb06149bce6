"""`make check-gpu`: what only a real GPU can show.

PYFRAMES_GPU_PYTHON names a Python with Numba for CUDA and PyTorch. cuda-gdb and nvcc are on the
PATH. With PYFRAMES_KEEP_DUMPS, the driver's dumps are copied to that folder.
"""

import glob
import os
import re
import shutil
import signal
import subprocess

import pytest
from targets import PROGRAMS, PYFRAMES, TIME_LIMIT, dump, environment, line_with, run, wait_until

# /dev/nvidiactl says nothing: libcuda makes it, for root, even where there is no driver.
pytestmark = pytest.mark.skipif(not glob.glob("/dev/nvidia[0-9]*"), reason="there is no GPU")
PYTHON = os.environ.get("PYFRAMES_GPU_PYTHON") or shutil.which("python3")
JOB = """
import torch
def step():
    torch.cuda._sleep(10**13)
    print(flush=True)
    torch.cuda.synchronize()
step()
"""
SMALL = "skip_global_memory,skip_shared_memory,skip_local_memory,skip_nonrelocated_elf_images"
FILLS_QUEUE = """
import torch
def step():
    cells = torch.ones(1, device="cuda").add_(1)
    torch.cuda._sleep(10**13)
    print(flush=True)
    while True:
        cells.add_(1)
step()
"""
ATTACH = ["-nx", "-batch", "-ex", "info cuda kernels", "-ex", "thread 1", "-ex", "bt", "-p"]


def output_of(*command):
    return run(*command, stderr=subprocess.STDOUT, check=False).stdout


@pytest.fixture
def trouble(start, tmp_path):
    """Run a kernel of troubles.cu. The target's greeting is the thread that launched it."""
    cubin = tmp_path / "cubin"
    run("nvcc", "-cubin", "-arch=native", "-lineinfo", "-o", cubin, PROGRAMS / "troubles.cu")

    def trouble(kernel, flags=SMALL, **settings):
        env = environment(CUDA_COREDUMP_GENERATION_FLAGS=flags, **settings)
        return start(PYTHON, PROGRAMS / "gpu_job.py", cubin, kernel, env=env, core_limit=0)

    return trouble


def dump_left_by(target, name):
    (path,) = target.folder.glob("*.nvcudmp")
    if folder := os.environ.get("PYFRAMES_KEEP_DUMPS"):
        shutil.copy(path, f"{folder}/{name}.nvcudmp")
    return path


@pytest.mark.parametrize(
    ("kernel", "words"),
    [("strays", "Illegal Address"), ("asserts", "Assert"), ("traps", "SIGTRAP")],
)
def test_the_drivers_dump_of_a_fault_agrees_with_cuda_gdb(kernel, words, trouble):
    target = trouble(kernel, CUDA_ENABLE_COREDUMP_ON_EXCEPTION=1)
    assert target.process.wait(TIME_LIMIT) == -signal.SIGABRT, target.stderr()
    path = dump_left_by(target, kernel)
    fault = dump(path)["fault"]
    assert words in f"{fault['exception']} {fault['summary']}" and fault["kernel"] == kernel
    theirs = output_of("cuda-gdb", "-nx", "-batch", "-ex", f"target cudacore {path}", "-ex", "bt")
    assert words in theirs and f"troubles.cu:{fault['frame']['line']}" in theirs
    assert fault["frame"]["line"] == line_with("troubles.cu", f"// {kernel}")
    if not fault.get("warp_has_exited"):
        assert f"block {tuple(fault['block'])}, thread {tuple(fault['thread'])}" in re.sub(
            r",(\d)", r", \1", theirs
        )


def test_a_hung_kernel_is_dumped_twice_and_runs_on(trouble):
    flags = f"{SMALL},skip_abort"
    target = trouble("hangs", flags, CUDA_ENABLE_USER_TRIGGERED_COREDUMP=1).ready(idle=False)
    wait_until(lambda: "waiting for the GPU" in output_of(PYFRAMES, "why", target.pid))
    (kernel,) = dump(target.pid, "--gpu")["kernels"]
    dump_left_by(target, "hangs")
    assert (kernel["kernel"], kernel["count"]) == ("hangs", 256)
    assert kernel["places"][-1]["line"] == line_with("troubles.cu", "// spins")
    assert kernel["host_launched"] and kernel["host_tid"] == int(target.greeting)
    why = run(PYFRAMES, "why", "--gpu", target.pid).stdout
    assert f"gpu_job.py:{line_with('gpu_job.py', '# waits')} is waiting for the GPU" in why
    assert target.process.poll() is None


def test_without_skip_abort_only_force_asks_and_the_driver_ends_the_job(trouble):
    target = trouble("hangs", CUDA_ENABLE_USER_TRIGGERED_COREDUMP=1).ready(idle=False)
    assert "lacks skip_abort" in output_of(PYFRAMES, "dump", "--gpu", target.pid)
    assert target.process.poll() is None and dump(target.pid, "--gpu", "--force")["kernels"]
    assert target.process.wait(TIME_LIMIT) == -signal.SIGABRT


def test_py_bt_in_the_device_focus_of_a_live_job(trouble):
    target = trouble("hangs").ready(idle=False)
    assert "blocker" not in output_of(PYFRAMES, "doctor", target.pid)
    commands = ["-nx", "-batch", "-ex", "cuda block 0 thread 0", "-ex", "py-bt", "-p", target.pid]
    text = output_of(PYFRAMES, "cuda-gdb", *commands)
    assert f"line {line_with('troubles.cu', '// spins')}, in hangs" in text and "in launch" in text


def test_a_launch_into_a_full_queue_is_found(start):
    target = start(PYTHON, "-c", FILLS_QUEUE).ready(idle=False)
    wait_until(lambda: "GPU, in cudaLaunchKernel" in output_of(PYFRAMES, "why", target.pid))


def test_the_drivers_dump_of_a_numba_kernel_leads_to_its_line(start, tmp_path):
    path = tmp_path / "gpu.nvcudmp"
    env = environment(CUDA_ENABLE_COREDUMP_ON_EXCEPTION=1, CUDA_COREDUMP_FILE=path)
    target = start(PYTHON, PROGRAMS / "numba_kernel.py", "fault", env=env)
    core = target.core()
    fault = dump(path, core)["fault"]
    assert fault["cause"] == "gpu-exception" and fault["kernel"] == "numba_kernel.scatter"
    assert fault["frame"]["line"] == line_with("numba_kernel.py", "faults")
    assert fault["tid"] == target.pid
    theirs = output_of("cuda-gdb", "-nx", "-batch", "-ex", f"target cudacore {path}")
    assert f"numba_kernel.py:{fault['frame']['line']}" in theirs


def test_a_pytorch_job_waits_for_the_gpu_and_survives_an_attach(start):
    target = start(PYTHON, "-c", JOB).ready(idle=False)
    wait_until(lambda: "waiting for the GPU" in output_of(PYFRAMES, "why", target.pid))
    text = output_of(PYFRAMES, "cuda-gdb", *ATTACH, target.pid)
    assert "spin_kernel" in text and "__main__.step" in text and target.process.poll() is None


def test_another_tmpdir_stops_the_stock_attach_and_not_the_launchers(start, tmp_path):
    env = environment(TMPDIR=tmp_path)
    first, second = (start(PYTHON, "-c", JOB, env=env).ready(idle=False) for _ in "ab")
    assert "blocker tmpdir" in output_of(PYFRAMES, "doctor", first.pid)
    assert "spin_kernel" in output_of(PYFRAMES, "cuda-gdb", *ATTACH, first.pid)
    assert "spin_kernel" not in output_of("cuda-gdb", *ATTACH, second.pid)
