"""`run` with nobody watching: reports at a time, on silence and on a signal, and SIGKILL."""

import json
import os
import pty
import signal
import socket
from pathlib import Path

import matrix
import pytest
from supervise.test_undisturbed import AS_PID_1, AS_SUBREAPER, UNDISTURBED
from targets import (
    PROGRAMS,
    PYFRAMES,
    TIME_LIMIT,
    descendants_of,
    environment,
    frames_of,
    functions_of,
    run,
    states_of,
    wait_until,
)

PYTHON = matrix.program("python-debian")
JOB = [PYTHON, PROGRAMS / "unattended.py"]
HOST = socket.gethostname()


@pytest.fixture
def job(start):
    def job(*options, command=JOB, **others):
        return start(PYFRAMES, "run", *options, "--", *command, **others).ready(idle=False)

    return job


def ask(target, code):
    target.process.stdin.write(code.encode() + b"\n")
    return target.read_line().strip()


def reports(target):
    return sorted(path.name for path in target.folder.glob("hang*"))


def report(target, number=1):
    """Wait for it."""
    path = target.folder / f"hang.{HOST}.{target.pid}{f'.{number}' * (number > 1)}.json"
    wait_until(path.exists)
    return json.loads(path.read_text())


def names_in(process):
    return [frame[0] for frame in frames_of(process["threads"][0])]


def tracer_of(pid):
    return int(Path(f"/proc/{pid}/status").read_text().split("TracerPid:")[1].split()[0])


def test_after_its_time_the_job_is_reported_once_and_runs_on(job):
    target = job("--dump-after", "0.3")
    wait_until(lambda: f"Process {target.pid}" in target.stderr())
    assert target.stderr().startswith("pyframes: the command is still running after 0.3 seconds\n")
    assert ask(target, "6 * 7") == "42"
    target.process.stdin.write(b"sys.exit(7)\n")
    assert target.process.wait(TIME_LIMIT) == 7
    assert target.stderr().count("still running") == 1


def test_a_job_that_ends_in_time_is_not_reported_or_kept(tmp_path):
    options = ["--dump-after", "3600", "--dump-on-silence", "3600", "--dump-on", "TERM"]
    result = run(PYFRAMES, "run", *options, "--output", tmp_path, "--", "echo", "done")
    assert (result.stdout, result.stderr, os.listdir(tmp_path)) == ("done\n", "", [])


@pytest.mark.parametrize("reaches_tracer", [False, True])
def test_a_time_limit_gives_one_report_on_all_processes_before_any_dies(job, reaches_tracer):
    target = job("--dump-on", "SIGTERM", "--output", "hang.json")
    workers = [int(ask(target, "start_worker()")) for _ in range(2)]
    tracer = tracer_of(target.pid)
    for pid in [*workers, target.pid, *[tracer] * reaches_tracer]:
        os.kill(pid, signal.SIGTERM)
    assert target.process.wait(TIME_LIMIT) == -signal.SIGTERM
    (name,) = reports(target)
    found = {process["pid"]: names_in(process) for process in report(target)["processes"]}
    assert found.pop(target.pid)[-2:] == ["serve", "<module>"]
    assert found == {pid: ["work", "<module>"] for pid in workers}
    assert f"the job was sent SIGTERM: the report is in {name}" in target.stderr()
    assert "work at <string>:2" in run(PYFRAMES, "merge", target.folder / name).stdout
    assert (target.folder / name).stat().st_mode & 0o077 == 0


def test_a_handler_gets_the_signal_after_the_report(job):
    target = job("--dump-on", "TERM", "--dump-on", "usr1", "--output", "hang.json")
    for count, number in enumerate([signal.SIGTERM, signal.SIGUSR1], 1):
        ask(target, f"catch({int(number)})")
        os.kill(target.pid, number)
        assert target.read_line() == "caught\n"
        assert len(reports(target)) == count
    # A launcher repeats SIGTERM as it shuts down.
    os.kill(target.pid, signal.SIGTERM)
    assert target.read_line() == "caught\n" and len(reports(target)) == 2


