"""Crashes by their signatures."""

import json
import os
import re
import shutil

import matrix
from targets import PROGRAMS, PYFRAMES, SOURCE, crash_report, dump, environment, line_with, run

PYTHON = "python-3.12"


def crash_into(folder, *arguments, saves=("--output",), program=PROGRAMS / "fleet.py", **settings):
    options = [word for option in saves for word in (option, folder)]
    command = [PYFRAMES, "run", *options, "--", matrix.program(PYTHON), program, *arguments]
    run("prlimit", "--core=0", *command, check=False, env=environment(**settings))


def crashes_of(*arguments):
    return json.loads(run(PYFRAMES, *arguments, "--json").stdout).get("crashes", [])


def test_cores_are_grouped_by_their_bug_and_not_by_their_main_thread(python):
    cores = {
        bug: [str(python(PYTHON, "fleet.py", bug, main).core()) for main in ("sleeping", "joining")]
        for bug in ("decode", "resize")
    }
    every = [*cores["decode"], *cores["resize"]]
    found = crashes_of("why", "--group", *every)
    assert sorted((crash["count"], crash["sources"]) for crash in found) == [
        (2, cores["decode"]),
        (2, cores["resize"]),
    ]
    text = run(PYFRAMES, "why", "--group", *every).stdout
    for bug, paths in cores.items():
        place = f"{bug} at fleet.py:{line_with('fleet.py', f'# {bug}')}"
        assert re.search(rf"^2 crashes: null-dereference in .*{place}$", text, re.M)
        assert ", ".join(paths) in text and text.count(f"  python {bug} at ") == 1
    assert text.startswith("2 crashes") and "join" not in text and "<module>" not in text


def test_a_signature_tells_callers_apart_and_survives_a_move(compiled, tmp_path):
    library = compiled("fleet.c", "-shared", "-fPIC")

    def signature(*arguments, program=PROGRAMS / "fleet.py", options=()):
        command = matrix.program(PYTHON), program, *arguments
        return crash_report(*command, options=options)["fault"]["signature"]

    first = signature("in_c", "joining", library, "parse")
    others = [signature("in_c", "joining", library, "flush")]
    others += [signature(bug, "joining") for bug in ("resize", "clear")]
    assert len({first, *others}) == 4 and "store, from parse, from in_c" in first
    moved = shutil.copy(library, tmp_path), "parse"
    program = shutil.copy(PROGRAMS / "fleet.py", tmp_path)
    for options in ["--python-only"], ["--full"]:
        assert signature("in_c", "sleeping", *moved, program=program, options=options) == first
    overflows = {signature("in_c", "joining", library, name) for name in ("ping", "pong")}
    assert len(overflows) == 1 and overflows.pop().startswith("stack-overflow in ping, from in_c")


def test_a_folder_has_each_crash_once_and_other_files_do_no_harm(tmp_path):
    (night := tmp_path / "night").mkdir()
    crash_into(night, "decode", "joining", saves=["--output", "--core"])
    crash_into(tmp_path, "decode", "sleeping", saves=["--core"])
    crash_into(tmp_path, "resize", "joining")
    (tmp_path / "slurm-7.out").write_text("epoch 1\n")
    shutil.copy("/bin/true", tmp_path)
    found = crashes_of("why", "--group", tmp_path)
    assert [(crash["count"], len(crash["sources"])) for crash in found] == [(2, 3), (1, 1)]
    assert [crash["count"] for crash in crashes_of("merge", tmp_path)] == [1, 1]
    (empty := tmp_path / "empty").mkdir()
    said = run(PYFRAMES, "why", empty, check=False)
    assert said.returncode == 1 and "no core or report in it" in said.stderr


