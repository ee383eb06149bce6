"""What is saved of a target gives the reports that the target gave.

With PYFRAMES_THOROUGH or PYFRAMES_AFTERWARDS, this is checked of every process and core that a
test leaves.
"""

import json
import tempfile
import time
from pathlib import Path

from targets import PYFRAMES, dump, run

EVERYTHING = ["--locals", "--tasks"]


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
        saved = json.loads(json.dumps(dump(small, *view)).replace("<not saved", "<unreadable"))
        # Its own report, for when a file is gone, has no lines of the interpreter's.
        if view == ["--full"] and "saved with the core" in str(saved["warnings"]):
            continue
        assert shown(saved) == shown(dump(target, *view)), view
    if not isinstance(target, int):
        assert text_of("why", small) == text_of("why", target)


def check(target):
    """A pid, or a core's path."""
    with tempfile.TemporaryDirectory() as folder:
        check_saved_report(target, Path(folder))
        check_small_core(target, Path(folder))


def stands_still(pid):
    def times():
        return [path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/schedstat")]

    try:
        before = times()
        time.sleep(0.3)
        return times() == before
    except OSError:
        return False


def check_leftovers(started):
    """Its cores, and the process itself if that stands still. Each must be read whole."""
    if started.process.poll() is None:
        targets = filter(stands_still, [started.pid])
    else:
        targets = started.folder.glob("core*")
    for target in targets:
        report = run(PYFRAMES, "dump", "--json", *EVERYTHING, target, check=False).stdout
        if '"warnings": []' in report and len(report) < 1 << 20:
            check(target)
