"""A thread computes, makes one long blocking call, and again, until a line comes in."""

import os
import socket
import subprocess
import sys
import threading
import time
import zlib

CHECK = """
import os, zlib
total = 0
while data := os.read(0, 1 << 20):
    total = zlib.crc32(data, total)
print(total)
"""
ours, theirs = socket.socketpair()
source = theirs if sys.argv[1] == "sendmsg" else subprocess.PIPE
reader = subprocess.Popen([sys.executable, "-c", CHECK], stdin=source, stdout=subprocess.PIPE)
block = os.urandom(3_000_000)
halves = [block[:1_000_001], block[1_000_001:]]
call = {
    "write": lambda: os.write(reader.stdin.fileno(), block),
    "writev": lambda: os.writev(reader.stdin.fileno(), halves),
    "sendmsg": lambda: ours.sendmsg(halves),
}[sys.argv[1]]
counts, done = [], threading.Event()


def write():
    while not done.is_set():
        end = time.thread_time() + 0.001
        while time.thread_time() < end:
            pass
        counts.append(call())


writer = threading.Thread(target=write)
writer.start()
print(flush=True)
sys.stdin.readline()
done.set()
writer.join()
ours.close()
total = 0
for count in counts:
    total = zlib.crc32(block[:count], total)
is_equal = int(reader.communicate()[0]) == total
short = sum(count < len(block) for count in counts)
print(f"{short} cut short, and the copy is {'equal' if is_equal else 'wrong'}", flush=True)
