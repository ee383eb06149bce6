"""Seeded random Python programs, and the lines that sys.settrace reports in them."""

import inspect
import json
import math
import random
from dataclasses import dataclass

from targets import run

PRELUDE = """\
import os
class Guard:
    def __init__(self, swallows):
        self.swallows = swallows
    def __enter__(self):
        return self
    def __exit__(self, kind, value, trace):
        return self.swallows
    async def __aenter__(self):
        await Pause()
    async def __aexit__(self, kind, value, trace):
        return self.swallows
class Pause:
    def __await__(self):
        yield
def drive(coroutine):
    try:
        while True:
            coroutine.send(None)
    except StopIteration as end:
        return end.value
async def numbers(count):
    for number in range(count):
        await Pause()
        yield number
def add(*values):
    return sum(values)
def fail(key):
    if key % 2:
        raise KeyError(key)
    {}[key]
"""

# It runs the program as the interpreter would, and keeps each frame alive so that no id is reused.
TRACER = """
import json, sys
path = sys.argv[1]
events, frames = [], []
def trace(frame, kind, argument):
    if frame.f_code.co_filename != path:
        return None
    # The end of a generator in a loop or an `await` is told as an exception, with no traceback.
    if kind == "exception" and argument[2] is None:
        return trace
    frame.f_trace_opcodes = True
    value = repr(argument) if kind == "return" and type(argument) in (int, bool) else None
    if kind == "exception" and argument[0] is KeyError and not argument[2].tb_next:
        value = repr(argument[1])
    # Of a frame's instructions, only the first after a call is of use.
    if kind != "opcode" or events[-1][3] != id(frame) or events[-1][0] == "exception":
        frames.append(frame)
        code, caller = frame.f_code, id(frame.f_back)
        events.append((kind, frame.f_lineno, code.co_name, id(frame), caller, code.co_flags, value))
    return trace
code = compile(open(path).read(), path, "exec")
sys._getframe().f_trace_opcodes = True
sys.settrace(trace)
exec(code, {"__name__": "__main__"})
sys.settrace(None)
print(json.dumps(events))
"""


@dataclass
class Event:
    kind: str  # as sys.settrace has it, but a frame's last "return" is its "end"
    line: int
    function: str
    frame: int
    caller: int
    flags: int
    value: str  # an int that is returned, or a KeyError that is raised here

    @property
    def is_generator(self):
        return self.flags & (
            inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
        )


def traced(python, path):
    """The program's events, and its output."""
    *output, events = run(python, "-c", TRACER, path).stdout.splitlines()
    events = [Event(*event) for event in json.loads(events)]
    for last in {event.frame: event for event in events}.values():
        last.kind = "end"
    return events, output


def after(events, index, command):
    """Where a command from that event ends, and the value that it shows; None at the exit."""
    start = events[index]
    frame, value, has_returned = start.frame, None, False
    least = {"until": start.line + 1, "finish": math.inf}.get(command, 0)
    for at, event in enumerate(events[index + 1 :], index + 1):
        if command == "continue":
            if event.kind == "exception" and event.value:
                return at, event.value
        elif event.kind == "line" and command == "step":
            return at, None
        elif event.frame != frame:
            continue
        elif event.kind == "end":
            if command == "finish" and frame == start.frame:
                value, has_returned = event.value, True
            frame, least = event.caller, 0
        elif event.kind == "exception":
            has_returned = False
        elif (event.kind == "line" and event.line >= least) or (
            event.kind == "opcode" and has_returned
        ):
            return at, value
    return None, None


class Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.functions = {"plain": [], "generator": [], "async": []}

    def expression(self, kind):
        pick = self.random.choice
        forms = ["a + 1", "(a * 3 + b) % 7", "a if b % 2 else b", "a % 2 and b or 5"]
        forms += ["sum([n + a for n in range(2)])", "sum(n for n in range(b % 3))"]
        forms += ["len({n: a for n in range(3) if n})", "(lambda n: n + 1)(a)"]
        forms += ["add(\n  a,\n  b,\n  a,\n  b,\n  1)", "(a if b % 3\n  else b)", "(a % 2 or\n  b)"]
        forms += ["len([\n  n\n  for n in range(2)\n])", "max(range(2), key=lambda n: -n)"]
        forms += [f"{name}(b, a)" for name in self.functions["plain"][-2:]] * 2
        forms += [f"sum({name}(a, b))" for name in self.functions["generator"][-2:]]
        calls = [f"{name}(a, 1)" for name in self.functions["async"][-2:]]
        forms += [f"await {call}" if kind == "async" else f"drive({call})" for call in calls]
        return pick(forms)

    def block(self, kind, depth, in_loop=False):
        count = self.random.randint(1, 3 if depth else 2)
        lines = [line for _ in range(count) for line in self.statement(kind, depth, in_loop)]
        return ["    " + line for line in lines]

    def statement(self, kind, depth, in_loop):
        pick = self.random.choice

        def body(is_loop=in_loop):
            return self.block(kind, depth - 1, is_loop)

        def test():
            return pick(["a % 2", "b % 3 == 0", "a < b", "a > 2 and b", "not a or b > 3"])

        simple = [lambda: f"{pick('ab')} = {self.expression(kind)}".split("\n")] * 4
        simple += [lambda: ["pass"], lambda: ["a, b = b, a"], lambda: ["a = b", "b = a + 1"]]
        simple += [lambda: [f"if {test()}: a += 1"], lambda: ["for _ in range(2): b += 1"]]
        if in_loop:
            simple += [lambda: [f"if {test()}:", "    " + pick(["break", "continue"])]]
        if kind == "generator":
            simple += [lambda: ["yield a"], lambda: ["yield from range(2)"]]
            simple += [lambda n=n: [f"yield from {n}(b, a)"] for n in self.functions[kind][-1:]]
        if kind == "async":
            simple += [lambda: ["await Pause()"]] * 2
        if not depth or self.random.random() < 0.4:
            return pick(simple)()
        raises = [f"    if {test()}:", "        " + pick(["raise KeyError(a)", "fail(a)"])]
        name = f"w{depth}"
        nested = [
            lambda: [f"if {test()}:", *body()],
            lambda: [f"if {test()}:", *body(), f"elif {test()}:", *body(), "else:", *body()],
            lambda: [f"for a in range({pick('023')}):", *body(True)],
            lambda: ["for b in (1, 2):", *body(True), "else:", *body()],
            lambda: [f"{name} = 2", f"while {name}:", f"    {name} -= 1", *body(True)],
            lambda: ["try:", *body(), *raises, "except KeyError:", *body()],
            lambda: ["try:", *body(), "finally:", *body(False)],
            lambda: (
                ["try:", "    try:", *["    " + line for line in raises], "    finally:"]
                + ["        b += 1", "except KeyError as error:", *body()]
            ),
            lambda: ["with Guard(True):", *body(), *raises],
            lambda: ["with Guard(False) as guard:", *body()],
        ]
        if self.functions["generator"]:
            source = self.functions["generator"][-1]
            nested += [lambda: [f"for b in list({source}(1, a))[:2]:", *body(True)]]
        if kind == "async":
            nested += [lambda: ["async for a in numbers(2):", *body(False)]]
            nested += [lambda: ["async with Guard(True):", *body(), *raises]]
        return pick(nested)()

    def function(self, number, kinds):
        kind = self.random.choice(kinds)
        name = f"{kind}_{number}"
        lines = [f"{'async ' * (kind == 'async')}def {name}(a, b):", *self.block(kind, 2)]
        lines += ["    yield b"] * (kind == "generator") + ["    return a + b"]
        self.functions[kind].append(name)
        call = {"plain": "{}", "generator": "[n for n in {}]", "async": "drive({})"}[kind]
        return lines, call.format(f"{name}(n % 4, 2)")


def program(seed, rounds, kinds=("plain", "generator", "async")):
    """Its text, and the line that starts each round, which calls getppid()."""
    writer = Writer(seed)
    functions = [writer.function(number, kinds) for number in range(4)]
    lines = [*PRELUDE.splitlines(), *(line for text, _ in functions for line in text)]
    lines += [f"for n in range({rounds}):", "    os.getppid()"]
    calls = [f"    print('=', {call}, flush=True)" for _, call in functions]
    return "\n".join([*lines, *calls, ""]), len(lines)
