"""AArch64, on a real kernel under emulation. check_aarch64.py has the rest."""

import arm_checks
import arm_machine
import matrix
import pytest
from arm_checks import GDB
from debuggers import parse_backtrace
from targets import PROGRAMS, functions_of, run


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    with arm_machine.ArmMachine(tmp_path_factory.mktemp("arm")) as machine:
        yield machine


CASES = [
    ("python-3.14t", "hang_deadlock.py"),
    ("python-debian", "crash_njit_debug.py"),
    ("python-debian", "hang_deadlock.py"),
]


@pytest.mark.parametrize(("name", "program"), matrix.some(CASES, len(CASES)))
def test_a_program_live_and_from_a_core(name, program, machine):
    process = arm_checks.check_program(machine, name, program)
    if "njit" in program:
        assert process["fault"]["cause"] == "bad-address"
        assert "8-byte write at base + 8 x 17592186044416" in process["fault"]["summary"]


def test_signed_return_addresses_on_both_sides_of_python_frames(machine):
    library, python = machine.work / "signed.so", arm_machine.python("python-debian")
    flags = ["-O1", "-shared", "-fPIC", "-mbranch-protection=pac-ret"]
    run(arm_machine.COMPILER, *flags, PROGRAMS / "signed.c", "-o", library)
    command = f"{python} {PROGRAMS / 'signed.py'} {library}"
    expected = ["crash", "inner_call", "callback", "outer_call", "main", "_start"]

    def ours(functions):
        return [n for name in functions if (n := (name or "").split(".")[-1]) in expected]

    core = arm_checks.crash(machine, command)
    assert "signed" in machine.last_output
    process = arm_checks.report_of(machine, core)
    assert ours(functions_of(process["threads"][0])) == expected and process["warnings"] == []
    arm_checks.assert_reads_alike_here(machine, core, process)
    backtrace = machine.shell(
        f"{GDB} -ex 'break signed.py:1' -ex run -ex bt -ex py-next --args {command}"
    )
    assert "breakpoint 1 is not armed: that works on x86-64 only" in backtrace
    assert "cannot step by Python lines: that works on x86-64 only" in backtrace
    assert ours(frame.function for frame in parse_backtrace(backtrace)) == expected, backtrace


def test_the_guard_catches_an_overrun(machine):
    code = "import ctypes; text = ctypes.create_string_buffer(64); ctypes.memset(text, 1, 65)"
    python = arm_machine.python("python-debian")
    said = machine.shell(f"ulimit -c 0; pyframes run --guard -- {python} -c '{code}' 2>&1 || :")
    assert ": out-of-bounds" in said and "a block of 64 bytes" in said, said
    assert "held by `text` in <module>, and was allocated in <module> at <string>:1" in said


def test_the_layout_table_equals_the_headers():
    arm_checks.check_layout("python-3.14t")
