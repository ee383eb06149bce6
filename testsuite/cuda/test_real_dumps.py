"""GPU dumps that driver 580.178.04 wrote on an H200, against cuda-gdb.

NVIDIA's and PyTorch's own modules have been blanked in each, and the folder of its source renamed.
"""

import lzma
import re
from pathlib import Path

import pytest
from debuggers import debug
from targets import dump

DUMPS = sorted(Path(__file__).with_name("h200").glob("*.nvcudmp.xz"))


@pytest.mark.parametrize("packed", DUMPS, ids=[path.name.split(".")[0] for path in DUMPS])
def test_the_fault_is_cuda_gdbs_and_the_drivers_thread_is_not_blamed(packed, tmp_path):
    path = tmp_path / "gpu"
    path.write_bytes(lzma.decompress(packed.read_bytes()))
    theirs = str(debug("cuda-gdb-13.2", [], [f"target cudacore {path}", "bt"], load=None))
    process = dump(packed)
    fault = process["fault"]
    lane = f"block {tuple(fault['block'])}, thread {tuple(fault['thread'])}"
    assert lane in re.sub(r",(\d)", r", \1", theirs) and f" {fault['kernel']}" in theirs
    place = re.search(r"triggered at PC .*\((\S+:\d+)\)", theirs) or re.search(
        r"/(\S+:\d+)", theirs
    )
    assert f"{fault['frame']['file']}:{fault['frame']['line']}".endswith(place[1])
    assert "Host thread" not in fault["summary"] and not process["warnings"]
