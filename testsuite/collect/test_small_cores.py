"""`--core`."""

import json
import os
import re
import shutil
import stat

import afterwards
import matrix
import pytest
from debuggers import debug
from targets import PROGRAMS, PYFRAMES, dump, environment, run

NUMPY = "numba-pypi"


def write(path, target, **options):
    return run(PYFRAMES, "dump", "--core", path, target, **options)


def test_its_size_does_not_grow_with_the_arrays(python, tmp_path):
    sizes = []
    for mebibytes in 1, 1024:
        target = python(NUMPY, "holds_arrays.py", mebibytes).ready()
        said = write(tmp_path / "small", target.pid)
        status = (tmp_path / "small").stat()
        assert said.stdout == run(PYFRAMES, "dump", target.pid).stdout
        assert said.stderr.count("secrets") == 1 and stat.S_IMODE(status.st_mode) == 0o600
        assert target.process.poll() is None
        sizes.append(status.st_size)
    assert sizes[1] < min(20 << 20, sizes[0] + (1 << 20))


@pytest.mark.parametrize("name", ["python-2.7", "python-3.8", "python-debian", "python-3.14t"])
def test_a_process_and_its_core_are_reported_as_before(python, name):
    target = python(name, "stacks.py").ready()
    afterwards.check(target.pid)
    afterwards.check(target.abort())


@pytest.mark.parametrize("debugger", ["gdb", "gdb-10.2", "gdb-18.1", "cuda-gdb-13.2"])
def test_a_debugger_shows_what_it_showed_of_the_process(python, tmp_path, debugger):
    target = python(NUMPY, "holds_arrays.py", 64).ready()
    write(tmp_path / "small", target.pid)
    commands = [
        "bt",
        "py-bt",
        "py-up",
        "py-up",
        "py-up",
        "py-locals",
        "py-print SETTINGS['layers'][1] / 8",
    ]
    commands += ["py-print len(self.parts)", "print self.weights[0]", "print batch"]
    lost = ["py-print self.weights[4000000]", "print self.weights[4000000] == 0"]
    lost += ["py-print self.parts[15000]", "py-print self.parts[9000].size"]
    live = debug(debugger, ["-p", target.pid], commands + lost)
    saved = debug(debugger, [matrix.program(NUMPY), tmp_path / "small"], commands + lost)
    assert "0.5" in live[6] and "7.0" in live[len(commands)]
    assert saved[: len(commands)] == live[: len(commands)]
    assert all("not saved" in text for text in saved[len(commands) :]), saved


def test_a_stock_debugger_reads_no_zeros_for_what_was_left_out(python, tmp_path):
    target = python(NUMPY, "holds_arrays.py", 64).ready()
    write(tmp_path / "small", target.pid)
    with open(f"/proc/{target.pid}/maps") as maps:
        ranges = [[int(end, 16) for end in line.split()[0].split("-")] for line in maps]
    middle = next(start for start, end in ranges if 64 << 20 <= end - start < 70 << 20) + (32 << 20)
    stock = ["gdb", "-nx", "-batch", "-ex", "bt", "-ex", f"x/g {middle}"]
    said = run(*stock, matrix.program(NUMPY), tmp_path / "small", check=False)
    assert "Py_RunMain" in said.stdout and "libthread_db enabled" in said.stdout
    assert "Cannot access memory" in said.stderr and "warning" not in said.stderr


def test_a_register_that_could_not_be_read_is_no_zero(start, tmp_path):
    code = "import select; print(flush=True); select.epoll().poll()"
    target = start(matrix.program("python-3.12"), "-c", code).ready()
    run(PYFRAMES, "dump", "--core", tmp_path / "small", target.pid)
    (register,) = debug("gdb", ["-c", tmp_path / "small"], ["print/x $rbx"], load=None)
    assert register == "$1 = 0xdeadbeefdeadbeef\n"


def test_a_numba_crash_keeps_its_compiled_frames(tmp_path):
    program = tmp_path / "sim.py"
    program.write_text(
        "import numba, numpy\n@numba.njit(debug=True, boundscheck=False)\n"
        "def smear(a, i):\n    a[i] = 0\nsmear(numpy.ones(3), 1 << 44)\n"
    )
    options = ["--json", "--locals", "--core", tmp_path / "small"]
    command = [
        "prlimit",
        "--core=0",
        PYFRAMES,
        "run",
        *options,
        "--",
        matrix.program(NUMPY),
        program,
    ]
    (live,) = json.loads(run(*command, check=False).stderr.splitlines()[0])["processes"]
    assert live.pop("host") and dump(tmp_path / "small", "--locals") == live
    (frames,) = debug("gdb", [matrix.program(NUMPY), tmp_path / "small"], ["bt"])
    assert re.search(r"#0 .*smear.*sim.py:4", frames)


