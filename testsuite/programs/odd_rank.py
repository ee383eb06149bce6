"""For each mode on its input, starts three gloo ranks and prints their pids. Rank 2 is at fault."""

import os
import sys
import tempfile
import time

os.environ.update(GLOO_SOCKET_IFNAME="lo", OMP_NUM_THREADS="1")
import torch
import torch.distributed as dist


class Images(torch.utils.data.Dataset):
    def __len__(self):
        return 8

    def __getitem__(self, index):
        if index == 1:
            time.sleep(3600)  # the second worker
        return index


def reduce(group):
    dist.all_reduce(torch.ones(4), group=group)  # the helper


def log_metrics(group):
    reduce(group)


def train(rank, mode, store):
    dist.init_process_group("gloo", init_method=f"file://{store}", rank=rank, world_size=3)
    metrics = dist.new_group([0, 1, 2])
    if mode == "tensor":
        values = torch.ones(2, 3, dtype=torch.int64) if rank == 2 else torch.ones(4)
        dist.recv(values, (rank + 1) % 3)  # the ring
    if mode == "async":
        if rank == 2:
            time.sleep(3600)  # the absence
        dist.all_reduce(torch.ones(4), async_op=True).wait()  # the handle
    if mode == "loader" and rank == 2:
        list(torch.utils.data.DataLoader(Images(), num_workers=2))  # the loader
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
