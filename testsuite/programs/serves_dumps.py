"""A job whose kernel hangs, with a thread that does what the driver does for GPU dumps.

Its arguments are a driver to wait in, the dump to hand out, and how to behave. In the dump, it puts
its own pid in the place of the launching thread's.
"""

import ctypes
import gzip
import os
import socket
import subprocess
import sys
import threading
import time

library, model, way = sys.argv[1:]
if way == "late-flags":
    os.environ["CUDA_COREDUMP_GENERATION_FLAGS"] = "skip_abort"
FLAGS = os.environ.get("CUDA_COREDUMP_GENERATION_FLAGS", "").split(",")


def expand(name, default):
    text = os.environ.get(name, default)
    for key, value in ("%h", socket.gethostname()), ("%p", os.getpid()), ("%t", int(time.time())):
        text = text if text.startswith("|") else text.replace(key, str(value))
    return text


def write_dump():
    with open(model, "rb") as file:
        data = file.read().replace(b"TID?", os.getpid().to_bytes(4, "little"))
    data = gzip.compress(data) if "gzip_compress" in FLAGS else data
    if PATH.startswith("|"):
        subprocess.run(PATH[1:], shell=True, input=data, check=True)
        return
    # Closed between its halves, so that only its contents show that more is to come.
    with open(PATH, "wb") as file:
        file.write(data[: len(data) // 2])
    if way == "dies":
        os._exit(1)
    if way == "halting":
        sys.stdin.readline()
    with open(PATH, "ab") as file:
        file.write(data[len(data) // 2 :])


def serve():
    while way != "deaf" and os.read(pipe, 1):
        with open("requests", "a") as log:
            log.write("x")
        write_dump()
        if "skip_abort" not in FLAGS:
            os.abort()


def step():
    ctypes.CDLL(library).cuCtxSynchronize()  # waits


PATH = expand("CUDA_COREDUMP_FILE", "core_%t_%h_%p.nvcudmp")
if os.environ.get("CUDA_ENABLE_USER_TRIGGERED_COREDUMP") == "1":
    name = expand("CUDA_COREDUMP_PIPE", "corepipe_%h_%p")
    if not os.path.exists(name):
        os.mkfifo(name)
    pipe = os.open(name, os.O_RDWR)
    threading.Thread(target=serve, daemon=True).start()
step()
