"""A FUSE file system whose server answers no read, and no look-up of `missing`. Run it in a mount
namespace of its own."""

import ctypes
import os
import signal
import stat
import struct
import threading

LOOKUP, GETATTR, OPEN, INIT = 1, 3, 14, 26


def attributes(node):
    mode = (stat.S_IFDIR if node == 1 else stat.S_IFREG) | 0o755
    return struct.pack("6Q10I", node, 4096, 1, 0, 0, 0, 0, 0, 0, mode, 1, 0, 0, 0, 4096, 0)


def serve(device):
    while True:
        request = os.read(device, 1 << 20)
        _, operation, unique, node = struct.unpack_from("IIQQ", request)
        reply = {
            INIT: struct.pack("4I2HI", 7, 22, 0, 0, 1, 1, 4096),
            LOOKUP: struct.pack("4Q2I", 2, 0, 3600, 3600, 0, 0) + attributes(2),
            GETATTR: struct.pack("Q2I", 3600, 0, 0) + attributes(node),
            OPEN: bytes(16),
        }.get(operation)
        if reply and b"missing" not in request:
            os.write(device, struct.pack("IiQ", 16 + len(reply), 0, unique) + reply)


device = os.open("/dev/fuse", os.O_RDWR)
os.mkdir("data set")
options = f"fd={device},rootmode=40000,user_id=0,group_id=0".encode()
assert ctypes.CDLL(None).mount(b"server:/export", b"data set", b"fuse.stalled", 0, options) == 0
# The last close of the device ends every wait, so only the server may have it.
if not os.fork():
    serve(device)
os.close(device)
shard = os.open("data set/shard", os.O_RDONLY)
# The second waits for the page that the first is reading, and that sleep is uninterruptible.
for name in "read", "read-too":
    threading.Thread(name=name, target=os.pread, args=[shard, 1, 0]).start()
threading.Thread(name="stat", target=os.stat, args=["data set/missing"]).start()
print(flush=True)
signal.pause()
