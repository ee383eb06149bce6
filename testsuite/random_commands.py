"""Fire random commands at a debugger with the module, beside the stock one on the same program.

random_commands.py SECONDS DEBUGGER [FIRST_SEED]   Takes turns on the CLI, in the TUI and under MI.
"""

import itertools
import random
import re
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import matrix
from consoles import Console, Frontend, Screen
from debuggers import VIRTUAL, options_for, parse_backtrace
from targets import PROGRAMS, run

INTERFACES = {"cli": Console, "tui": Screen, "mi": Frontend}
SETTINGS = [
    "set confirm off",
    "set pagination off",
    "set breakpoint pending on",
    "set environment PYTHONHASHSEED 0",
    "set environment LINES 50",
    "set environment COLUMNS 160",
    "set inferior-tty /dev/null",
    "break builtin_chr",
    "break leaf",
]
VIEWS = ["pyframes view full", "pyframes view brief", "pyframes view brief", "pyframes view off"]
LOOKS = """bt; bt full 2; bt -2; thread apply all bt 3; frame apply 4 -q info frame; py-bt
    py-bt-full; py-list; py-locals; py-print value; pyframes status; pyframes why; info frame
    info args; info locals; info registers; info threads; info line; info source; info symbol $pc
    info scope leaf; info breakpoints; x/4i $pc; x/4xg $sp; disassemble $pc,+32; list; print value
    print $pc; output $sp; watch nothing"""
LOOKS = [command.strip() for command in re.split("[;\n]", LOOKS)]
ANSWERS = {
    "bt": r"#0 ",
    "info frame": r"Previous frame's sp|Arglist",
    "frame apply 4 -q info frame": r"(?s)^(?!.*Cannot access)",
    "py-bt": r"in <module>|Unable to locate python frame\n",
    "pyframes status": r"Python: 3\.12",
    "pyframes why": r"No fault|waits for the GIL",
}
LANGUAGES = ["auto"] * 6 + ["c++", "fortran", "rust", "ada", "pascal", "asm"]
# Down, Up, Page Down, Ctrl-X 2, Ctrl-X A and Ctrl-L.
KEYS = ["\x1bOB", "\x1bOA", "\x1b[6~", "\x182", "\x18a", "\x0c"]
LOOKS_IN = {
    "cli": [],
    "tui": ["layout asm"] * 4 + ["layout split", "layout src", "layout regs", "tui disable", *KEYS],
    "mi": [
        "-stack-list-frames",
        "-stack-info-frame",
        "-stack-list-variables --all-values",
        "-stack-list-arguments 1 0 12",
        "-var-create - * value",
        "-var-update *",
        "-thread-info",
        "-data-disassemble -s $pc -e $pc+16 -- 0",
    ],
}
RUNS = ["next", "step", "finish", "finish", "stepi", "nexti", "until", "continue"]
MI_RUNS = {"stepi": "-exec-step-instruction", "nexti": "-exec-next-instruction", "until": "until"}
WHERE = 'printf "%lx %lx\\n", $pc, $sp'
NOT_OURS = r"No such file|Source file is more recent|GDB: Failed to set controlling terminal"


@dataclass(frozen=True)
class Frame:
    """A C frame by its place. A Python frame by its eval loop, counted from the outermost."""

    function: str
    pc: int = 0
    sp: int = 0
    loop: int = 0


def stack_of(console):
    names = parse_backtrace(console.ask("bt -frame-arguments none -frame-info location"))
    places = re.findall(r"^(\w+) (\w+)$", console.ask(f"frame apply all -q {WHERE}"), re.M)
    frames, loops = [], 0
    for frame, (pc, sp) in reversed(list(zip(names, places, strict=True))):
        if int(pc, 16) >= VIRTUAL:
            loops += ".direct" not in frame.function
            frames.append(Frame(frame.function, loop=loops))
        else:
            frames.append(Frame(frame.function, int(pc, 16), int(sp, 16)))
    return frames[::-1]


def level_of(console):
    return int(re.search(r"^#(\d+)", console.ask("frame"), re.M)[1])