def test_the_first_rank_to_crash_is_the_headline(python, tmp_path):
    (folder := tmp_path / "job").mkdir()
    for rank, bug in (2, "resize"), (0, "decode"), (1, "decode"):
        crash_into(folder, bug, "joining", RANK=rank, WORLD_SIZE=4)
    waiting = python(PYTHON, "stacks.py", env=environment(RANK=3, WORLD_SIZE=4)).ready()
    (folder / "a.json").write_text(run(PYFRAMES, "dump", "--json", waiting.pid).stdout)
    lines = run(PYFRAMES, "merge", folder).stdout.splitlines()
    assert lines[0].startswith("Rank 2 crashed first") and "resize" in lines[0]
    assert [line.split(":")[0] for line in lines if re.match(r"\d+ crash", line)] == [
        "1 crash, of rank 2",
        "2 crashes, of ranks 0-1",
    ]
    # With two nights' jobs in one folder, a rank's time says nothing.
    crash_into(folder, "decode", "joining", RANK=2, WORLD_SIZE=4)
    assert run(PYFRAMES, "merge", folder).stdout.startswith("3 crashes")


def test_kernel_cores_of_ranks_go_by_their_times(python):
    cores = [
        python(PYTHON, "fleet.py", bug, "joining", env=environment(RANK=rank)).core()
        for rank, bug in enumerate(["decode", "resize"])
    ]
    os.utime(cores[0], (cores[1].stat().st_mtime + 5,) * 2)
    text = run(PYFRAMES, "why", "--group", *cores).stdout
    assert text.startswith("Rank 1 crashed first, by the times of the cores")


def test_a_hung_process_that_was_killed_for_its_core_has_not_crashed(python):
    cores = [python(PYTHON, "stacks.py").ready().abort() for _ in range(2)]
    assert dump(cores[0])["fault"]["sender"] == os.getpid()
    assert crashes_of("why", "--group", *cores) == []
    assert run(PYFRAMES, "why", "--group", *cores).stdout.startswith("pids ")


def test_a_report_with_no_signature_is_given_the_same_one(tmp_path):
    crash_into(tmp_path, "decode", "joining")
    (new,) = tmp_path.iterdir()
    report = json.loads(new.read_text())
    del report["processes"][0]["fault"]["signature"]
    (tmp_path / "old.json").write_text(json.dumps(report))
    assert [crash["count"] for crash in crashes_of("merge", tmp_path)] == [2]


def test_the_recipe_in_the_docs_names_the_causes_where_the_binaries_are_not(tmp_path):
    page = (SOURCE / "docs/afterwards.md").read_text()
    script, session = re.findall(r"```\w*\n(.*?)```", page, re.S)
    (tools := tmp_path / "bin").mkdir()
    (tools / "pyframes").symlink_to(PYFRAMES)
    shutil.copy("/usr/bin/python3", tools)
    shutil.copy(PROGRAMS / "fleet.py", tmp_path)
    (tools / "srun").write_text(
        '#!/bin/sh\nSLURM_PROCID=2 "$@" resize joining\n'
        'for n in 0 1; do SLURM_PROCID=$n "$@" decode joining; done\n'
    )
    (tools / "srun").chmod(0o755)
    settings = environment(PATH=f"{tools}:{os.environ['PATH']}")
    run("prlimit", "--core=0", "bash", "-c", script, cwd=tmp_path, env=settings, check=False)
    os.remove(tools / "python3")
    os.remove(tmp_path / "fleet.py")
    command, *shown = session.splitlines()
    said = run(*command.split()[1:], cwd=tmp_path, env=settings)
    lines = (".*" if line == "..." else re.escape(line) + "\n" for line in shown)
    assert re.fullmatch("".join(lines).replace("4127", r"\d+"), said.stdout, re.S), said.stdout
    assert "ctypes.memset(16, 0, 4)" in said.stdout and f"{tools}/python3" in said.stderr


def test_containers_that_share_a_pid_are_each_counted_once(tmp_path):
    folders = [tmp_path / name for name in ("cores", "reports")]
    for folder in folders:
        folder.mkdir()
    watched = [PYFRAMES, "run", "--core", folders[0], "--output", folders[1], "--"]
    command = [*watched, matrix.program(PYTHON), "-c", "import ctypes; ctypes.string_at(8)"]
    for _ in range(2):
        container = ["unshare", "--pid", "--fork", "--mount-proc", "prlimit", "--core=0"]
        run(*container, "sh", "-c", '"$@"; true', "-", *command)
    (crash,) = crashes_of("why", "--group", tmp_path)
    assert (crash["count"], len(crash["sources"])) == (2, 4)
