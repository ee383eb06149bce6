"""What the short and the long tests of AArch64 both check."""

import json
import re
import sys

import arm_machine
from debuggers import parse_threads
from targets import PROGRAMS, SOURCE, dump, environment, frames_of, marked_frames, run

GDB = "pyframes gdb -nx -batch -iex 'set width 0'"


def report_of(machine, target):
    (process,) = json.loads(machine.shell(f"pyframes dump --json --full {target}"))["processes"]
    assert process["architecture"] == "aarch64"
    return process


def assert_marked(frames, program):
    found = {(re.split(r"[\[( ]", name)[0].replace("::", "."), line) for name, line in frames}
    found = {(name.split(".")[-1], line) for name, line in found}
    assert set(marked_frames(program)) <= found, frames


def assert_dump_has_marks(process, program):
    frames = [f for thread in process["threads"] for f in frames_of(thread, "python", "numba")]
    assert_marked([(name, line) for name, _, line in frames], program)
    assert process["warnings"] == [], process["warnings"]


def assert_gdb_has_marks(machine, arguments, program):
    text = machine.shell(f"{GDB} {arguments}".replace("BT", "-ex 'thread apply all bt'"))
    threads = parse_threads(text)
    assert_marked([(f.function, f.line) for frames in threads for f in frames], program)
    assert "_start" in [frames[-1].function for frames in threads], text
    assert "was not saved" not in text


def crash(machine, command):
    """Gives the core."""
    folder = machine.work / f"crash-{machine.jobs}"
    machine.shell(f"mkdir {folder}; cd {folder}; ! {command}")
    return folder / "core"


def start(machine, command):
    """Gives its pid, once it has printed a line and all its threads are asleep."""
    script = f"""rm -f ready; mkfifo ready; {command} 1<>ready & read -r line <ready
        while grep -q '^State:.[RD]' /proc/$!/task/*/status; do sleep 0.1; done; echo $!"""
    return int(machine.shell(script))


def assert_reads_alike_here(machine, core, theirs):
    ours = json.dumps(dump(core, "--full", "--sysroot", machine.sysroot()))

    def without_source(text):
        """The sysroot does not have the programs."""
        return json.loads(text, object_hook=lambda o: {k: v for k, v in o.items() if k != "text"})

    assert without_source(ours.replace(str(machine.sysroot()), "")) == without_source(
        json.dumps(theirs)
    )


def check_program(machine, name, program):
    """The marked frames in `dump` and in gdb, and the same report of its core on this machine."""
    python = arm_machine.python(name)
    command = f"{python} {PROGRAMS / program}"
    if program.startswith("hang"):
        folder = machine.work / f"hang-{machine.jobs}"
        folder.mkdir()
        pid = start(machine, f"env -C {folder} {command}")
        process = report_of(machine, pid)
        assert_dump_has_marks(process, program)
        assert "deadlock" in machine.shell(f"pyframes why {pid}").lower()
        assert_gdb_has_marks(machine, f"BT -p {pid}", program)
        machine.shell(
            f"kill -ABRT {pid}; while grep -qs '^State:.[^Z]' /proc/{pid}/status "
            f"|| [ $(ls /proc/{pid}/task 2>/dev/null | wc -l) -gt 1 ]; do sleep 0.1; done"
        )
        core = folder / "core"
    else:
        core = crash(machine, command)
    process = report_of(machine, core)
    assert_dump_has_marks(process, program)
    assert_gdb_has_marks(machine, f"BT {python} {core}", program)
    assert_reads_alike_here(machine, core, process)
    core.unlink()
    return process


def check_layout(name):
    include = max((arm_machine.ROOT / name / "include").glob("python3*"))
    check = [sys.executable, SOURCE / "scripts/cpython-layout", "--processor", "aarch64", "--check"]
    run(*check, include, env=environment(CC=arm_machine.COMPILER))