def test_it_has_its_frames_where_the_binaries_are_not(compiled, tmp_path):
    shutil.copy("/usr/bin/python3", python := tmp_path / "python3")
    library = shutil.copy(compiled("fleet.c", "-shared", "-fPIC"), tmp_path / "fleet.so")
    command = [python, PROGRAMS / "fleet.py", "in_c", "joining", library, "parse"]
    run("prlimit", "--core=0", PYFRAMES, "run", "--core", tmp_path, "--", *command, check=False)
    (small,) = tmp_path.glob("*.core")
    asked = [["dump"], ["dump", "--locals"], ["dump", "--python-only"], ["why"], ["why", "--group"]]
    before = [run(PYFRAMES, *words, small).stdout for words in asked]
    threads = dump(small)["threads"]
    assert re.search(r"native store at \S+fleet.c:\d+", before[0])
    os.remove(python)
    os.remove(library)
    after = [run(PYFRAMES, *words, small) for words in asked]
    assert [result.stdout for result in after] == before and dump(small)["threads"] == threads
    assert all(f"{python}, {library}" in result.stderr for result in after)


def test_a_full_disk_is_an_error_that_leaves_nothing(python, tmp_path):
    target = python("python-3.12", "stacks.py").ready()
    (disk := tmp_path / "disk").mkdir()
    script = (
        'mount -t tmpfs -o size=256k none "$1" && "$2" dump --core "$1/c" "$3"; echo $?; ls -A "$1"'
    )
    said = run("unshare", "-m", "sh", "-c", script, "-", disk, PYFRAMES, target.pid)
    assert "No space left on device" in said.stderr
    assert "Thread" in said.stdout and said.stdout.endswith("\n1\n")


def test_it_replaces_neither_its_source_nor_a_device(core_of):
    core = core_of("python-3.12", "crash_plain.py")
    for path, cause in [(core, "would replace"), ("/dev/null", "a device"), ("/no/c", "No such")]:
        said = write(path, core, check=False)
        assert said.returncode == 1 and cause in said.stderr and not said.stdout


def test_run_never_replaces_a_core_and_writes_one_at_a_trigger(tmp_path):
    small, python = tmp_path / "small.core", matrix.program("python-3.12")
    watched = ["prlimit", "--core=0", PYFRAMES, "run", "--core", small]
    run(*watched, "--", python, PROGRAMS / "fleet.py", "decode", "joining", check=False)
    waits = f"import glob, time\nwhile len(glob.glob('{tmp_path}/*')) < 2: time.sleep(0.05)"
    run(*watched, "--dump-after", "1", "--", python, "-c", waits, env=environment())
    (later,) = set(tmp_path.iterdir()) - {small}
    assert dump(small)["fault"]["cause"] == "null-dereference"
    assert "fault" not in dump(later) and dump(later)["command"][-1] == waits


def test_each_child_gets_one_and_secrets_are_mentioned_once(start, tmp_path):
    forks = "import os, sys\nif os.fork(): print(flush=True)\nsys.stdin.read()"
    target = start(matrix.program("python-3.12"), "-c", forks).ready()
    said = run(PYFRAMES, "dump", "--children", "--core", tmp_path / "job.core", target.pid)
    assert len(list(tmp_path.glob("job.*.core"))) == 2 and said.stderr.count("secrets") == 1


def test_a_search_for_greenlets_does_not_bring_the_heap_along(start, tmp_path):
    text = """import gevent
junk = [[n] for n in range(500000)]
def serve(): gevent.sleep(3600)
gevent.spawn(serve), gevent.sleep(0.01), print(flush=True), gevent.sleep(3600)"""
    target = start(matrix.program("gevent-3.12"), "-c", text).ready()
    write(tmp_path / "small", target.pid)
    assert (tmp_path / "small").stat().st_size < 20 << 20
    tasks = dump(tmp_path / "small", "--tasks")["tasks"]
    assert tasks == dump(target.pid, "--tasks")["tasks"] and "'serve'" in str(tasks)
