"""Processes that wait for one another. argv[1] names the case, which prints their pids."""

import concurrent.futures
import fcntl
import multiprocessing
import os
import socket
import subprocess
import sys
import threading
import time


def fork(work):
    pid = os.fork()
    if not pid:
        work()
        os._exit(0)
    return pid


def greet(*pids):
    print(os.getpid(), *pids, flush=True)


def full_pipe():
    child = subprocess.Popen([sys.executable, "-c", "print('x' * 10**6)"], stdout=subprocess.PIPE)
    greet(child.pid)
    child.wait()  # for the writer


def full_pipe_with_idle_thread():
    threading.Thread(target=threading.Event().wait, daemon=True).start()
    full_pipe()


def full_pipe_with_reader_to_come():
    threading.Thread(target=time.sleep, args=[3600], name="reader", daemon=True).start()
    full_pipe()


def full_pipe_under_a_future():
    concurrent.futures.ThreadPoolExecutor().submit(full_pipe).result()


def undrained_queue():
    context = multiprocessing.get_context("fork")
    results = context.Queue()
    worker = context.Process(target=results.put, args=[bytes(10**6)])
    worker.start()
    greet(worker.pid)
    worker.join()


def file_locks():
    def take(first, second):
        with open(first, "w") as own, open(second, "w") as other:
            fcntl.flock(own, fcntl.LOCK_EX)
            both_hold.wait()
            fcntl.flock(other, fcntl.LOCK_EX)

    both_hold = multiprocessing.get_context("fork").Barrier(2)
    greet(fork(lambda: take("b", "a")))
    take("a", "b")


def both_receive():
    server = socket.create_server(("127.0.0.1", 0))
    greet(fork(lambda: socket.create_connection(server.getsockname()).recv(1)))
    server.accept()[0].recv(1)


def chain():
    def download():
        time.sleep(3600)  # the root

    def convert():
        out, into = os.pipe()
        root = fork(download)
        os.close(into)
        print(os.getppid(), os.getpid(), root, flush=True)
        os.read(out, 1)  # the middle

    os.waitpid(fork(convert), 0)


def fetch(number):
    if number == 3:
        time.sleep(3600)  # the slow item


def pool():
    with multiprocessing.get_context("fork").Pool(3) as workers:
        greet()
        workers.map(fetch, range(8), 1)


def child_in_deadlock():
    def relock():
        guard = threading.Lock()
        with guard, guard:
            pass

    child = fork(relock)
    greet(child)
    os.waitpid(child, 0)


def converse(receive, send, starts):
    if starts:
        send(b".")
    while True:
        send(receive(1))


def busy_pipes():
    (up, to_parent), (down, to_child) = os.pipe(), os.pipe()

    def talk(source, sink, unused, starts):
        for end in unused:
            os.close(end)
        converse(lambda size: os.read(source, size), lambda data: os.write(sink, data), starts)

    greet(fork(lambda: talk(down, to_parent, [up, to_child], False)))
    talk(up, to_child, [down, to_parent], True)


def busy_sockets():
    """Nagle's algorithm and delayed acknowledgements leave both asleep for most of the time."""

    def talk(link, starts):
        def send(data):
            link.send(data)
            link.send(data)

        converse(lambda size: link.recv(size) and link.recv(size), send, starts)

    server = socket.create_server(("127.0.0.1", 0))
    greet(fork(lambda: talk(socket.create_connection(server.getsockname()), False)))
    talk(server.accept()[0], True)


def busy_file_locks():
    """Each holds one lock at a time, and takes the other's next."""

    def work(names):
        while True:
            for name in names:
                with open(name, "w") as file:
                    fcntl.flock(file, fcntl.LOCK_EX)
                    time.sleep(0.001)

    greet(fork(lambda: work("ba")))
    work("ab")


globals()[sys.argv[1]]()