def warnings_in(text):
    lines = re.findall(r"^(?:pyframes: |warning: ).*", text or "", re.M)
    return {re.sub(r"\d+", "N", line) for line in lines if not re.search(NOT_OURS, line)}


class Session:
    def __init__(self, debugger, interface, seed, library, folder):
        self.chance, self.interface, self.history = random.Random(seed), interface, []
        arguments = ["--args", matrix.program("python-3.12"), "-S", PROGRAMS / "rounds.py"]
        self.folders = [Path(folder) / name for name in ("with", "bare")]
        for one in self.folders:
            one.mkdir()
        self.expected = run(*arguments[1:], library, "/dev/stdout").stdout
        self.ours, self.stock = (
            kind([matrix.program(debugger), *options_for(load), *arguments, library, "out"], where)
            for kind, load, where in zip(
                (INTERFACES[interface], Console), ("-ix", None), self.folders, strict=True
            )
        )
        self.view, self.selected, self.set_aside, self.finished = "full", None, None, 0

    def type(self, command, stock_command=None):
        """With `stock_command`, the stock debugger gets that, and may warn in the same ways."""
        self.history.append(command)
        stock = self.stock.type(stock_command) if stock_command else ""
        ours = self.ours.type(command)
        assert warnings_in(ours) <= warnings_in(stock), ours
        return ours, stock

    def host_of(self, frame, stock_stack):
        loops = [one for one in stock_stack if one.function == "_PyEval_EvalFrameDefault"]
        return loops[-frame.loop] if frame.loop else frame

    def expected_level(self, stack):
        """Where the selected frame is now, or the one that stands in for it."""
        if self.set_aside in stack:
            self.selected, self.set_aside = self.set_aside, None
        if self.selected is None or self.selected in stack:
            return stack.index(self.selected) if self.selected else 0
        stock_stack = stack_of(self.stock)
        if self.selected.loop:
            assert self.view == "off"
            self.set_aside = self.selected
            return stack.index(self.host_of(self.selected, stock_stack))
        # The brief view hides it, or it was a tail call's: the next one outwards.
        outer = stock_stack[stock_stack.index(self.selected) :]
        return next(n for n, one in enumerate(stack) if self.host_of(one, stock_stack) in outer)

    def check_selection(self, move=lambda level, stack: level):
        level, stack = level_of(self.ours), stack_of(self.ours)
        before = self.expected_level(stack)
        assert level == move(before, stack), (level, before, stack)
        self.selected = stack[level] if level else None
        self.set_aside = self.set_aside if level == before else None

    def look(self):
        command = self.chance.choice(LOOKS + LOOKS_IN[self.interface] * 2)
        output, _ = self.type(command)
        assert output is None or re.search(ANSWERS.get(command, ""), output), output
        if command != "watch nothing":
            self.check_selection()

    def call(self):
        """The debugger may show more inlined frames after a call, so the stock one makes it too."""
        self.type("print (int) getpid()", "print (int) getpid()")
        self.check_selection()

    def flush(self):
        self.type("maint flush register-cache")
        self.selected = self.set_aside = None

    def change_view(self):
        self.type(command := self.chance.choice(VIEWS))
        self.view = command.split()[-1]
        self.check_selection()

    def change_language(self):
        command = f"set language {self.chance.choice(LANGUAGES)}"
        self.history.append(command)
        for console in self.ours, self.stock:
            console.type(command)

    def move(self):
        count = self.chance.choice([1, 1, 2, 5, self.chance.randrange(30)])
        # MI takes a level past the end for an address, and makes a frame up there.
        by_mi = self.interface == "mi" and count < len(stack_of(self.ours))
        selects = "-stack-select-frame" if by_mi else "select-frame"
        moves = {
            f"up {count}": lambda level, stack: min(level + count, len(stack) - 1),
            f"down {count}": lambda level, stack: max(level - count, 0),
            f"frame {count}": lambda level, stack: count if count < len(stack) else level,
            f"{selects} {count}": lambda level, stack: count if count < len(stack) else level,
        }
        self.type(command := self.chance.choice(list(moves)))
        self.check_selection(moves[command])

    def move_in_python(self):
        self.type(self.chance.choice(["py-up", "py-up", "py-down"]))
        level, stack = level_of(self.ours), stack_of(self.ours)
        if level != self.expected_level(stack):
            assert stack[level].loop, (level, stack)
            self.set_aside = None
        self.selected = stack[level] if level else None

    def visit_other_thread(self):
        for command in "thread 2", "up 3", self.chance.choice(LOOKS[:12]), "thread 1":
            self.type(command)
        self.selected = self.set_aside = None

    def select_in_stock(self):
        stack = stack_of(self.stock)
        level = stack.index(self.host_of(self.selected, stack)) if self.selected else 0
        self.stock.type(f"select-frame {level}")

    def set_breakpoint(self):
        self.select_in_stock()
        command = self.chance.choice(
            [
                "watch counter",
                "watch first",
                "watch value",
                "watch tstate",
                "watch -l *(long *) $sp",
            ]
            + ["tbreak Py_INCREF", "tbreak PyObject_Vectorcall if callable", "tbreak work"]
        )
        ours, stock = self.type(command, command)
        if ours is not None and command.startswith("watch"):
            assert ("atchpoint" in ours) == ("atchpoint" in stock), (ours, stock)
        self.check_selection()
        # One in software would take minutes.
        if not stock.startswith("Watchpoint"):
            self.resume()
        self.type("delete", "delete")
        for command in SETTINGS[-2:]:
            self.type(command, command)

    def resume(self):
        self.select_in_stock()
        command = ours = self.chance.choice(RUNS)
        if self.interface == "mi" and self.chance.random() < 0.7:
            ours = MI_RUNS.get(command, f"-exec-{command}")
        _, stock = self.type(ours, command)
        if "exited normally" in stock:
            results = [(folder / "out").read_text() for folder in self.folders]
            assert results == [self.expected] * 2
            (self.folders[0] / "out").unlink()
            self.finished += 1
            self.type("run", "run")
        elif re.search("not meaningful|Cannot find bounds|Could not insert|Cannot insert", stock):
            return self.check_selection()
        assert self.ours.ask(WHERE) == self.stock.ask(WHERE), stock
        self.selected = self.set_aside = None

    def fire(self, is_over):
        for command in *SETTINGS, "run":
            self.type(command, command)
        actions = [self.look] * 8 + [self.move] * 4 + [self.move_in_python] * 3
        actions += [self.resume] * 4 + [self.change_view] * 3
        actions += [self.change_language, self.visit_other_thread, self.set_breakpoint]
        actions += [self.call, self.flush]
        while not is_over(self):
            self.chance.choice(actions)()
        self.type("delete", "delete")
        self.type("continue", "continue")
        assert (self.folders[0] / "out").read_text() == self.expected


