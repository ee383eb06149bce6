"""Threads that wait inside random nests of handlers, and what sys.exc_info() says in each."""

import contextlib
import json
import random
import sys
import threading
import traceback

never, said = threading.Event(), {}


class Own(LookupError):
    pass


def make(chance):
    return chance.choice(
        [
            ValueError("line one\nline two"),
            KeyError("key"),
            Own(1, "two", [3.0]),
            OSError(2, "No such file", "caf\u00e9.txt"),
            OSError("plain"),
            RuntimeError(),
            KeyboardInterrupt(7),
        ]
    )


def describe(error):
    frames = [[f.filename, f.lineno] for f in traceback.extract_tb(error.__traceback__)][::-1]
    found = {"type": type(error).__name__, "message": str(error), "frames": frames}
    if error.__cause__:
        found["cause"] = describe(error.__cause__)
    elif error.__context__ and not error.__suppress_context__:
        found["context"] = describe(error.__context__)
    return found


def throw(chance):
    if chance.random() < 0.5:
        return throw(chance)
    form = chance.randrange(3)
    if form == 0:
        raise make(chance)
    raise make(chance) from (sys.exc_info()[1] if form == 1 else None)


def generator(chance, depth):
    yield nest(chance, depth)


@contextlib.contextmanager
def manager(chance, depth):
    try:
        yield
    finally:
        nest(chance, depth)


def nest(chance, depth):
    if not depth:
        error = sys.exc_info()[1]
        said[threading.current_thread().name] = error and describe(error)
        never.wait()
    form, depth = chance.randrange(6), depth - 1
    if form == 0:
        next(generator(chance, depth))
    if form == 1:
        with manager(chance, depth):
            throw(chance)
    if form == 2:
        try:
            throw(chance)
        finally:
            nest(chance, depth)
    try:
        throw(chance)
    except BaseException:
        if form == 3:
            nest(chance, depth)
    nest(chance, depth)


for seed in range(60):
    arguments = random.Random(seed), seed % 6
    threading.Thread(target=nest, args=arguments, name=str(seed), daemon=True).start()
while len(said) < 60:
    never.wait(0.01)
print(json.dumps(said), flush=True)
never.wait()
