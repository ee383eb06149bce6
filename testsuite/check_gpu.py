"""What only a real GPU can show. The portable tarball has this, in gpu-checks/.

Run it with a Python 3.8 or later that has PyTorch or Numba for CUDA, and with cuda-gdb and nvcc on
the PATH. A check that lacks one of these is skipped, and one that fails does not end the run.
"""

import argparse
import glob
import importlib.util
import json
import os
import re
import resource
import shutil
import signal
import subprocess
import sys
import unittest
from pathlib import Path

from targets import PROGRAMS, PYFRAMES, SOURCE, TIME_LIMIT, Target, line_with, run, wait_until

if (SOURCE / "bin/pyframes").exists():
    PYFRAMES = SOURCE / "bin/pyframes"
JOB = """
import torch
def step():
    torch.cuda._sleep(10**13)
    print(flush=True)
    torch.cuda.synchronize()
step()
"""
SMALL = (
    "skip_global_memory,skip_shared_memory,skip_local_memory,skip_constbank_memory,"
    "skip_nonrelocated_elf_images"
)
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
LOADS_KERNELS = """import torch
cells = torch.ones(4, device="cuda")
cells = cells.sin().sum().item()
print(cells)
"""
ON_REQUEST = {"CUDA_ENABLE_USER_TRIGGERED_COREDUMP": 1}
ATTACH = ["-nx", "-batch", "-ex", "info cuda kernels", "-ex", "thread 1", "-ex", "bt", "-p"]


def needs(*names):
    missing = [name for name in names if not (shutil.which(name) or importlib.util.find_spec(name))]
    return unittest.skipIf(missing, f"it needs {' and '.join(missing)}")


