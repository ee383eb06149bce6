"""The debuggers and interpreters under test. One that is missing fails the tests that need it."""

import itertools
import os
from pathlib import Path

TESTSUITE = Path(__file__).resolve().parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
ROOT = Path(os.environ.get("PYFRAMES_MATRIX") or CACHE / "pyframes-test")

DRIVER = ROOT / "cuda-driver" / "cuda-compat"
ON_ARM = os.uname().machine == "aarch64"
PYTHON_PC = "0xffff000000000" if ON_ARM else "0x7ff0000"  # how a Python frame's pc begins
SANITIZED = bool(os.environ.get("PYFRAMES_SANITIZED"))

THOROUGH = bool(os.environ.get("PYFRAMES_THOROUGH"))
AFTERWARDS = THOROUGH or bool(os.environ.get("PYFRAMES_AFTERWARDS"))

SYSTEM = {
    "gdb": "/usr/bin/gdb",
    "python-debian": "/usr/bin/python3",
    "python-dbg": "/usr/bin/python3-dbg",
}
LINES = (TESTSUITE / "matrix.txt").read_text().splitlines()
NAMES = [*SYSTEM, *(line.split()[0] for line in LINES if line and not line.startswith("#"))]
DEBUGGERS = [name for name in NAMES if "gdb" in name]
PYTHONS = [name for name in NAMES if name.startswith("python")]
NUMBA_PYTHONS = ["python-debian", "python-3.8", "python-3.12"]
ALL_NUMBAS = [*NUMBA_PYTHONS, "numba-pypi"]


def here(*debuggers):
    """conda-forge has no cuda-gdb for AArch64."""
    return [name for name in debuggers if not (ON_ARM and "cuda" in name)]


def in_turn(names, options):
    """Each name with one of the options, where every pair would take too long."""
    return list(zip(names, itertools.cycle(options)))


def pairs(names, options):
    """Every pair in a thorough run, and otherwise each name with one of the options."""
    return list(itertools.product(names, options)) if THOROUGH else in_turn(names, options)


def some(cases, stride):
    """All of them in a thorough run, and otherwise one in `stride`, the last among them."""
    return list(cases) if THOROUGH else list(cases)[::-stride][::-1]


def python_beside(debugger):
    """Two of them get debug information, which takes a debugger seconds to read."""
    if debugger in ("gdb-15.1", "cuda-gdb-12.9") and not ON_ARM:
        return "dwarf-3.12"
    return dict(in_turn(DEBUGGERS, ["python-3.12", "python-3.13"]))[debugger]


def program(name, binary=None):
    binary = binary or ("cuda-gdb" if "cuda" in name else "gdb" if name in DEBUGGERS else "python")
    path = Path(SYSTEM.get(name) or ROOT / name / "bin" / binary)
    assert path.exists(), f"{name} is not installed: run scripts/test"
    return str(path)
