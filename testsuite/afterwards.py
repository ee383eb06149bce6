"""What is saved of a target gives the reports that the target gave.

With PYFRAMES_THOROUGH or PYFRAMES_AFTERWARDS, this is checked of every process and core that a
test leaves, and of every crash that it has `run` report.
"""

import contextlib
import json
import os
import signal
import tempfile
import time
from pathlib import Path

from targets import PYFRAMES, descendants_of, dump, run, states_of

EVERYTHING = ["--locals", "--tasks"]
MOST_PROCESSES = 6


def text_of(*arguments):
    return run(PYFRAMES, *arguments).stdout


def save(path, *arguments):
    path.write_text(text_of(*arguments, "--json"))
    return path


def check_saved_report(target, folder):
    report = folder / "report.json"
    for saved, views in [
        (["dump", *EVERYTHING], [EVERYTHING, ["--tasks"], ["--tasks", "--python-only"]]),
        (["dump", "--full"], [["--full"]]),
        (["why"], [[]]),
    ]:
        save(report, *saved, target)
        for view in views:
            again, first = (text_of(saved[0], *view, source) for source in (report, target))
            # With that option no inlined call is looked up, so a sentence may name another one.
            if "--python-only" in view:
                again, first = (text.partition("\n\n")[2] for text in (again, first))
            assert again == first, view


def in_memory(process):
    """Less what only /proc knows: the host, and what lies beyond a descriptor or a child."""

    def stack(one):
        wait = one.get("waits_for", {})
        is_inside = wait.get("kind") in (
            "lock",
            "rlock",
            "mutex",
            "import",
            "thread",
            "task",
            "gil",
        )
        kept = {key: one.get(key) for key in ("tid", "name", "gil", "frames", "exception")}
        return kept | {"holder": is_inside and wait.get("holder")}

    keys = "pid ppid command rank python fault symbol_clash collectives test"
    stacks = [stack(one) for one in process["threads"] + process.get("tasks", [])]
    return {key: process.get(key) for key in keys.split()} | {"stacks": stacks}


def check_small_core(target, folder):
    small = folder / "small.core"
    run(PYFRAMES, "dump", "--core", small, target)
    shown = in_memory if isinstance(target, int) else dict
    for view in EVERYTHING, ["--full"]:
        # What the target could not supply, the small core has not saved.
        text = json.dumps(dump(small, *view)).replace("<not saved", "<unreadable")
        saved = json.loads(text.replace("when this core was made from another: ", ""))
        saved["warnings"] = list(dict.fromkeys(saved["warnings"]))
        # Its own report, for when a file is gone, has no lines of the interpreter's.
        lacks_file = "saved with the core" in str(saved["warnings"])
        if view == ["--full"] and lacks_file:
            continue
        unsaid = {"warnings": []} if lacks_file else {}
        assert shown(saved | unsaid) == shown(dump(target, *view) | unsaid), view
    if not isinstance(target, int):
        assert text_of("why", small) == text_of("why", target)


def check(target):
    """A pid, or a core's path."""
    with tempfile.TemporaryDirectory() as folder:
        check_saved_report(target, Path(folder))
        check_small_core(target, Path(folder))


def check_crash(process, small, views):
    """`run` has reported the process, and written that core."""
    assert in_memory(dump(small, *views)) == in_memory(process)
    check_saved_report(small, small.parent)


def stop_all(root):
    """A process that moves would give another report each time."""
    pids = [root, *descendants_of(root)][:MOST_PROCESSES]
    for pid in pids:
        with contextlib.suppress(OSError):
            os.kill(pid, signal.SIGSTOP)
    time.sleep(0.3)
    return [pid for pid in pids if set(states_of(pid)) == {"T"}]


def check_leftovers(started):
    """Its cores, or else its processes."""
    is_alive = started.process.poll() is None
    cores = (path for path in started.folder.glob("core*") if path.suffix != ".nvcudmp")
    targets = stop_all(started.pid) if is_alive else cores
    for target in targets:
        report = run(PYFRAMES, "dump", "--json", *EVERYTHING, target, check=False).stdout
        if '"threads": [' in report and len(report) < 1 << 22:
            check(target)
    for pid in targets if is_alive else ():
        os.kill(pid, signal.SIGCONT)
