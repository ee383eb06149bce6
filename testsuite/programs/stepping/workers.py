"""Give two jobs to child processes, in the way that the argument names."""

import multiprocessing
import os
import subprocess
import sys

meeting = None


def work(job):
    if meeting:
        meeting.wait()
    name = job.upper()  # stop: child
    return name  # stop: named


class Jobs:
    def __len__(self):
        return 2

    def __getitem__(self, index):
        return work(["resize", "crop"][index])


def meet_at(barrier):
    global meeting
    meeting = barrier


def main(way):
    if way == "loader":
        from torch.utils.data import DataLoader

        return list(DataLoader(Jobs(), batch_size=None, num_workers=2))
    if way == "os.fork":
        if not os.fork():
            os._exit(print("=", work("resize"), flush=True) or 0)
        return os.wait()[1]
    if way == "exec":
        return subprocess.run([sys.executable, __file__, "alone"]).returncode
    if way == "alone":
        return work("resize")
    context = multiprocessing.get_context(way)
    with context.Pool(2, meet_at, [context.Barrier(2)]) as pool:
        return pool.map(work, ["resize", "crop"], 1)


if __name__ == "__main__":
    print("=", main(sys.argv[1]), flush=True)  # stop: main
