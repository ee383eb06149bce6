"""Start programs, crash them, and run pyframes on them."""

import contextlib
import ctypes
import importlib
import json
import os
import re
import resource
import select
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import matrix

SOURCE = matrix.TESTSUITE.parent
BUILD = Path(os.environ.get("PYFRAMES_BUILD") or SOURCE).resolve()
PYFRAMES = str(BUILD / "cli" / "pyframes")
SCRIPT = str(BUILD / "gdbinit" / "pyframes")
PROGRAMS = matrix.TESTSUITE / "programs"
LIBC = ctypes.CDLL(None)
TIME_LIMIT = int(os.environ.get("PYFRAMES_TEST_TIME_LIMIT", 120))


def environment(**extra):
    inherited = {k: v for k, v in os.environ.items() if not re.match("PYTHON|DEBUGINFOD|XDG_", k)}
    quiet = {"LC_ALL": "C.UTF-8", "PYTHONDONTWRITEBYTECODE": "1", "OPENBLAS_NUM_THREADS": "1"}
    return {**inherited, **quiet, **{key: str(value) for key, value in extra.items()}}


def run(*command, env=None, check=True, **options):
    options.setdefault("stderr", subprocess.PIPE)
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    result = subprocess.run(
        [str(word) for word in command],
        stdout=subprocess.PIPE,
        env=env or environment(),
        timeout=options.pop("timeout", TIME_LIMIT),
        encoding="utf-8",
        errors="replace",
        **options,
    )
    assert not check or result.returncode == 0, (result.stdout, result.stderr)
    return result


def dump(target, *options, env=None):
    (process,) = json.loads(run(PYFRAMES, "dump", "--json", *options, target, env=env).stdout)[
        "processes"
    ]
    return process


def crash_report(*command, options=(), **others):
    """What `pyframes run` says of a command that crashes."""
    with tempfile.TemporaryDirectory() as folder:
        small = Path(folder, "small.core")
        saves = ["--core", small] if matrix.AFTERWARDS else []
        limited = ["prlimit", "--core=0", PYFRAMES, "run", "--json", *saves, *options, "--"]
        result = run(*limited, *command, check=False, **others)
        assert result.returncode < 0, result.stderr
        *_, report = (line for line in result.stderr.splitlines() if line.startswith("{"))
        (process,) = json.loads(report)["processes"]
        if saves:
            views = {"--full", "--locals", "--tasks", "--python-only", "--no-redact"} & {*options}
            importlib.import_module("afterwards").check_crash(process, small, views)
    return process


def frames_of(thread, *kinds):
    kinds = kinds or ["python"]
    return [
        (f["function"], f.get("file"), f.get("line"))
        for f in thread["frames"]
        if f["kind"] in kinds
    ]


def python_stacks(process):
    return sorted(filter(None, map(frames_of, process["threads"])))


def functions_of(thread):
    return [frame.get("function") for frame in thread["frames"]]


def marked_frames(name):
    """The (function, line) of each `# frame: NAME` comment in a program."""
    lines = enumerate((PROGRAMS / name).read_text().splitlines(), 1)
    return [(line.split("# frame: ")[1], number) for number, line in lines if "# frame: " in line]


def line_with(name, text):
    lines = (PROGRAMS / name).read_text().splitlines()
    (number,) = (number for number, line in enumerate(lines, 1) if line.endswith(text))
    return number


def wait_until(condition):
    deadline = time.monotonic() + TIME_LIMIT
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.005)


def states_of(pid):
    """The letter of each thread's state."""
    states = ""
    for task in Path(f"/proc/{pid}/task").iterdir():
        try:
            states += (task / "stat").read_text(errors="replace").rsplit(") ", 1)[1][0]
        except (FileNotFoundError, ProcessLookupError):
            pass
    return states


def children_of(pid, tid=None):
    return [
        int(word) for word in Path(f"/proc/{pid}/task/{tid or pid}/children").read_text().split()
    ]


def descendants_of(pid):
    found = []
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        for tid in os.listdir(f"/proc/{pid}/task"):
            for child in children_of(pid, tid):
                found += [child, *descendants_of(child)]
    return found


def allow_tracing():
    """Under Yama, a plain user's process can otherwise be traced only by its ancestors."""
    set_ptracer, anyone = 0x59616D61, ctypes.c_long(-1)
    LIBC.prctl(set_ptracer, anyone, 0, 0, 0)


class Target:
    """A program in a folder of its own, where the kernel writes its core."""

    def __init__(self, folder, *command, env=None, core_limit=resource.RLIM_INFINITY):
        self.folder = Path(folder)
        self.command = [str(word) for word in command]

        def prepare():
            allow_tracing()
            resource.setrlimit(resource.RLIMIT_CORE, (core_limit, core_limit))

        with open(self.folder / "stderr", "wb") as stderr:
            self.process = subprocess.Popen(
                self.command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=stderr,
                bufsize=0,
                cwd=folder,
                env=env or environment(),
                preexec_fn=prepare,
            )
        self.pid = self.process.pid

    def stderr(self):
        return (self.folder / "stderr").read_text(errors="replace")

    def read_line(self):
        assert select.select([self.process.stdout], [], [], TIME_LIMIT)[0], "timed out"
        line = self.process.stdout.readline().decode()
        assert line, self.stderr()
        return line

    def ready(self, idle=True):
        """Wait for its first line, which is kept, and for all its threads to block."""
        self.greeting = self.read_line()
        if idle:
            wait_until(lambda: all(set(states_of(self.pid)) <= set("SZ") for _ in range(3)))
        return self

    def report(self):
        return json.loads(self.greeting)

    def expected_stacks(self):
        """As programs/oracle.py printed them."""
        return sorted([tuple(frame) for frame in thread["frames"]] for thread in self.report())

    def core(self):
        """Wait for it to die by a signal."""
        assert self.process.wait(TIME_LIMIT) < 0, self.stderr()
        cores = list(self.folder.glob("core*"))
        assert cores, "the tests need `sysctl kernel.core_pattern=core` and no hard limit on cores"
        return cores[0]

    def abort(self):
        self.process.send_signal(signal.SIGABRT)
        return self.core()

    def close(self):
        if self.process.poll() is None:
            # Else a pool would replace each worker that is killed.
            self.process.send_signal(signal.SIGSTOP)
            for pid in descendants_of(self.pid):
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
        self.process.kill()
        self.process.wait(TIME_LIMIT)
        self.process.stdin.close()
        self.process.stdout.close()
