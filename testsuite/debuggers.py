"""Drive real debuggers, on the CLI and under MI. Each has a time limit."""

import os
import re
import select
import subprocess
from dataclasses import dataclass

import matrix
from targets import SCRIPT, TIME_LIMIT, environment, run

VIRTUAL = 0x7FF0000000000000
FRAME = re.compile(
    r"^#(\d+) +(?:0x([0-9a-f]+)(?: \[PAC])? in )?(<signal handler called>|.*?(?= \())(.*)", re.M
)


@dataclass
class Frame:
    level: int
    pc: int
    function: str
    file: str
    line: int

    @property
    def is_python(self):
        return self.pc >= VIRTUAL


def parse_backtrace(text):
    frames = []
    for level, pc, function, rest in FRAME.findall(text):
        place = re.search(r"\) at (.*):(\d+)$", rest)
        file, line = (place[1], int(place[2])) if place else (None, None)
        frames.append(Frame(int(level), int(pc or "0", 16), function, file, line))
    return frames


def parse_threads(text):
    return [parse_backtrace(part) for part in re.split(r"^Thread \d+ \(", text, flags=re.M)[1:]]


def options_for(load):
    # libc's separate debug information takes most of a short session to read. The debuggers that
    # `pyframes gdb` starts keep it.
    quick = ["-iex", "set width 0", "-iex", "set debug-file-directory"]
    return ["-q", "-nx", *quick, *([load, SCRIPT] if load else [])]


def batch(command, commands, env=None, **options):
    """Put the commands in the place of "{}" in `command`, and give each one's output."""
    script = [word for text in commands for word in ("-ex", "echo \\n@@@\\n", "-ex", text)]
    at = command.index("{}")
    words = [*command[:at], "-batch", *script, "-ex", "echo \\n@@@\\n", *command[at + 1 :]]
    text = run(*words, env=env, stderr=subprocess.STDOUT, check=False, **options).stdout
    assert "internal-error" not in text and "Fatal signal" not in text, text
    # What older debuggers say of any core from a recent processor.
    text = re.sub(r"warning: .*\.reg-xstate.*\n", "", text)
    start, *outputs, _ = text.split("\n@@@\n")
    assert len(outputs) == len(commands), text
    return Outputs(outputs, start)


class Outputs(list):
    def __init__(self, outputs, start):
        super().__init__(outputs)
        self.start = start

    def __str__(self):
        return "\n".join([self.start, *self])


def debug(debugger, arguments, commands, load="-ix", **options):
    """`load` is how the module comes in: "-ix", "-x", or None for the stock debugger."""
    return batch(
        [matrix.program(debugger), *options_for(load), "{}", *arguments], commands, **options
    )


class Machine:
    """A debugger under MI, as an IDE runs it."""

    def __init__(self, command):
        self.process = subprocess.Popen(
            [str(word) for word in command],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=environment(),
        )
        self.pending, self.token = b"", 0
        self.read_until(r"\(gdb\)")

    @classmethod
    def start(cls, debugger, arguments, load="-ix"):
        return cls([matrix.program(debugger), *options_for(load), "-i=mi", *arguments])

    def read_until(self, pattern):
        lines = []
        while not lines or not re.match(pattern, lines[-1]):
            while b"\n" not in self.pending:
                assert select.select([self.process.stdout], [], [], TIME_LIMIT)[0], lines
                data = os.read(self.process.stdout.fileno(), 65536)
                assert data, lines
                self.pending += data
            line, self.pending = self.pending.split(b"\n", 1)
            lines.append(line.decode(errors="replace"))
        return lines

    def send(self, command):
        """Gives the result record or, if the command runs the target, the record of its stop."""
        self.token += 1
        self.process.stdin.write(f"{self.token}{command}\n".encode())
        self.process.stdin.flush()
        result = self.read_until(rf"{self.token}\^")[-1].removeprefix(str(self.token))
        return self.read_until(r"\*stopped|\d*\^error")[-1] if result == "^running" else result

    def functions(self):
        return re.findall(r'func="(.*?)"', self.send("-stack-list-frames").split("stack=")[1])

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.stdin.close()
        try:
            self.process.wait(20)
        finally:
            self.process.kill()
            self.process.wait()
            self.process.stdout.close()
