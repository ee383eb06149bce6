"""Take cores at random instants of CPython's own tests, and compare with faulthandler.

random_cores.py COUNT PYTHON...   Each interpreter needs its `test` package.
"""

import collections
import ctypes
import linecache
import os
import random
import re
import signal
import sys
import tempfile
import time

from targets import Target, dump, frames_of, run

# Tests that only compute: none starts a process, opens a socket or handles a signal.
MODULES = """argparse asyncgen collections contextlib coroutines dataclasses decimal descr dict
    difflib enum fractions functools generators grammar heapq itertools long ordered_dict pickle
    pprint re richcmp scope set statistics sys_settrace typing weakref with yield_from""".split()
DRIVER = """
import faulthandler, importlib, io, signal, sys, unittest
faulthandler.register(signal.SIGSYS, open("traceback", "w"), all_threads=False, chain=True)
print("ready", flush=True)
sys.stdout = io.StringIO()
module = importlib.import_module("test.test_" + sys.argv[1])
while True:
    unittest.TextTestRunner(io.StringIO()).run(unittest.defaultTestLoader.loadTestsFromModule(module))
"""
FUNCTIONS_WITH_CELLS = """
import sys
codes = [compile(open(sys.argv[1], "rb").read(), "", "exec")]
for code in codes:
    codes += [inner for inner in code.co_consts if hasattr(inner, "co_code")]
    if code.co_cellvars or code.co_freevars:
        print(code.co_name)
"""
FAULTHANDLER_DEPTH = 100
SYS_TGKILL = 234
RARE = 0.02


def as_faulthandler_writes(frame):
    function, file, line = frame
    if function != "<module>":
        function = function.rsplit(".", 1)[-1]
    function, file = (
        text.encode("ascii", "backslashreplace").decode() for text in (function, file)
    )
    return function, file, str(line or "???")


def may_be_setting_up(python, frame):
    function, file, line = frame
    if not os.path.exists(file):
        return True  # Code that a test has made has no file.
    if not line.isdigit():
        # Of a function's set-up, only the instructions that make or copy cells have no line.
        return function in run(python, "-c", FUNCTIONS_WITH_CELLS, file).stdout.split()
    starts = rf"^\s*@|\b(def|class) {re.escape(function)}\b|\blambda\b|\bfor\b"
    return re.search(starts, linecache.getline(file, int(line)))


def verdict(python, ours, theirs):
    """The last three are frames or lines that the interpreter's own traceback does not have."""
    if len(theirs) == FAULTHANDLER_DEPTH:
        ours = ours[: FAULTHANDLER_DEPTH - 10]
    unshimmed = [frame for frame in theirs if frame[:2] != ("__init__", "__init__")]
    unnumbered = [(*frame[:2], "???") if frame[2] == "0" else frame for frame in unshimmed]
    readings = {"equal": theirs, "__init__ shim": unshimmed, "line 0": unnumbered}
    # Such a frame is innermost, unless the collector has interrupted its set-up.
    for at, frame in enumerate(unnumbered):
        if ours[at : at + 1] != [frame]:
            if may_be_setting_up(python, frame):
                readings["frame not started"] = unnumbered[:at] + unnumbered[at + 1 :]
            break
    for name, frames in readings.items():
        if ours == (frames[: len(ours)] if len(theirs) == FAULTHANDLER_DEPTH else frames):
            return name
    return "different"


def sample(python, chance, tries=20):
    assert tries, f"{python} leaves no core"
    module = chance.choice(MODULES)
    with tempfile.TemporaryDirectory() as folder:
        target = Target(folder, python, "-c", DRIVER, module)
        try:
            target.ready(idle=False)
            time.sleep(chance.uniform(0, 0.5))
            ctypes.CDLL(None).syscall(SYS_TGKILL, target.pid, target.pid, signal.SIGSYS)
            if target.process.wait(60) >= 0 or not list(target.folder.glob("core*")):
                # This interpreter lacks the module, or the test had turned cores off.
                return sample(python, chance, tries - 1)
            process = dump(target.core())
        finally:
            target.close()
        written = (target.folder / "traceback").read_text()
    places = re.findall(r'^  File "(.*)", line (\S+) in (.*)$', written, re.M)
    theirs = [(function, file, line) for file, line, function in places]
    thread = next(thread for thread in process["threads"] if thread["tid"] == target.pid)
    ours = list(map(as_faulthandler_writes, frames_of(thread)))
    # 3.13.0's faulthandler takes an entry frame for a Python one, and crashes in the middle of it.
    result = verdict(python, ours, theirs)
    if written.endswith("???, line 0 in ") and process["python"] == "3.13.0":
        result = "faulthandler crashed"
    elif process["warnings"] or not theirs:
        result = "different"
    if result == "different":
        print(
            python,
            module,
            result,
            process["warnings"],
            ours[:4],
            written[:600],
            sep="\n",
            flush=True,
        )
    return result


def survey(count, pythons, seed=0):
    chance = random.Random(seed)
    return collections.Counter(sample(pythons[i % len(pythons)], chance) for i in range(count))


def check(results):
    """The known kinds of mismatch are rare instants. Many of them would be a fault of ours."""
    forgiven = results.total() - results["equal"]
    # About 1 sample in 100 is such an instant: two in twenty come by chance, three hardly ever.
    assert "different" not in results and forgiven <= 2 + results.total() * RARE, dict(results)


if __name__ == "__main__":
    results = survey(int(sys.argv[1]), sys.argv[2:])
    print(dict(results))
    check(results)
