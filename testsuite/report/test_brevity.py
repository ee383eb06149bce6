"""What the text of a report leaves out, unless it is asked for in full."""

import json
import os
import pty
import re
import subprocess

import matrix
from targets import PYFRAMES, environment, run

LONG = (
    "torch::apply<" + ", ".join(["std::vector<at::Tensor, std::allocator<at::Tensor> >"] * 3) + " >"
)


def text_of(tmp_path, frames, *options):
    report = {"schema": 1, "processes": [{"pid": 5, "threads": [{"tid": 5, "frames": frames}]}]}
    (tmp_path / "report.json").write_text(json.dumps(report))
    return run(PYFRAMES, "dump", *options, tmp_path / "report.json").stdout


def test_idle_threads_of_a_pool_are_one_line(start, compiled):
    library = compiled("causes/natives.cc", "-shared", "-fPIC", "-fopenmp", "-lstdc++")
    text = (
        f"import ctypes, numpy; ctypes.CDLL('{library}').start_pool(); print(flush=True); input()"
    )
    settings = environment(OPENBLAS_NUM_THREADS=2)
    target = start(matrix.program("numba-pypi"), "-c", text, env=settings).ready()
    others = len(os.listdir(f"/proc/{target.pid}/task")) - 1
    brief = run(PYFRAMES, "dump", target.pid).stdout
    assert brief.count("\n\nThread ") == 1
    assert re.search(rf"\n{others} idle threads? of (OpenBLAS and )?OpenMP;", brief)
    assert run(PYFRAMES, "dump", "--full", target.pid).stdout.count("\n\nThread ") == others + 1


def test_abort_is_the_innermost_frame(start):
    core = start(matrix.program("python-3.12"), "-c", "import os; os.abort()").core()
    assert re.search(r"\nThread .*\n  native abort ", run(PYFRAMES, "dump", core).stdout)
    assert "raise" in run(PYFRAMES, "dump", "--full", core).stdout


def test_long_names_and_repeated_paths_are_cut(tmp_path):
    names = [f"{LONG}::run(int, float) const", "small<int>(int)", f"{LONG}::operator()(int)"]
    frames = [{"kind": "native", "function": name} for name in names]
    files = ["/a/x.py", "/a/x.py", "/b/x.py", "/a/x.py"]
    frames += [{"kind": "python", "function": "f", "file": file, "line": 1} for file in files]
    assert re.findall(r"(?:native|f at) (.*)", text_of(tmp_path, frames)) == [
        "torch::apply<...>::run(...) const",
        "small<int>(int)",
        "torch::apply<...>::operator()(...)",
        *["/a/x.py:1", "x.py:1", "/b/x.py:1", "/a/x.py:1"],
    ]
    full = text_of(tmp_path, frames, "--full")
    assert names[0] in full and full.count("/a/x.py") == 3


def test_on_a_terminal_only_the_users_frames_stand_out(tmp_path):
    files = {"mine": "/w/train.py", "theirs": "/v/lib/python3.12/site-packages/torch/nn.py"}
    text_of(tmp_path, [{"kind": "python", "function": k, "file": v} for k, v in files.items()])
    ours, its = pty.openpty()
    settings = environment(TERM="xterm", NO_COLOR="")
    subprocess.run(
        [PYFRAMES, "dump", tmp_path / "report.json"], stdout=its, env=settings, check=True
    )
    shown = os.read(ours, 4096).decode()
    os.close(ours)
    os.close(its)
    assert "\x1b[1;33mmine" in shown and "\x1b[0mtheirs" in shown
