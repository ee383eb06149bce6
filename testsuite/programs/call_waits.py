"""A thread in each kind of system call. It prints what it has made each one wait for."""

import fcntl
import json
import os
import select
import signal
import socket
import struct
import subprocess
import threading
import time

expected, calls, kept = {}, [], []


def other(*descriptors, prepare=lambda: None):
    """A child that has only those descriptors, and what `prepare` opens. They are closed here."""
    done, tell = os.pipe()
    pid = os.fork()
    if not pid:
        for number in set(range(200)) - {tell, *descriptors}:
            os.closerange(number, number + 1)
        kept.append(prepare())
        os.close(tell)
        signal.pause()
    for number in (tell, *descriptors):
        os.close(number)
    os.read(done, 1)
    os.close(done)
    return pid


def wait(thread, call, *arguments, peers=(), complete=True, **keys):
    calls.append(threading.Thread(name=thread, target=call, args=arguments, daemon=True))
    expected[thread] = dict(keys, peers=sorted(peers), peers_are_complete=bool(peers) and complete)


def pipes():
    near, far = os.pipe()
    inode = os.fstat(near).st_ino
    other(os.dup(near))  # another reader is not at the other end
    writers = [other(os.dup(far)), other(far)]
    keys = dict(kind="pipe", action="read", descriptor=near, inode=inode, peers=writers)
    wait("pipe-read", os.read, near, 1, **keys)
    wait("pipe-select", select.select, [near], [], [], **keys)
    wait("pipe-timed", select.select, [near], [], [], 3600, timeout=True, **keys)
    far, near = os.pipe()
    data = bytes(1 << 20)
    wait("pipe-write", os.write, near, data, kind="pipe", action="write", peers=[other(far)])
    wait("pipe-own", os.read, os.pipe()[0], 1, kind="pipe", peers=[os.getpid()], complete=False)

    os.mkfifo("lonely")
    os.mkfifo("fifo")
    os.mkdir("elsewhere")
    os.mkfifo("elsewhere/fifo")
    other(os.open("elsewhere/fifo", os.O_RDWR))
    far, near = os.open("fifo", os.O_RDWR), os.open("fifo", os.O_RDONLY)
    keys = dict(kind="pipe", type="FIFO", complete=False)
    wait("fifo-read", os.read, near, 1, name=os.path.abspath("fifo"), peers=[other(far)], **keys)
    wait("fifo-open", open, "lonely", name=os.path.abspath("lonely"), action="open", **keys)

    terminal = os.openpty()[1]
    wait("terminal", os.read, terminal, 1, kind="io", type="terminal", name=os.ttyname(terminal))


def sockets():
    server = socket.socket()
    server.bind(("127.0.0.1", 0))
    server.listen(8)
    address = server.getsockname()
    keys = dict(kind="socket", type="TCP", action="read", peer_address="%s:%d" % address)
    for name in "tcp-read", "tcp-timed", "tcp-option":
        near = socket.create_connection(address, 3600 if name == "tcp-timed" else None)
        if name == "tcp-option":
            near.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, struct.pack("ll", 3600, 0))
        peer = other(server.accept()[0].detach())
        wait(name, near.recv, 1, peers=[peer], timeout=name != "tcp-read", **keys)
    near = socket.create_connection(address)
    wait("tcp-unaccepted", near.recv, 1, peers=[other(server.detach())], unaccepted=True, **keys)

    server = socket.socket(socket.AF_INET6)
    server.bind(("::ffff:127.0.0.1", 0))
    server.listen(1)
    near = socket.create_connection(("127.0.0.1", server.getsockname()[1]))
    wait("tcp-mixed", near.recv, 1, kind="socket", peers=[other(server.accept()[0].detach())])

    server = socket.socket(socket.AF_UNIX)
    server.bind("service")
    server.listen(0)
    near = socket.socket(socket.AF_UNIX)
    near.connect("service")
    keys = dict(kind="socket", type="Unix", peer_address="service")
    peer = other(server.accept()[0].detach())
    wait("unix-write", near.sendall, bytes(1 << 22), action="write", peers=[peer], **keys)
    kept.extend([server, socket.socket(socket.AF_UNIX)])
    kept[-1].connect("service")
    wait("unix-connect", socket.socket(socket.AF_UNIX).connect, "service", action="connect", **keys)

    for name, kind in ("TCP", socket.SOCK_STREAM), ("UDP", socket.SOCK_DGRAM):
        server = socket.socket(type=kind)
        server.bind(("127.0.0.1", 0))
        keys = dict(kind="socket", type=name, name="%s:%d" % server.getsockname())
        if name == "TCP":
            server.listen(1)
            wait("tcp-accept", server.accept, action="accept", **keys)
        else:
            wait("udp", server.recv, 1, action="read", **keys)


def locked(name, call, *arguments):
    number = os.open(name, os.O_RDWR | os.O_CREAT)
    call(number, *arguments)
    return number


def file_locks():
    def lock(thread, name, call, *arguments, **keys):
        other(os.open(name, os.O_RDONLY))  # to have it open is not to hold it
        keys.update(kind="file-lock", name=os.path.abspath(name))
        wait(thread, locked, name, call, *arguments, **keys)

    # The kernel goes on naming this process, which took the lock, and not the heir.
    heir = other(locked("inherited", fcntl.flock, fcntl.LOCK_EX))
    lock("flock", "inherited", fcntl.flock, fcntl.LOCK_SH, type="flock", peers=[heir])
    readers = [other(prepare=lambda: locked("shared", fcntl.flock, fcntl.LOCK_SH)) for _ in "ab"]
    lock("flock-shared", "shared", fcntl.flock, fcntl.LOCK_EX, peers=readers, needs_all=True)
    first, second = [
        other(prepare=lambda at=at: locked("ranges", fcntl.lockf, fcntl.LOCK_EX, 10, at))
        for at in (0, 10)
    ]
    lock("posix", "ranges", fcntl.lockf, fcntl.LOCK_EX, 5, 10, type="POSIX", peers=[second])
    request = struct.pack("hhqqi4x", fcntl.F_WRLCK, os.SEEK_SET, 9, 1, 0)
    lock("ofd", "ranges", fcntl.fcntl, 38, request, type="OFD", peers=[first])


def children():
    pid = other()
    wait("waitpid", os.waitpid, pid, 0, kind="child", peers=[pid], holder_pid=pid)
    wait("waitid", os.waitid, os.P_PID, pid, os.WEXITED, kind="child", peers=[pid])
    group = [other(prepare=os.setpgrp)]
    group.append(other(prepare=lambda: os.setpgid(0, group[0])))
    wait("wait-group", os.waitpid, -group[0], 0, kind="child", peers=group)
    child = subprocess.Popen(["sleep", "3600"], stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    wait("communicate", child.communicate, kind="pipe", peers=[child.pid], other_descriptors=1)
    wait("wait-timed", child.wait, 3600, kind="child", peers=[child.pid], timeout=True)


pipes()
sockets()
file_locks()
children()
calls.append(threading.Thread(name="sleep", target=time.sleep, args=[3600], daemon=True))
calls.append(threading.Thread(name="event-loop", target=select.epoll().poll, daemon=True))
for call in calls:
    call.start()
print(json.dumps(expected), flush=True)
signal.pause()
