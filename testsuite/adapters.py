"""What an IDE sends: MI as VS Code's C++ adapter has it, and the Debug Adapter Protocol."""

import codecs
import json
import os
import re
import select
import subprocess

import matrix
from debuggers import options_for
from targets import TIME_LIMIT, environment


def fields_of(text):
    pairs = re.findall(r'([\w-]+)="((?:[^"\\]|\\.)*)"', text)
    return {name: codecs.escape_decode(value)[0].decode() for name, value in pairs}


def tuples_of(text):
    """The fields of each innermost tuple in an MI record."""
    return [fields_of(t) for t in re.findall(r'\{((?:[\w-]+="(?:[^"\\]|\\.)*",?)+)\}', text)]


class Variables:
    """The variables of one frame, through a `Machine`."""

    def __init__(self, machine, function):
        self.machine = machine
        frames = tuples_of(machine.send("-stack-list-frames --thread 1 0 1000"))
        frame = next(frame for frame in frames if frame["func"] == function)
        self.place, self.line = f"--thread 1 --frame {frame['level']}", int(frame["line"])

    def names(self):
        return [
            v["name"] for v in tuples_of(self.machine.send(f"-stack-list-variables {self.place} 0"))
        ]

    def create(self, expression, binding="*"):
        answer = self.machine.send(f'-var-create {self.place} - {binding} "{expression}"')
        assert answer.startswith("^done"), answer
        return fields_of(answer)

    def open(self, variable):
        """Its value or, if it has children, theirs by their names."""
        if variable["numchild"] == "0":
            return variable["value"]
        answer = self.machine.send(
            f'-var-list-children --simple-values "{variable["name"]}" 0 1000'
        )
        return {child["exp"]: self.open(child) for child in tuples_of(answer)}

    def update(self):
        changes = tuples_of(self.machine.send(f"-var-update {self.place} --all-values *"))
        return {change["name"]: change for change in changes}


class Adapter:
    """gdb's own debug adapter."""

    def __init__(self, debugger):
        self.process = subprocess.Popen(
            [matrix.program(debugger), *map(str, options_for("-ix")), "-i=dap"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=environment(),
        )
        self.pending, self.count, self.messages = b"", 0, []

    def read_message(self):
        while not (
            (head := re.search(rb"Content-Length: (\d+)\r\n\r\n", self.pending))
            and len(self.pending) >= (end := head.end() + int(head[1]))
        ):
            assert select.select([self.process.stdout], [], [], TIME_LIMIT)[0], self.messages
            data = os.read(self.process.stdout.fileno(), 1 << 16)
            assert data, self.messages
            self.pending += data
        self.messages.append(json.loads(self.pending[head.end() : end]))
        self.pending = self.pending[end:]

    def wait_for(self, **fields):
        while not (found := [m for m in self.messages if fields.items() <= m.items()]):
            self.read_message()
        self.messages.remove(found[0])
        return found[0]

    def send(self, command, **arguments):
        self.count += 1
        body = json.dumps(
            dict(seq=self.count, type="request", command=command, arguments=arguments)
        )
        self.process.stdin.write(f"Content-Length: {len(body)}\r\n\r\n{body}".encode())
        self.process.stdin.flush()
        return self.count

    def ask(self, command, **arguments):
        response = self.wait_for(request_seq=self.send(command, **arguments))
        assert response["success"], response
        return response.get("body")

    def open(self, reference, depth=4):
        return {
            v["name"]: self.open(v["variablesReference"], depth - 1)
            if v.get("variablesReference") and depth
            else v["value"]
            for v in self.ask("variables", variablesReference=reference)["variables"]
        }

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        self.process.stdin.close()
        self.process.stdout.close()
