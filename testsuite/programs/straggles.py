"""straggles.py: three gloo ranks, of which this is the first. A line on its input ends a phase:
rank 2 is slow, then its DataLoader worker hangs."""

import os
import select
import subprocess
import sys
import time

os.environ.update(GLOO_SOCKET_IFNAME="lo", OMP_NUM_THREADS="1")
import torch
import torch.distributed as dist


class Images(torch.utils.data.Dataset):
    def __len__(self):
        return 8

    def __getitem__(self, index):
        print("hung", flush=True)
        time.sleep(3600)


def augment():
    time.sleep(0.1)  # slow


rank = int(os.environ.setdefault("RANK", "0"))
if rank == 0:
    for other in "12":
        subprocess.Popen([sys.executable, __file__], env={**os.environ, "RANK": other})
dist.init_process_group("gloo", f"file://{os.getcwd()}/store", rank=rank, world_size=3)
dist.barrier()
if rank == 0:
    print("ready", flush=True)
is_over = torch.zeros(1)
while not is_over:
    if rank == 2:
        augment()
    if rank == 0 and select.select([sys.stdin], [], [], 0)[0]:
        is_over += 1
    dist.all_reduce(is_over)
if rank == 2:
    torch.utils.data._utils.MP_STATUS_CHECK_INTERVAL = 0.05
    next(iter(torch.utils.data.DataLoader(Images(), num_workers=1)))
dist.all_reduce(is_over)
