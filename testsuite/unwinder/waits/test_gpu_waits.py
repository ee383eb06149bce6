"""Threads in the real libcudart and libnccl, over a stand-in for the driver that never returns."""
# Fixtures that are imported look unused, and then redefined.
# ruff: noqa: F811

import matrix
import pytest
from collect.test_gpu_requests import fake_driver  # noqa: F401
from targets import PROGRAMS, PYFRAMES, dump, environment, functions_of, run, wait_until

RUNTIME = matrix.ROOT / "cuda-tools/lib/libcudart.so.12"
NCCL = matrix.ROOT / "nccl/lib/python3.12/site-packages/nvidia/nccl/lib/libnccl.so.2"


@pytest.fixture
def calls(start, fake_driver):
    def calls(way, *functions):
        env = environment(FAKE_DRIVER=way, LD_LIBRARY_PATH=fake_driver.parent)
        program = [matrix.program("python-3.12"), PROGRAMS / "calls_cuda.py"]
        return start(*program, *functions, env=env).ready(idle=False)

    return calls


def callers_in(target):
    return {
        thread.get("name"): thread for thread in dump(target.pid)["threads"] if "gpu_call" in thread
    }


def waits_for_gpu(thread):
    return thread.get("waits_for", {}).get("kind") == "gpu"


@pytest.mark.parametrize(
    ("library", "names"),
    [
        (
            RUNTIME,
            "cudaMemcpyAsync cudaLaunchKernel cudaFree cudaHostAlloc cudaGraphLaunch_ptsz",
        ),
        (NCCL, "ncclCommInitAll ncclMemAlloc"),
    ],
    ids=["libcudart", "libnccl"],
)
def test_each_entry_point_has_its_public_name(library, names, calls):
    target = calls("block", *(f"{library}:{name}" for name in names.split()))
    wait_until(lambda: len(callers_in(target)) >= len(names.split()))
    # The driver's own thread is blocked in it too, and is in no call.
    assert {name: t["gpu_call"] for name, t in callers_in(target).items()} == {
        n: n for n in names.split()
    }
    wait_until(lambda: any(map(waits_for_gpu, callers_in(target).values())))
    if library == NCCL:
        assert "pncclCommInitAll" in functions_of(callers_in(target)["ncclCommInitAll"])


@pytest.mark.parametrize(
    ("way", "name", "waits"),
    [
        ("futex", "cudaLaunchKernel", True),
        ("yield", "cudaLaunchKernel", True),
        ("pause", "cudaLaunchKernel", True),
        ("work", "cudaDeviceSynchronize", True),
        ("work", "cudaLaunchKernel", False),
    ],
)
def test_only_a_thread_that_is_blocked_or_spins_is_said_to_wait(way, name, waits, calls):
    target = calls(way, f"{RUNTIME}:{name}")
    words = f"is waiting for the GPU, in {name}" if waits else f"is in {name}, called from call at"
    wait_until(lambda: words in run(PYFRAMES, "why", target.pid).stdout)
    assert waits or not any(waits_for_gpu(callers_in(target)[name]) for _ in range(3))


def test_a_runtime_that_is_linked_statically(calls, tmp_path):
    source = """int cudaFree(void *);
                int cudaMyCleanUp(void) { return cudaFree(0) + 1; }"""
    archive = RUNTIME.with_name("libcudart_static.a")
    run(
        "cc",
        "-shared",
        "-fPIC",
        "-xc",
        "-",
        "-xnone",
        archive,
        "-o",
        tmp_path / "own",
        input=source,
    )
    target = calls("block", f"{tmp_path}/own:cudaMyCleanUp")
    wait_until(lambda: any(map(waits_for_gpu, callers_in(target).values())))
    assert callers_in(target)["cudaMyCleanUp"]["waits_for"]["name"] == "cudaFree"


def test_a_name_alone_is_no_call_of_cuda(calls, tmp_path):
    names = ["cudaStreamSynchronize", "cuStreamSynchronize", "ncclAllReduce"]
    source = "".join(
        f'void {name}(void) {{ write(1, "\\n", 1); for (;;) poll(0, 0, -1); }}' for name in names
    )
    run("cc", "-w", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "own", input=source)
    target = calls("block", *(f"{tmp_path}/own:{name}" for name in names))
    target.read_line()
    target.ready()
    assert not callers_in(target) and "GPU" not in run(PYFRAMES, "why", target.pid).stdout
