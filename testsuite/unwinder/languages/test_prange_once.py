"""A worker of a Numba prange loop shows its function once."""

import re

import matrix
from debuggers import debug
from targets import PROGRAMS, crash_report, environment, frames_of, line_with

PROGRAM = PROGRAMS / "crash_njit_prange.py"


# With debug information, the loop's body and its wrapper are two frames.
def test_a_worker_has_one_frame_at_the_users_line():
    env = environment(NUMBA_THREADING_LAYER="omp", NUMBA_DEBUGINFO=1)
    worker = crash_report(matrix.program("python-3.12"), PROGRAM, env=env)["threads"][0]
    line = line_with(PROGRAM.name, "frame: scatter")
    assert frames_of(worker, "numba") == [("crash_njit_prange.scatter", str(PROGRAM), line)]


def test_a_worker_has_one_frame_in_py_bt():
    env = environment(NUMBA_THREADING_LAYER="workqueue", NUMBA_DEBUGINFO=1)
    arguments = ["--args", matrix.program("python-3.12"), PROGRAM]
    _, traceback = debug("gdb-minimal", arguments, ["run", "py-bt"], env=env)
    own, _ = traceback.split("Launched by")
    assert len(re.findall(r"^  File .* in .*scatter", own, re.M)) == 1, traceback