def test_a_request_does_not_kill_a_job_that_has_no_handler(job):
    target = job("--dump-on", "USR2", "--output", "hang.json")
    for number in 1, 2:
        os.kill(target.pid, signal.SIGUSR2)
        assert "serve" in names_in(report(target, number)["processes"][0])
        assert ask(target, "'alive'") == "alive"


def test_other_signals_and_the_jobs_own_are_passed_on_with_no_report(job):
    target = job("--dump-on", "TERM", "--output", "hang.json")
    for number in signal.SIGTERM, signal.SIGKILL:
        ask(target, "start_worker()")
        assert int(ask(target, f"end_worker({int(number)})")) == -number
    os.kill(target.pid, signal.SIGUSR1)
    assert target.process.wait(TIME_LIMIT) == -signal.SIGUSR1
    assert (reports(target), target.stderr()) == ([], "")


def test_a_job_that_takes_its_signal_by_sigwait_is_reported_when_the_tracer_gets_it(job):
    target = job("--dump-on", "TERM", "--output", "hang.json")
    ask(target, "signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])")
    os.kill(tracer_of(target.pid), signal.SIGTERM)
    assert report(target)["processes"][0]["pid"] == target.pid


def test_a_thread_that_spins_has_its_native_frames_and_an_orphan_is_found(job, compiled):
    library = compiled("paces.c", "-shared", "-fPIC")
    spin = f"{PYTHON} {PROGRAMS / 'paces.py'} {library} spin"
    target = job(
        *("--dump-on", "USR1", "--output", "hang.json"),
        command=["sh", "-c", f"({spin} & echo $! >orphan); exec cat"],
    )
    wait_until(lambda: (target.folder / "orphan").exists() and ask(target, "hello") == "hello")
    orphan = int((target.folder / "orphan").read_text())
    try:
        assert orphan not in descendants_of(target.pid)
        for number in range(1, 100):
            os.kill(target.pid, signal.SIGUSR1)
            (process,) = (p for p in report(target, number)["processes"] if p["pid"] == orphan)
            if functions_of(process["threads"][0])[0] == "spin":
                break
        assert functions_of(process["threads"][0])[0] == "spin" and not process["warnings"]
        assert names_in(process) == ["<module>"]
        wait_until(lambda: states_of(orphan) == "R")
    finally:
        os.kill(orphan, signal.SIGKILL)


def test_a_stopped_process_is_reported_and_stays_stopped(job):
    target = job("--dump-on", "USR1", "--output", "hang.json")
    worker = int(ask(target, "start_worker()"))
    os.kill(worker, signal.SIGSTOP)
    wait_until(lambda: states_of(worker) == "t")
    os.kill(target.pid, signal.SIGUSR1)
    command, stopped = report(target)["processes"]
    assert names_in(stopped) == ["work", "<module>"]
    assert stopped["stopped"] and "stopped" not in command
    assert ask(target, "'alive'") == "alive"
    wait_until(lambda: states_of(worker) == "t")
    os.kill(worker, signal.SIGCONT)
    wait_until(lambda: states_of(worker) == "S")


def test_a_report_disturbs_no_blocked_call(job):
    command = [PYTHON, PROGRAMS / "blocked_calls.py"]
    target = job("--dump-on", "USR2", "--output", "hang.json", command=command)
    wait_until(lambda: all(set(states_of(target.pid)) == {"S"} for _ in range(3)))
    os.kill(target.pid, signal.SIGUSR2)
    threads = report(target)["processes"][0]["threads"]
    assert {t["name"] for t in threads if "call" in functions_of(t)} == set(UNDISTURBED)
    assert json.loads(ask(target, "")) == UNDISTURBED


