"""cpython_test_gdb.py theirs|ours|both [PATTERN...]: list what fails of CPython's own test_gdb.

It is the one that Debian's debug interpreter has. `theirs` is CPython's gdb extension, and `ours`
is pyframes. A pattern picks tests, as for `unittest -k`.
"""

import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

import matrix
from targets import SCRIPT, TIME_LIMIT, environment

WAYS = {
    "theirs": [],
    "both": ["-ix", SCRIPT],
    "ours": ["-ix", SCRIPT, "-iex", "set auto-load python-scripts off"],
}
# It skips itself unless it takes the interpreter to be in its build folder.
RUNNER = """
import sys, sysconfig, unittest
sysconfig.get_config_vars()
sysconfig.is_python_build = lambda *_: True
result = unittest.main("test.test_gdb", exit=False).result
failed = {getattr(t, "test_case", t).id() for t, _ in result.failures + result.errors}
print(result.testsRun, len(result.skipped), *sorted(n.split(".", 2)[2] for n in failed))
"""


def run_test_gdb(way, patterns=(), **options):
    """Gives the numbers of tests that ran and were skipped, and the names of those that failed."""
    with tempfile.TemporaryDirectory() as folder:
        gdb = Path(folder) / "gdb"
        command = ["timeout", str(TIME_LIMIT), matrix.program("gdb"), *WAYS[way]]
        gdb.write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
        gdb.chmod(0o755)
        count, skipped, *failed = (
            subprocess.check_output(
                [matrix.program("python-dbg"), "-c", RUNNER, *(f"-k{p}" for p in patterns)],
                env=environment(PATH=f"{folder}:{os.environ['PATH']}"),
                cwd=folder,
                text=True,
                **options,
            )
            .splitlines()[-1]
            .split()
        )
    return int(count), int(skipped), failed


if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1] not in WAYS:
        sys.exit(__doc__)
    count, skipped, failed = run_test_gdb(sys.argv[1], sys.argv[2:])
    print(*failed, f"{count - skipped - len(failed)} of {count} pass, {skipped} skipped", sep="\n")
