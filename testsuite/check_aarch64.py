"""The long tests of AArch64, which scripts/test-aarch64 runs."""

import shlex

import arm_checks
import arm_machine
import matrix
import pytest
from arm_checks import GDB
from targets import PROGRAMS

MARKED = ["crash_plain.py", "crash_faulthandler.py", "crash_njit_debug.py", "hang_deadlock.py"]


@pytest.fixture
def boot(tmp_path):
    return lambda **options: arm_machine.ArmMachine(tmp_path, **options)


@pytest.mark.parametrize("program", MARKED)
@pytest.mark.parametrize("name", ["python-3.9", "python-3.14", "python-3.14t"])
def test_the_marked_frames(name, program, boot):
    with boot() as machine:
        arm_checks.check_program(machine, name, program)


def test_pages_of_16_kib(boot):
    with boot(kernel="kernel-16k") as machine:
        assert machine.shell("getconf PAGESIZE") == "16384\n"
        for program in MARKED:
            arm_checks.check_program(machine, "python-debian", program)


@pytest.mark.parametrize("version", ["3.9", "3.10", "3.11", "3.12", "3.13", "3.14"])
def test_the_layout_table_equals_the_headers(version):
    arm_checks.check_layout(f"python-{version}")


def test_gdb_10(boot):
    with boot(root="root-bullseye") as machine:
        command = f"{arm_machine.python('python-3.9')} {PROGRAMS / 'crash_plain.py'}"
        core = arm_checks.crash(machine, command)
        arm_checks.assert_gdb_has_marks(
            machine, f"BT {command.split()[0]} {core}", "crash_plain.py"
        )
        text = machine.shell(f"{GDB} -ex run -ex bt -ex py-bt --args {command}")
        assert 'crash_plain.py", line 5, in inner' in text and "only gdb 13 or later" in text
        assert "Py_RunMain" in text


ABSENT = "2.7 3.6 3.7 3.8 3.15 3.13t dbg cuda gdb-1 pypi".split()
# For each file, the tests that are left out: they have x86-64's instructions, need a program or
# debug information that the machine lacks, or would run into a time limit under emulation.
LEFT_OUT = {
    "unwinder/test_builds.py": "embedded own_jit start_up gap",
    "debugger/test_commands.py": "cpythons",
    "cli/test_doctor.py": "driver backend the_debuggers sound_process",
    "unwinder/faults/test_evidence.py": "pytorch nuitka torchrun overwritten programs perf_map "
    "language libstdcxx",
    "unwinder/faults/test_faults.py": "each_case avx libedit numba_starts",
    "unwinder/waits/test_hangs.py": "",
    "unwinder/cpython/test_interpreters.py": "layout random_instants",
    "debugger/test_no_harm.py": "python-debian defines_later own_jit_reader its_worker "
    "python_frames_go",
    "unwinder/languages/test_numba.py": "python-debian tvm layer perf_map prange",
    "supervise/test_undisturbed.py": "sanitized thousands each_other left_alone",
    "unwinder/cpython/test_values.py": "",
}


@pytest.mark.parametrize("file", LEFT_OUT)
def test_the_tests_of_x86_64(file, boot):
    selection = f"not ({' or '.join(ABSENT + LEFT_OUT[file].split())})"
    with boot(root="root-trixie") as machine:
        script = f"""mkdir -p build/cli build/gdbinit matrix/gdb-minimal/bin
            ln -s /opt/pyframes/bin/* build/cli
            ln -s /opt/pyframes/share/pyframes/gdbinit/pyframes build/gdbinit
            ln -s {arm_machine.ROOT}/python-* {matrix.DRIVER.parent} matrix
            ln -s /usr/bin/gdb matrix/gdb-minimal/bin
            export PYFRAMES_BUILD=$PWD/build PYFRAMES_MATRIX=$PWD/matrix
            python3 -m pytest -v --tb=short {matrix.TESTSUITE / file} -k {shlex.quote(selection)}"""
        output = machine.shell(script, limit=3600)
        print(output.splitlines()[-1])
