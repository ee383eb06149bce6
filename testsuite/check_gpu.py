"""`make check-gpu`: what only a real GPU can show.

PYFRAMES_GPU_PYTHON names a Python with Numba for CUDA and PyTorch. cuda-gdb is on the PATH.
"""

import glob
import os
import shutil
import subprocess

import pytest
from targets import PROGRAMS, PYFRAMES, dump, environment, line_with, run, wait_until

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
ATTACH = ["-nx", "-batch", "-ex", "info cuda kernels", "-ex", "thread 1", "-ex", "bt", "-p"]


def output_of(*command):
    return run(*command, stderr=subprocess.STDOUT, check=False).stdout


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