@pytest.mark.parametrize("reaper", [AS_PID_1, AS_SUBREAPER])
def test_a_command_that_adopts_orphans_gets_no_process_of_a_reports(reaper):
    code = "import os; os.kill(os.getpid(), 10); os.wait()"
    result = run(*reaper, PYFRAMES, "run", "--dump-on", "USR1", PYTHON, "-c", code, check=False)
    assert "<module> at <string>:1" in result.stderr and "ChildProcessError" in result.stderr


def test_a_report_has_the_evidence_for_a_deadlock_between_processes(job):
    code = "import subprocess as s; p = s.Popen('yes', stdout=s.PIPE); print(flush=True); p.wait()"
    target = job("--dump-on", "USR1", "--output", "hang.json", command=[PYTHON, "-c", code])
    (child,) = descendants_of(target.pid)
    wait_until(lambda: all(states_of(target.pid) + states_of(child) == "SS" for _ in range(3)))
    os.kill(tracer_of(target.pid), signal.SIGUSR1)
    assert "Deadlock" in run(PYFRAMES, "merge", input=json.dumps(report(target))).stdout


def test_a_crash_is_still_seen_after_a_report_and_goes_to_a_file_too(job):
    target = job("--dump-on", "USR1", "--output", "hang.json", core_limit=0)
    os.kill(target.pid, signal.SIGUSR1)
    report(target)
    target.process.stdin.write(b"os.abort()\n")
    assert target.process.wait(TIME_LIMIT) == -signal.SIGABRT
    assert report(target, 2)["processes"][0]["fault"]["signal"] == "SIGABRT"


def test_each_silence_is_reported_and_a_write_to_another_file_ends_none(job):
    target = job("--dump-on-silence", "0.3", "--output", "hang.json")
    report(target)
    assert ask(target, "write_elsewhere()") == "writing"
    wait_until(
        lambda: any(
            "write_elsewhere" in (target.folder / name).read_text() for name in reports(target)
        )
    )
    assert "the command has printed nothing for 0.3 seconds" in target.stderr()


def test_output_is_seen_and_the_job_has_it_as_without_us(start):
    """Each prints for longer than the limit, so its first report is of the sleep after that."""
    reader, terminal = pty.openpty()
    facts = "os.readlink('/proc/self/fd/1'), sys.stdout.line_buffering"
    code = f"open('facts', 'w').write(str([{facts}]))\nchatter(3)\ntime.sleep(3600)\n"
    command = [PYFRAMES, "run", "--dump-on-silence", "2", "--output", "hang.json", "--", *JOB]
    targets = {}
    for path in None, "log", "/dev/null", os.ttyname(terminal):
        script = f'exec "$@" {f">{path} 2>&1" if path else ""}'
        targets[path] = start("sh", "-c", script, "sh", *command)
        targets[path].process.stdin.write(code.encode())
    for path, target in targets.items():
        assert names_in(report(target)["processes"][0]) == ["<module>", "serve", "<module>"]
        pipe = os.readlink(f"/proc/self/fd/{target.process.stdout.fileno()}")
        expected = [str(target.folder / path) if path else pipe, path == os.ttyname(terminal)]
        assert (target.folder / "facts").read_text() == str(expected)
    os.close(reader)
    os.close(terminal)


CGROUPS = {
    "v2": (
        "cgroup2 /cg cgroup2 rw",
        "0::/job/step",
        "cg/job/memory.events",
        "oom 9\noom_kill {}\n",
    ),
    "v1": (
        "cgroup /cpu cgroup rw,cpu 0 0\ncgroup /cg cgroup rw,memory",
        "5:cpu:/\n4:memory:/docker/1f75\n0::/",
        "cg/memory.oom_control",
        "oom_kill_disable 0\nunder_oom 0\noom_kill {}\n",
    ),
}


def fake_cgroup(root, version):
    """Returns a function that sets the count."""
    mounts, groups, counter, text = CGROUPS[version]
    for name, content in ("proc/self/mounts", mounts + " 0 0"), ("proc/self/cgroup", groups):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(content + "\n")
    (root / counter).parent.mkdir(parents=True)
    return lambda count: (root / counter).write_text(text.format(count))


