"""GPU dumps that driver 580.178.04 wrote: Triton's on an H200, and the rest on an H100.

NVIDIA's and PyTorch's own modules have been blanked in each, and the folder of its source renamed.
"""

import lzma
import re
from pathlib import Path

import pytest
from debuggers import debug
from targets import dump, line_with


def packed(name):
    return Path(__file__).with_name("real") / f"{name}.nvcudmp.xz"


@pytest.mark.parametrize("name", ["triton", "numba", "asserts"])
def test_the_fault_is_cuda_gdbs_and_the_drivers_thread_is_not_blamed(name, tmp_path):
    path = tmp_path / "gpu"
    path.write_bytes(lzma.decompress(packed(name).read_bytes()))
    theirs = str(debug("cuda-gdb-13.2", [], [f"target cudacore {path}", "bt"], load=None))
    process = dump(packed(name))
    fault = process["fault"]
    lane = f"block {tuple(fault['block'])}, thread {tuple(fault['thread'])}"
    assert lane in re.sub(r",(\d)", r", \1", theirs) and fault["kernel"].split(".")[-1] in theirs
    place = re.search(r"triggered at PC .*\((\S+:\d+)\)", theirs) or re.search(
        r"/(\S+:\d+)", theirs
    )
    assert f"{fault['frame']['file']}:{fault['frame']['line']}".endswith(place[1])
    assert "Host thread" not in fault["summary"] and bool(process["warnings"]) == (
        name == "asserts"
    )


@pytest.mark.parametrize("kernel", ["strays", "traps", "asserts"])
def test_the_line_is_the_one_that_the_source_marks(kernel):
    process = dump(packed(kernel))
    assert process["fault"]["kernel"] == kernel
    assert process["fault"]["frame"]["line"] == line_with("troubles.cu", f"// {kernel}")
    # Under the assert, the driver has recorded two callers that are nowhere.
    assert all("function" in frame for one in process["threads"] for frame in one["frames"])


def test_a_hung_kernel_has_no_fault():
    process = dump(packed("hangs"))
    (kernel,) = process["kernels"]
    assert "fault" not in process and kernel["count"] == 256
    assert kernel["places"][-1]["line"] == line_with("troubles.cu", "// spins")