class Checks(unittest.TestCase):
    """Each has a folder, with a log of every command, and what its programs have left."""

    results = Path()

    def setUp(self):
        self.folder = self.results / self._testMethodName
        self.folder.mkdir()

    def output_of(self, *command, stderr=subprocess.STDOUT):
        result = run(*command, env=os.environ, stderr=stderr, check=False)
        with open(self.folder / "log", "a") as log:
            print("$", *command, f"\n{result.stdout}{result.stderr or ''}", file=log)
        return result.stdout

    def dump(self, *words):
        text = self.output_of(PYFRAMES, "dump", "--json", *words, stderr=subprocess.PIPE)
        return json.loads(text)["processes"][0]

    def await_words(self, target, words):
        wait_until(lambda: words in self.output_of(PYFRAMES, "why", target.pid))

    def start(self, *arguments, keeps_core=False, **settings):
        folder = self.folder / f"program-{len(list(self.folder.glob('program-*')))}"
        folder.mkdir()
        env = {**os.environ, **{name: str(value) for name, value in settings.items()}}
        limit = resource.getrlimit(resource.RLIMIT_CORE)[1] if keeps_core else 0
        target = Target(folder, sys.executable, *arguments, env=env, core_limit=limit)
        self.addCleanup(target.close)
        return target

    def start_kernel(self, kernel, flags=SMALL, **settings):
        """One of troubles.cu. The target's greeting is the thread that launched it."""
        cubin, source = self.folder / "cubin", PROGRAMS / "troubles.cu"
        self.output_of("nvcc", "-cubin", "-arch=native", "-lineinfo", "-o", cubin, source)
        settings["CUDA_COREDUMP_GENERATION_FLAGS"] = flags
        return self.start(PROGRAMS / "gpu_job.py", cubin, kernel, **settings)

    def read_by_cuda_gdb(self, path):
        return self.output_of(
            "cuda-gdb", "-nx", "-batch", "-ex", f"target cudacore {path}", "-ex", "bt"
        )

    def check_fault(self, kernel, words):
        target = self.start_kernel(kernel, CUDA_ENABLE_COREDUMP_ON_EXCEPTION=1)
        assert target.process.wait(TIME_LIMIT) == -signal.SIGABRT, target.stderr()
        (path,) = target.folder.glob("*.nvcudmp")
        theirs, fault = self.read_by_cuda_gdb(path), self.dump(path)["fault"]
        assert words in f"{fault['exception']} {fault['summary']}" and fault["kernel"] == kernel
        # cuda-gdb gives the line that follows a trap.
        line = fault["frame"]["line"] + (words == "SIGTRAP")
        assert words in theirs and f"troubles.cu:{line}" in theirs
        assert fault["frame"]["line"] == line_with("troubles.cu", f"// {kernel}")
        if not fault.get("warp_has_exited"):
            lane = f"block {tuple(fault['block'])}, thread {tuple(fault['thread'])}"
            assert lane in re.sub(r",(\d)", r", \1", theirs)

    @needs("nvcc", "cuda-gdb")
    def test_the_dump_of_a_bad_address_agrees_with_cuda_gdb(self):
        self.check_fault("strays", "Illegal Address")

    @needs("nvcc", "cuda-gdb")
    def test_the_dump_of_an_assert_agrees_with_cuda_gdb(self):
        self.check_fault("asserts", "Assert")

    @needs("nvcc", "cuda-gdb")
    def test_the_dump_of_a_trap_agrees_with_cuda_gdb(self):
        self.check_fault("traps", "SIGTRAP")

    @needs("nvcc")
    def test_a_hung_kernel_is_dumped_only_by_force(self):
        target = self.start_kernel("hangs", f"{SMALL},skip_abort", **ON_REQUEST).ready(idle=False)
        waits = "is waiting for the GPU, in cuCtxSynchronize"
        self.await_words(target, waits)
        why = self.output_of(PYFRAMES, "why", "--gpu", target.pid)
        assert "its GPU work would fail" in why and waits in why
        (kernel,) = self.dump(target.pid, "--gpu", "--force")["kernels"]
        assert (kernel["kernel"], kernel["count"]) == ("hangs", 256)
        assert kernel["places"][-1]["line"] == line_with("troubles.cu", "// spins")
        assert kernel.get("host_tid") in (None, int(target.greeting)), "not every driver says"
        # If a driver fails this, it spares the kernel, and `--gpu` need not refuse it.
        wait_until(lambda: "AssertionError: ('cuCtxSynchronize'" in target.stderr())

    @needs("nvcc")
    def test_without_skip_abort_only_force_asks_and_the_driver_ends_the_job(self):
        target = self.start_kernel("hangs", **ON_REQUEST).ready(idle=False)
        assert "lacks skip_abort" in self.output_of(PYFRAMES, "dump", "--gpu", target.pid)
        assert target.process.poll() is None
        assert self.dump(target.pid, "--gpu", "--force")["kernels"]
        assert target.process.wait(TIME_LIMIT) == -signal.SIGABRT

    @needs("nvcc", "cuda-gdb")
    def test_py_bt_in_the_device_focus_of_a_live_job(self):
        target = self.start_kernel("hangs").ready(idle=False)
        assert "blocker" not in self.output_of(PYFRAMES, "doctor", target.pid)
        commands = ["-nx", "-batch", "-ex", "cuda block 0 thread 0", "-ex", "py-bt"]
        text = self.output_of(PYFRAMES, "cuda-gdb", *commands, "-p", target.pid)
        assert f"line {line_with('troubles.cu', '// spins')}, in hangs" in text
        assert "in launch" in text

    @needs("torch")
    def test_a_launch_into_a_full_queue_is_found(self):
        self.await_words(
            self.start("-c", FILLS_QUEUE).ready(idle=False), "GPU, in cudaLaunchKernel"
        )

    @needs("numba", "cuda-gdb")
    def test_the_dump_of_a_numba_kernel_leads_to_its_line(self):
        path = self.folder / "gpu.nvcudmp"
        settings = {"CUDA_ENABLE_COREDUMP_ON_EXCEPTION": 1, "CUDA_COREDUMP_FILE": path}
        settings["CUDA_COREDUMP_GENERATION_FLAGS"] = SMALL
        target = self.start(PROGRAMS / "numba_kernel.py", "fault", keeps_core=True, **settings)
        assert target.process.wait(TIME_LIMIT) < 0, target.stderr()
        # The machine may keep no cores, or keep them elsewhere. They are too large to be passed on.
        cores = list(target.folder.glob("core*"))
        for core in cores:
            self.addCleanup(core.unlink)
        theirs, fault = self.read_by_cuda_gdb(path), self.dump(path, *cores)["fault"]
        assert fault["cause"] == "gpu-exception" and fault["kernel"].endswith(".scatter")
        assert fault["frame"]["line"] == line_with("numba_kernel.py", "faults")
        assert not cores or f"hread {target.pid} " in fault["summary"]
        assert f"numba_kernel.py:{fault['frame']['line']}" in theirs

    @needs("torch", "cuda-gdb")
    def test_a_pytorch_job_waits_for_the_gpu_and_survives_an_attach(self):
        target = self.start("-c", JOB).ready(idle=False)
        self.await_words(target, "waiting for the GPU")
        text = self.output_of(PYFRAMES, "cuda-gdb", *ATTACH, target.pid)
        assert "spin_kernel" in text and "__main__.step" in text and target.process.poll() is None

    @needs("torch", "cuda-gdb")
    def test_another_tmpdir_stops_the_stock_attach_and_not_the_launchers(self):
        first, second = (self.start("-c", JOB, TMPDIR=self.folder).ready(idle=False) for _ in "ab")
        assert "blocker tmpdir" in self.output_of(PYFRAMES, "doctor", first.pid)
        assert "spin_kernel" in self.output_of(PYFRAMES, "cuda-gdb", *ATTACH, first.pid)
        assert "spin_kernel" not in self.output_of("cuda-gdb", *ATTACH, second.pid)

    @needs("torch", "cuda-gdb")
    def test_a_python_breakpoint_and_a_step_while_kernels_are_loaded(self):
        program = self.folder / "loads.py"
        program.write_text(LOADS_KERNELS)
        commands = ["break loads.py:3", "run", "next", "delete", "continue"]
        script = [word for command in commands for word in ("-ex", command)]
        words = ["-nx", "-batch", *script, "--args", sys.executable, program]
        text = self.output_of(PYFRAMES, "cuda-gdb", *words)
        stops = "4\tprint(cells)" if sys.version_info >= (3, 12) else "is not armed"
        assert stops in text and "exited normally" in text and "Error in testing" not in text

    @needs("torch", "cuda-gdb")
    def test_a_python_breakpoint_after_an_attach_is_refused_and_the_job_lives(self):
        target = self.start(PROGRAMS / "gpu_training.py", 100).ready(idle=False)
        place = f"gpu_training.py:{line_with('gpu_training.py', '# learns')}"
        commands = ["-nx", "-batch", "-ex", f"break {place}", "-ex", "continue", "-p", target.pid]
        assert "cuda-gdb would kill" in self.output_of(PYFRAMES, "cuda-gdb", *commands)
        assert target.process.wait(TIME_LIMIT) == 0

    @needs("torch")
    def test_nccls_history_is_pytorchs_and_the_late_rank_is_named(self):
        program, store = PROGRAMS / "nccl_ranks.py", self.folder / "store"
        ranks = [self.start(program, rank, store) for rank in (0, 1)]
        pids = [rank.ready(idle=False).pid for rank in ranks]
        wanted = "Behind: rank 1 has yet to make call 4 of the default group, which is all_reduce"
        wait_until(lambda: wanted in self.output_of(PYFRAMES, "why", "--group", *pids))

        def agree(rank):
            saved = rank.folder / "history"
            theirs = json.loads(saved.read_text()) if saved.exists() else []
            return [
                (f"{e['backend']}:{e['call']}", e["sequence"], e["state"] == "completed")
                + tuple((f["file"], f["line"]) for f in e["frames"])
                for e in self.dump(rank.pid)["collectives"]
            ] == [
                (e["profiling_name"], e["collective_seq_id"], e["retired"])
                + tuple((f["filename"], f["line"]) for f in e["frames"])
                for e in theirs
            ]

        wait_until(lambda: all(map(agree, ranks)))

    @needs("torch")
    def test_training_is_not_stuck_and_ends_as_it_does_bare(self):
        command = sys.executable, PROGRAMS / "gpu_training.py", 100
        bare = self.output_of(*command, stderr=subprocess.PIPE)
        guarded = self.output_of(PYFRAMES, "run", "--guard", "--", *command, stderr=subprocess.PIPE)
        assert guarded == bare and float(bare) > 0
        target = self.start(*command[1:]).ready(idle=False)
        while target.process.poll() is None:
            for options in [], [], [], ["--for", "0.5"]:
                why = self.output_of(PYFRAMES, "why", *options, target.pid)
                assert not re.search("Stuck|Deadlock", why)
        assert target.read_line() == bare.lstrip() and not target.process.returncode


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "folder", type=Path, help="a new one, for the output and the driver's dumps"
    )
    parser.add_argument("--anyway", action="store_true", help="even if /dev has no GPU")
    options = parser.parse_args()
    # /dev/nvidiactl says nothing: libcuda makes it, for root, even where there is no driver.
    if not glob.glob("/dev/nvidia[0-9]*") and not options.anyway:
        print(f"{run(PYFRAMES, '--version').stdout.splitlines()[0]} runs, but there is no GPU")
        return 0
    if options.folder.exists():
        parser.error(f"{options.folder} exists")
    Checks.results = options.folder.resolve()
    Checks.results.mkdir(parents=True)
    summary = Checks.results / "summary"
    print(f"Checking, which takes some minutes. See {summary}.", flush=True)
    with open(summary, "w") as stream:
        for tool in [PYFRAMES, "--version"], ["nvidia-smi"], ["cuda-gdb", "--version"]:
            if shutil.which(tool[0]):
                print(run(*tool, env=os.environ, check=False).stdout, file=stream)
        checks = unittest.defaultTestLoader.loadTestsFromTestCase(Checks)
        result = unittest.TextTestRunner(stream, verbosity=2).run(checks)
    print(summary.read_text())
    return not result.wasSuccessful()


if __name__ == "__main__":
    sys.exit(main())
