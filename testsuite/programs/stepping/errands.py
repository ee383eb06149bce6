"""Threads, generators, exceptions and callbacks from C. It starts when its input ends."""

import sys
import threading


def numbers(count):
    for n in range(count):
        yield n * n  # stop: yield


def weigh(value):
    try:
        return 100 // (value % 4)  # stop: divide
    except ZeroDivisionError:
        return -1  # stop: handler


def work(seed, results):
    total = seed
    for value in numbers(12):  # stop: for
        total += weigh(value + seed)  # stop: call
        total ^= sum(sorted(map(weigh, (total, value))))
    results[seed] = chr(0x100 + total % 50), total  # stop: store


def main():
    results = {}
    for start in range(0, 9, 3):
        threads = [threading.Thread(target=work, args=(start + n, results)) for n in (1, 2)]
        for thread in threads:
            thread.start()
        work(start, results)  # stop: own
        for thread in threads:
            thread.join()
    print(ascii(sorted(results.items())))
    return 3


print("ready", flush=True)
sys.stdin.read()
sys.exit(main())
