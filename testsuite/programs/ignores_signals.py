"""Makes calls that block, while a signal comes again and again. It prints each call's result.

The argument says whether the signal is ignored or handled.
"""

import ctypes
import errno
import hashlib
import json
import os
import signal
import socket
import struct
import sys
import threading
import time

libc = ctypes.CDLL(None, use_errno=True)
DATA, TIMEOUT = bytes(range(251)) * 4000, 0.6
PARTS = [DATA[:1], b"", DATA[1:500_000], DATA[500_000:]]
room = ctypes.create_string_buffer(len(DATA))
if sys.argv[1] == "handled":
    signal.signal(signal.SIGWINCH, lambda *_: None)


def beside(work):
    """Pester the main thread, and then do `work`, which lets its call end."""
    done = []

    def pester():
        time.sleep(TIMEOUT / 2)
        for _ in range(3):
            os.kill(os.getpid(), signal.SIGWINCH)
            time.sleep(0.03)
        done.append(work())

    thread = threading.Thread(target=pester)
    thread.start()
    return lambda: thread.join() or done[0]


def sends(call):
    ours, theirs = socket.socketpair()
    received = beside(lambda: hashlib.md5(theirs.makefile("rb").read()).hexdigest())
    count = call(ours)
    ours.close()
    return count == len(DATA), received() == hashlib.md5(DATA).hexdigest()


def receives_all():
    ours, theirs = socket.socketpair()
    theirs.send(DATA[:9])
    sent = beside(lambda: theirs.send(DATA[9:99]))
    count = libc.recv(ours.fileno(), room, 99, socket.MSG_WAITALL)
    return sent() and count, room[:count] == DATA[:count]


def times_out(call):
    ended, start = beside(lambda: None), time.monotonic()
    result = call()
    took, code = time.monotonic() - start, ctypes.get_errno()
    ended()
    # If the timeout started anew at the last signal, it would take a half longer, and more.
    return errno.errorcode[code] if result < 0 else result, TIMEOUT <= took < 1.5 * TIMEOUT


def timed_socket():
    pair = socket.socketpair()
    pair[0].setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, struct.pack("ll", 0, 600_000))
    return libc.recv(pair[0].fileno(), room, 1, 0)


def sendfile(ours):
    with open("data", "w+b") as file:
        file.write(DATA)
        file.flush()
        return os.sendfile(ours.fileno(), file.fileno(), 0, len(DATA))


def datagrams(count):
    """An array of `struct mmsghdr`, each of which has the same 1,000 bytes."""
    datagrams.vector = vector = (ctypes.c_long * 2)(ctypes.addressof(room), 1000)
    header = struct.pack("lllllll", 0, 0, ctypes.addressof(vector), 1, 0, 0, 0) + bytes(8)
    return ctypes.create_string_buffer(header * count)


def sends_datagrams():
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    received = beside(lambda: len(list(iter(lambda: theirs.recv(2000), b""))))
    count = libc.sendmmsg(ours.fileno(), datagrams(900), 900, 0)
    ours.close()
    return count, received() == 900


def receives_datagrams():
    ours, theirs = socket.socketpair(type=socket.SOCK_DGRAM)
    theirs.send(b"a")
    sent = beside(lambda: theirs.send(b"b") + theirs.send(b"c"))
    count = libc.recvmmsg(ours.fileno(), datagrams(3), 3, 0, None)
    return sent() and count, room[0] == b"c"


def messages(buffer, count, size):
    """An array of `struct mmsghdr` that share out the buffer, and a reader of their lengths."""
    parts = [word for n in range(count) for word in (ctypes.addressof(buffer) + n * size, size)]
    vectors = (ctypes.c_long * len(parts))(*parts)
    starts = (ctypes.addressof(vectors) + 16 * n for n in range(count))
    array = ctypes.create_string_buffer(b"".join(struct.pack("16xll32x", at, 1) for at in starts))
    return array, lambda: vectors and struct.unpack_from("56xI4x" * count, array)


def sends_messages(ours):
    room.raw = DATA
    array, lengths = messages(room, 2, len(DATA) // 2)
    return libc.sendmmsg(ours.fileno(), array, 2, 0) == 2 and sum(lengths())


def receives_messages():
    ours, theirs = socket.socketpair()
    theirs.send(DATA[:50])
    sent = beside(lambda: theirs.send(DATA[50:99]))
    ctypes.memset(room, 0, 99)
    array, lengths = messages(room, 3, 33)
    count = libc.recvmmsg(ours.fileno(), array, 3, socket.MSG_WAITALL, None)
    return sent() and count, (lengths(), room[:99]) == ((33, 33, 33), DATA[:99])


def awaits_events():
    setup, submit, get = (0, 2, 4) if os.uname().machine == "aarch64" else (206, 209, 208)
    context, pipes, word = ctypes.c_long(), [os.pipe(), os.pipe()], ctypes.c_long
    libc.syscall(setup, 4, ctypes.byref(context))
    for mark, (end, _) in enumerate(pipes, 7):
        poll = ctypes.create_string_buffer(struct.pack("qqhhiq", mark, 0, 5, 0, end, 1), 64)
        libc.syscall(submit, context, word(1), ctypes.byref(word(ctypes.addressof(poll))))
    os.write(pipes[0][1], b"a")
    written = beside(lambda: os.write(pipes[1][1], b"b"))
    count = libc.syscall(get, context, word(2), word(4), room, None)
    return written() and count, struct.unpack_from("q24xq", room) == (7, 8)


timespec = struct.pack("ll", 0, int(TIMEOUT * 1e9))
calls = {
    "write": lambda: sends(lambda ours: os.write(ours.fileno(), DATA)),
    "writev": lambda: sends(lambda ours: os.writev(ours.fileno(), PARTS)),
    "sendmsg": lambda: sends(lambda ours: ours.sendmsg(PARTS)),
    "sendfile": lambda: sends(sendfile),
    "sendmmsg": sends_datagrams,
    "recvmmsg": receives_datagrams,
    "sendmmsg on a stream": lambda: sends(sends_messages),
    "recvmmsg on a stream": receives_messages,
    "io_getevents": awaits_events,
    "recv all": receives_all,
    "epoll_wait": lambda: times_out(lambda: libc.epoll_wait(libc.epoll_create1(0), room, 1, 600)),
    "sigtimedwait": lambda: times_out(lambda: libc.sigtimedwait(bytes(128), None, timespec)),
    "recv": lambda: times_out(timed_socket),
}
print(json.dumps({name: calls[name]() for name in sys.argv[2:] or calls}))
