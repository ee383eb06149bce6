"""For each mode on its input, starts three gloo ranks and prints their pids. Rank 2 is at fault."""

import json
import os
import pickle
import signal
import sys
import tempfile
import threading
import time
from pathlib import Path

os.environ.update(GLOO_SOCKET_IFNAME="lo", OMP_NUM_THREADS="1", TORCH_FR_BUFFER_SIZE="100")
import torch
import torch.distributed as dist


class Images(torch.utils.data.Dataset):
    def __len__(self):
        return 8

    def __getitem__(self, index):
        if index == 1:
            time.sleep(3600)  # the second worker
        return index


class Blobs(Images):
    def __getitem__(self, index):
        return bytes(1 << 20)


def lose_worker():
    """It dies half way through sending a batch, in a program that has taken SIGCHLD for itself."""
    batches = iter(torch.utils.data.DataLoader(Blobs(), num_workers=1))
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    batches._worker_result_queue._reader.poll(None)
    time.sleep(0.1)
    batches._workers[0].kill()
    next(batches)  # the lost batch


def reduce(group):
    dist.all_reduce(torch.ones(4), group=group)  # the helper


def log_metrics(group):
    reduce(group)


def save_history(rank):
    """PyTorch's own account of the calls, made anew until the job is killed."""
    while True:
        history = pickle.loads(torch._C._distributed_c10d._dump_fr_trace()).get("entries", [])
        Path(f"{rank}.new").write_text(json.dumps(history, default=str))
        os.rename(f"{rank}.new", f"history.{os.getpid()}")
        time.sleep(0.1)


def load(rank, step):
    if (rank, step) == (2, 2):
        raise ValueError(f"shard {step} has no labels")  # the error
    return torch.ones(4)


def run_steps(rank, mode):
    for step in range(100):
        if mode != "skip" or (rank, step) != (2, 3):
            dist.broadcast(torch.zeros(2), src=0, async_op=mode == "skip")  # the broadcast
        if mode == "late" and (rank, step) == (2, 90):
            time.sleep(3600)
        dist.all_reduce(load(rank, step) if mode == "error" else torch.ones(4))  # the sum


def train(rank, mode, store):
    dist.init_process_group("gloo", init_method=f"file://{store}", rank=rank, world_size=3)
    metrics = dist.new_group([0, 1, 2])
    if mode in ("error", "skip", "late"):
        threading.Thread(target=save_history, args=[rank], daemon=True).start()
        try:
            run_steps(rank, mode)
        finally:
            dist.barrier()  # the clean-up
    if mode == "uneven":
        pair = dist.new_group([1, 2])
        if rank == 2:
            dist.recv(torch.ones(1), group=pair, group_src=0)
        taken, given, parts = torch.ones(6), torch.ones(3 * rank + 3), [rank + 1] * 3
        dist.all_to_all_single(taken, given, [1, 2, 3], parts)  # the exchange
    if mode == "tensor":
        values = torch.ones(2, 3, dtype=torch.int64) if rank == 2 else torch.ones(4)
        dist.recv(values, (rank + 1) % 3)  # the ring
    if mode == "async":
        if rank == 2:
            time.sleep(3600)  # the absence
        dist.all_reduce(torch.ones(4), async_op=True).wait()  # the handle
    if mode == "loader" and rank == 2:
        list(torch.utils.data.DataLoader(Images(), num_workers=2))  # the loader
    if mode == "lost" and rank == 2:
        lose_worker()
    if mode == "caller" and rank == 2:
        log_metrics(metrics)  # the odd way
    reduce(metrics if rank == 2 else None)  # the usual way


for line in sys.stdin:
    arguments = line.strip(), tempfile.mktemp(dir=".")
    launcher = os.fork()
    if not launcher:
        torch.multiprocessing.start_processes(train, arguments, 3, start_method="fork")
        os._exit(0)
    print(launcher, flush=True)