def fire(debugger, interface, seed, library, commands):
    """Returns the number of commands, which is about `commands`."""
    with tempfile.TemporaryDirectory() as folder:
        session = Session(debugger, interface, seed, library, folder)
        try:
            session.fire(lambda session: len(session.history) >= commands)
        except (AssertionError, ValueError, TypeError, OSError) as error:
            # gdb 13 aborts by itself on `until` in some inlined frames.
            if session.stock.process.poll() is not None and session.history[-1] == "until":
                return len(session.history)
            where = f"{debugger} {interface} seed {seed}, after {session.history[-14:]}"
            raise AssertionError(where) from error
        finally:
            session.ours.close()
            session.stock.close()
        return len(session.history)


def main(seconds, debugger, first_seed=0):
    deadline, total = time.monotonic() + float(seconds), 0
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder) / "natives.so"
        run("cc", "-g", "-shared", "-fPIC", PROGRAMS / "natives.c", "-o", library)
        for seed in itertools.count(int(first_seed)):
            total += fire(debugger, list(INTERFACES)[seed % 3], seed, library, 250)
            if time.monotonic() > deadline:
                print(f"{debugger}: {total} commands, seeds {first_seed} to {seed}: nothing found")
                return


if __name__ == "__main__":
    main(*sys.argv[1:])
