"""A debugger that takes one command at a time: on pipes, in the TUI on a terminal, or under MI."""

import codecs
import fcntl
import json
import os
import re
import select
import struct
import subprocess
import termios
import time

from debuggers import Machine
from targets import TIME_LIMIT, environment


class Console:
    """`type` gives a command's output, where that can be told. `ask` always does."""

    def __init__(self, command, folder):
        self.folder, self.count = folder, 0
        self.process = self.start([str(word) for word in command])

    def start(self, command):
        process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            bufsize=0,
            cwd=self.folder,
            env=environment(TERM="xterm"),
        )
        self.input, self.output = process.stdin.fileno(), process.stdout.fileno()
        return process

    def read_until(self, is_done, interval=1):
        text, deadline = b"", time.monotonic() + TIME_LIMIT
        while not is_done(text):
            assert self.process.poll() is None, f"the debugger died: {text[-2000:]}"
            assert time.monotonic() < deadline, f"no answer: {text[-2000:]}"
            if select.select([self.output], [], [], interval)[0]:
                text += os.read(self.output, 1 << 16)
        return text.decode(errors="replace")

    def type(self, command):
        self.count += 1
        mark = f"<done {self.count}>"
        os.write(self.input, f"{command}\necho {mark}\\n\n".encode())
        text = self.read_until(lambda text: mark.encode() in text)
        return re.sub(r"\((cuda-)?gdb\) ", "", text.split(mark)[0]).lstrip("\n")

    ask = type

    def close(self):
        self.process.terminate()
        try:
            self.process.communicate(timeout=20)
        finally:
            self.process.kill()
            self.process.wait()


class Screen(Console):
    def start(self, command):
        self.input, self.terminal = os.openpty()
        self.output = self.input
        fcntl.ioctl(self.input, termios.TIOCSWINSZ, struct.pack("4H", 50, 160, 0, 0))
        return subprocess.Popen(
            ["setsid", "-c", *command],
            stdin=self.terminal,
            stdout=self.terminal,
            stderr=self.terminal,
            cwd=self.folder,
            env=environment(TERM="xterm"),
        )

    def await_prompt(self, keys):
        """The screen cannot be read as text, so a last command leaves a file."""
        self.count += 1
        mark = self.folder / f"done-{self.count}"
        # Ctrl-E and Ctrl-U empty the line, which an arrow key may have filled from the history.
        os.write(self.input, f"{keys}\x05\x15pipe echo | : >{mark}\n".encode())
        text = self.read_until(lambda _: mark.exists(), interval=0.002)
        mark.unlink()
        return text

    def type(self, command):
        text = self.await_prompt(command if command[0] < " " else command + "\n")
        assert "internal-error" not in text, text

    def ask(self, command):
        self.type(f"pipe -d ;; {command} ;; cat >answer")
        return re.sub(r"\x1b\[[\d;]*m", "", (self.folder / "answer").read_text(errors="replace"))

    def close(self):
        self.process.terminate()
        try:
            self.read_until(lambda _: self.process.poll() is not None, interval=0.01)
        except AssertionError:
            self.process.kill()
        self.process.wait()
        os.close(self.input)
        os.close(self.terminal)


class Frontend(Machine):
    def __init__(self, command, folder):
        words = [command[0], "-i=mi", *command[1:]]
        super().__init__(["env", "-C", folder, "TERM=xterm", *words])

    def type(self, command):
        self.token += 1
        line = command if command[0] == "-" else f"-interpreter-exec console {json.dumps(command)}"
        self.process.stdin.write(f"{self.token}{line}\n".encode())
        self.process.stdin.flush()
        lines = self.read_until(rf"{self.token}\^")
        if lines[-1].endswith("^running"):
            # gdb itself sends no *stopped after the last two.
            ends = r'\*stopped|\d*\^error|&"Cannot find bounds|~"Command aborted, thread exited'
            lines += self.read_until(ends)
            # The stop's hook may still be printing.
            return "".join(map(self.text_of, lines)) + self.type("echo")
        return "".join(map(self.text_of, lines))

    @staticmethod
    def text_of(line):
        if line[:2] not in ('~"', '&"'):
            return ""
        text = codecs.escape_decode(line[2:-1].replace(r"\e", ""))[0].decode(errors="replace")
        # gdb 18 wraps again what `frame apply` has captured.
        return "".join(map(Frontend.text_of, text.splitlines())) if text[:2] == '~"' else text

    ask = type

    def close(self):
        self.__exit__()
