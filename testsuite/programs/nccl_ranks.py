"""For a real GPU: one of two NCCL ranks, which share it. Rank 1 never makes its fourth call."""

import json
import os
import pickle
import sys
import threading
import time
from pathlib import Path

rank, store = int(sys.argv[1]), sys.argv[2]
# NCCL refuses two ranks on one GPU, unless it takes them for two hosts.
os.environ.update(NCCL_HOSTID=f"host-{rank}", NCCL_SOCKET_IFNAME="lo", NCCL_IB_DISABLE="1")
os.environ.update(RANK=str(rank), WORLD_SIZE="2", TORCH_FR_BUFFER_SIZE="100")
import torch  # noqa: E402
import torch.distributed as dist  # noqa: E402


def save_history():
    """PyTorch's own account of the calls, made anew until the rank is killed."""
    while True:
        history = pickle.loads(torch._C._distributed_c10d._dump_nccl_trace()).get("entries", [])
        Path("new").write_text(json.dumps(history, default=str))
        os.rename("new", "history")
        time.sleep(0.5)


def train():
    for step in range(10):
        loss = torch.ones(4, device="cuda")
        if step == 3:
            print(flush=True)
        if (rank, step) == (1, 3):
            time.sleep(3600)  # the absence
        dist.all_reduce(loss)  # the sum
        loss[0].item()  # the wait


dist.init_process_group("nccl", init_method=f"file://{store}", rank=rank, world_size=2)
threading.Thread(target=save_history, daemon=True).start()
train()
