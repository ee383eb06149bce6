"""A thread in each call that a stop would disturb. A line of input ends them; it prints results."""

import ctypes
import json
import os
import signal
import socket
import struct
import sys
import threading

libc = ctypes.CDLL(None, use_errno=True)
SIZE, HOUR = 1_000_001, struct.pack("ll", 3600, 0)
room = ctypes.create_string_buffer(256)
reader, writer = os.pipe()
timed, whole, sending = (socket.socketpair() for _ in range(3))
timed[0].setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, HOUR)
whole[1].send(b"half")
semaphore = libc.semget(0, 1, 0o600)
events = libc.epoll_create1(0)
libc.epoll_ctl(events, 1, timed[1].fileno(), struct.pack("QQ", 1, 0))
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
usr1 = struct.pack("Q", 1 << signal.SIGUSR1 - 1).ljust(128, b"\0")
calls = {
    "write": lambda: os.write(writer, bytes(SIZE)),
    "send": lambda: libc.send(sending[0].fileno(), bytes(SIZE), SIZE, 0),
    "epoll_wait": lambda: libc.epoll_wait(events, room, 1, 3600000),
    "sigtimedwait": lambda: libc.sigtimedwait(usr1, None, HOUR),
    "semop": lambda: libc.semop(semaphore, struct.pack("Hhh", 0, -1, 0), 1),
    "recv": lambda: libc.recv(timed[0].fileno(), room, 1, 0),
    "recv all": lambda: libc.recv(whole[0].fileno(), room, 8, socket.MSG_WAITALL),
}
results = {}


def call(name):
    results[name] = calls[name]()


def drain(fd, name):
    left = SIZE
    while left and name not in results:
        left -= len(os.read(fd, left))


threads = [threading.Thread(target=call, args=[name], name=name) for name in calls]
for thread in threads:
    thread.start()
print("ready", flush=True)
sys.stdin.readline()
drain(reader, "write")
drain(sending[1].fileno(), "send")
timed[0].send(b"x")
timed[1].send(b"x")
whole[1].send(b"more")
os.kill(os.getpid(), signal.SIGUSR1)
libc.semop(semaphore, struct.pack("Hhh", 0, 1, 0), 1)
for thread in threads:
    thread.join()
libc.semctl(semaphore, 0, 0)
print(json.dumps(results), flush=True)