@pytest.mark.parametrize("version", CGROUPS)
@pytest.mark.parametrize(
    "kills, words", [(0, "no out-of-memory kill"), (1, "1 out-of-memory kill")]
)
def test_sigkill_is_told_with_the_cgroups_count(job, tmp_path, version, kills, words):
    set_count = fake_cgroup(tmp_path, version)
    set_count(3)
    target = job(env=environment(PYFRAMES_SYSTEM_ROOT=tmp_path))
    set_count(3 + kills)
    target.process.kill()
    assert target.process.wait(TIME_LIMIT) == -signal.SIGKILL
    assert f"process {target.pid} (python3) was killed by SIGKILL" in target.stderr()
    assert f"its cgroup has counted {words}" in target.stderr()


def test_a_worker_that_ran_out_of_memory_is_told_of_and_saved_for_merge(job, tmp_path):
    set_count = fake_cgroup(tmp_path, "v2")
    set_count(0)
    target = job("--output", "hang.json", env=environment(PYFRAMES_SYSTEM_ROOT=tmp_path))
    _, worker = ask(target, "start_worker()"), ask(target, "start_worker()")
    set_count(1)
    assert [ask(target, "end_worker(9)") for _ in range(2)] == ["-9", "-9"]
    assert reports(target) == [f"hang.{HOST}.{worker}.json"]
    merged = run(PYFRAMES, "merge", *target.folder.glob("hang*"), check=False).stdout
    assert f"process {worker} (python3) was killed by SIGKILL" in merged and "1 out-of" in merged


def test_a_count_that_cannot_be_read_is_not_taken_for_none(tmp_path):
    env = environment(PYFRAMES_SYSTEM_ROOT=tmp_path)
    result = run(PYFRAMES, "run", "--", "sh", "-c", "kill -9 $$", env=env, check=False)
    assert result.returncode == -signal.SIGKILL
    assert "killed by SIGKILL; no cgroup here counts out-of-memory kills" in result.stderr


@pytest.mark.parametrize(
    "given, name",
    [
        ("hang", "hang.{host}.{pid}"),
        ("hang-%p-on-%h.txt", "hang-{pid}-on-{host}.txt"),
        (".", "pyframes.{host}.{pid}.json"),
    ],
)
def test_a_reports_name_has_the_host_and_the_pid(job, given, name):
    target = job("--dump-on", "TERM", "--format", "text", "--output", given)
    target.process.terminate()
    target.process.wait(TIME_LIMIT)
    name = name.format(host=HOST, pid=target.pid)
    assert sorted(os.listdir(target.folder)) == [name, "stderr"]
    assert (target.folder / name).read_text().startswith(f"Process {target.pid}")


def test_a_report_whose_folder_has_gone_goes_to_stderr(job, tmp_path):
    (tmp_path / "gone").mkdir()
    target = job("--dump-on", "TERM", "--output", tmp_path / "gone/hang.json")
    (tmp_path / "gone").rmdir()
    target.process.terminate()
    target.process.wait(TIME_LIMIT)
    assert json.loads(target.stderr().splitlines()[-1])["processes"][0]["pid"] == target.pid


@pytest.mark.parametrize(
    "words",
    [
        "run --dump-after 0",
        "run --dump-on-silence nan",
        "run --dump-on KILL",
        "run --dump-on 11",
        "run --output /nowhere/hang.json",
        "run --output /dev/null",
        "run --for 1",
        "run --gpu",
        "dump --for 1",
        "dump --force",
        "why --for -1",
        "why --dump-after 1",
        "merge --tasks",
    ],
)
def test_a_wrong_option_is_refused_before_anything_runs(words):
    result = run(PYFRAMES, *words.split(), "--", "echo", "ran", check=False)
    assert (result.returncode, result.stdout) == (2, "")
