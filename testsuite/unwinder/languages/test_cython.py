"""Cython's frames have the names and the lines of their .pyx files."""

import functools
import json
import os
import re
import shutil
import time
from pathlib import Path

import extensions
import pytest
from debuggers import debug, parse_backtrace
from targets import PROGRAMS, PYFRAMES, Target, crash_report, dump, functions_of, line_with, run

SOURCES = PROGRAMS / "cython"
CRASH = "import kernel; kernel.run(8)"
STORE, RUN = (line_with("cython/kernel.pyx", f"frame: {name}") for name in ("store", "run"))
MODULE = "my_package._shapes"


def generate(source, *options, top=None):
    top = top or source.parent
    words = ["-m", "cython", "-3", *options, source.relative_to(top)]
    run(extensions.interpreter(), *words, cwd=top)
    return source.with_suffix(".cpp" if "--cplus" in options else ".c")


def sources_of(thread):
    sources = [frame["source"] for frame in thread["frames"] if "source" in frame]
    assert all(source["language"] == "cython" for source in sources)
    return [(source["function"], source.get("file"), source.get("line")) for source in sources]


def crash(folder, *options):
    return crash_report(*extensions.command(folder, CRASH), options=options)


def kernel_frames(folder):
    file = str(folder / "kernel.pyx")
    return [("kernel.store", file, STORE), ("kernel.run", file, RUN)]


NAMES_ALONE = [("kernel.store", None, None), ("kernel.run", None, None)]


@pytest.fixture(scope="module")
def kernel(tmp_path_factory):
    """At -O2, `store` is inlined into `run`, and that into its wrapper."""
    folder = tmp_path_factory.mktemp("kernel")
    extensions.build(generate(Path(shutil.copy(SOURCES / "kernel.pyx", folder))), "-O2")
    return folder


@pytest.fixture
def editable(kernel, tmp_path):
    """The kernel's folder, which is put back as it was after the test."""
    shutil.copytree(kernel, tmp_path / "saved")
    yield kernel
    shutil.copytree(tmp_path / "saved", kernel, dirs_exist_ok=True)


def test_a_crash_is_told_by_its_cython_function(kernel):
    process = crash(kernel)
    (thread,) = process["threads"]
    assert sources_of(thread) == kernel_frames(kernel)
    assert functions_of(thread) == ["__pyx_f_6kernel_store", "__pyx_pf_6kernel_run", "<module>"]
    frame = thread["frames"][0]
    assert frame["kind"] == "native" and frame["inlined"]
    assert "[0]) = 1;" in Path(frame["file"]).read_text().splitlines()[frame["line"] - 1]
    assert process["fault"]["frame"] == frame
    place = f"In kernel.store at {kernel}/kernel.pyx:{STORE}, called from <module> at <string>:1."
    assert place in process["fault"]["summary"]
    assert not process["warnings"]


def test_each_view_of_a_core_has_each_function_once(kernel, start):
    core = start(*extensions.command(kernel, CRASH)).core()
    for options in [], ["--python-only"], ["--full"]:
        lines = [f"  cython {name} at {file}:{line}" for name, file, line in kernel_frames(kernel)]
        if options != ["--full"]:
            lines[1] = re.sub(r"/\S*/", "", lines[1])
        text = run(PYFRAMES, "dump", *options, core).stdout
        shown = [line for line in text.splitlines() if line.startswith("  cython")]
        assert len(shown) == 2 and all(map(str.startswith, shown, lines)), text
        assert ("__pyx_pw_6kernel_1run" in text) == (options == ["--full"])
        assert ("(__pyx_f_6kernel_store, inlined at " in text) == (options == ["--full"])


def test_merge_groups_by_the_cython_line(kernel, tmp_path):
    for rank in 0, 1:
        process = {**crash(kernel), "rank": rank}
        (tmp_path / f"{rank}.json").write_text(json.dumps({"schema": 1, "processes": [process]}))
    files = sorted(tmp_path.glob("*.json"))
    (group,) = json.loads(run(PYFRAMES, "merge", "--json", *files).stdout)["groups"]
    assert group["ranks"] == [0, 1]
    frames = [frame for frame in group["frames"] if frame["kind"] == "cython"]
    assert [(f["function"], f["file"], f["line"]) for f in frames] == kernel_frames(kernel)
    assert f"kernel.store at kernel.pyx:{STORE}" in run(PYFRAMES, "merge", *files).stdout


def test_the_debuggers_brief_view_keeps_a_wrapper_that_holds_the_function(kernel):
    number = "type('Number', (), {'__int__': lambda _: os.abort()})()"
    code = f"import kernel, os; kernel.run({number})"
    arguments = ["--args", *extensions.command(kernel, code)]
    *_, backtrace = debug("gdb-minimal", arguments, ["pyframes view brief", "run", "bt"])
    functions = [frame.function or "" for frame in parse_backtrace(backtrace)]
    assert any(name.endswith(("_pf_6kernel_run", "kernel.run")) for name in functions), backtrace
    assert functions[-1] != "??" and any("<module>" in name for name in functions)


def test_without_the_generated_file_there_are_names_alone(editable):
    (editable / "kernel.c").unlink()
    process = crash(editable)
    assert sources_of(process["threads"][0]) == NAMES_ALONE
    assert not process["warnings"]


def test_a_project_that_was_moved_has_its_lines(editable, tmp_path):
    for name in "kernel.c", "kernel.pyx":
        (editable / name).unlink()
    assert sources_of(crash(tmp_path / "saved")["threads"][0]) == kernel_frames(tmp_path / "saved")


def test_a_generated_file_with_crlf_has_its_lines(editable):
    generated = editable / "kernel.c"
    generated.write_bytes(generated.read_bytes().replace(b"\n", b"\r\n"))
    assert sources_of(crash(editable)["threads"][0]) == kernel_frames(editable)


COMMENT = "# A comment moves no line of the C.\n"


@pytest.mark.parametrize(
    ("added", "reset"),
    [(COMMENT, ""), (COMMENT, "sources"), (COMMENT, "all"), ("def new(): pass\n", "sources")],
)
def test_a_file_that_was_generated_anew_gives_no_line(editable, added, reset):
    source, (binary,) = editable / "kernel.pyx", editable.glob("*.so")
    if (added, reset) == (COMMENT, "sources"):
        time.sleep(max(0, binary.stat().st_ctime + 4.1 - time.time()))
    source.write_text(source.read_text().replace("\n\n", f"\n{added}\n", 1))
    generated = generate(source)
    for path in {"": [], "sources": [source, generated], "all": [source, generated, binary]}[reset]:
        os.utime(path, (1, 1))
    process = crash(editable)
    assert sources_of(process["threads"][0]) == NAMES_ALONE
    (warning,) = process["warnings"]
    assert str(generated) in warning


@pytest.mark.parametrize("size", [0, 40, 100_000])
def test_a_generated_file_that_is_cut_off_gives_no_line(editable, size):
    os.truncate(editable / "kernel.c", size)
    assert sources_of(crash(editable)["threads"][0]) == NAMES_ALONE


@pytest.mark.parametrize("option, name", [("--strip-debug", "kernel.run"), ("--strip-all", "run")])
def test_a_wrapper_stands_for_what_was_inlined_without_a_trace(kernel, tmp_path, option, name):
    extensions.stripped_copy(kernel / "kernel.so", tmp_path, option)
    process = crash(tmp_path)
    assert sources_of(process["threads"][0]) == [(name, None, None)]
    assert f"In {name}, called from" in process["fault"]["summary"]


def test_an_installed_extension_is_not_the_users_own_code(kernel, tmp_path):
    extensions.stripped_copy(kernel / "kernel.so", tmp_path / "site-packages", "--strip-debug")
    assert crash(tmp_path / "site-packages")["fault"]["frame"]["function"] == "<module>"


def test_line_directives_need_no_generated_file(tmp_path):
    generated = generate(Path(shutil.copy(SOURCES / "kernel.pyx", tmp_path)), "--line-directives")
    extensions.build(generated)
    generated.unlink()
    assert sources_of(crash(tmp_path)["threads"][0]) == kernel_frames(tmp_path)


def test_a_prange_loop_is_one_call_of_its_function(tmp_path):
    source = Path(shutil.copy(SOURCES / "parallel.pyx", tmp_path))
    extensions.build(generate(source), "-fopenmp")
    process = crash_report(*extensions.command(tmp_path, "import parallel; parallel.scatter(8)"))
    line = line_with("cython/parallel.pyx", "frame: scatter")
    assert sources_of(process["threads"][0]) == [("parallel.scatter", str(source), line)]


def test_names_that_only_look_like_cythons_stay_native(compiled):
    library = compiled("cython/look_alike.c", "-shared", "-fPIC")
    code = f"import ctypes; ctypes.CDLL({str(library)!r}).my__pyx_f_6kernel_store()"
    (thread,) = crash_report(extensions.interpreter(), "-c", code)["threads"]
    assert sum("__pyx_" in (name or "") for name in functions_of(thread)) == 3
    assert not sources_of(thread)


def test_a_stripped_extension_in_c_is_not_taken_for_cythons(tmp_path):
    (module,) = extensions.folder_of("stdlib").glob("lib-dynload/_bisect.*.so")
    extensions.stripped_copy(module, tmp_path, "--strip-all")
    code = "import _bisect, os; _bisect.bisect_left([1], 1, key=lambda _: os.abort())"
    (thread,) = crash_report(*extensions.command(tmp_path, code))["threads"]
    assert any(frame.get("module") == str(tmp_path / module.name) for frame in thread["frames"])
    assert not sources_of(thread)


@pytest.fixture(scope="module")
def shapes(tmp_path_factory):
    """The folder that holds the package, for each way of building it."""

    @functools.cache
    def shapes(build):
        top = tmp_path_factory.mktemp("shapes")
        package = top / "my_package"
        package.mkdir()
        (package / "__init__.py").touch()
        shutil.copy(SOURCES / "shapes_included.pxi", package)
        source = Path(shutil.copy(SOURCES / "shapes.pyx", package / "_shapes.pyx"))
        options, flags = {"plain": ([], []), "optimised": (["--cplus"], ["-O2"])}[build]
        extensions.build(generate(source, *options, top=top), *flags)
        return top

    return shapes


def marked(top, places):
    """A traceback also has the wrappers of a `cpdef`, on lines that have no mark."""
    frames = []
    for file, line in places:
        if file.endswith((".pyx", ".pxi")):
            text = (top / file).read_text().splitlines()[line - 1]
            if "# frame: " in text:
                frames.append((f"{MODULE}.{text.split('# frame: ')[1]}", str(top / file), line))
    return frames


def threads_and_tracebacks(top, folder):
    target = Target(folder, extensions.interpreter(), SOURCES / "run_shapes.py", top)
    try:
        tracebacks = target.ready().report()
        process = dump(target.pid)
    finally:
        target.close()
    assert not process["warnings"]
    return {thread["name"]: thread for thread in process["threads"]}, tracebacks


@pytest.mark.parametrize("build", ["plain", "optimised"])
def test_every_kind_of_function_matches_cythons_traceback(shapes, build, tmp_path):
    top = shapes(build)
    threads, tracebacks = threads_and_tracebacks(top, tmp_path)
    assert len(tracebacks) == len(threads) - 1
    expected = {call: marked(top, places) for call, places in tracebacks.items()}
    assert all(expected.values())
    assert {call: sources_of(threads[call]) for call in tracebacks} == expected
    line = line_with("cython/shapes.pyx", "frame: <module>")
    source = str(top / "my_package" / "_shapes.pyx")
    assert sources_of(threads["MainThread"]) == [("_shapes.<module>", source, line)]
    others = [
        frame["function"]
        for thread in threads.values()
        for frame in thread["frames"]
        if frame.get("module", "").endswith("_shapes.so") and "source" not in frame
    ]
    assert not others


def test_every_kind_of_function_has_its_name_from_symbols_alone(shapes, tmp_path):
    top = shapes("plain")
    package = tmp_path / "my_package"
    extensions.stripped_copy(top / "my_package" / "_shapes.so", package, "--strip-debug")
    threads, tracebacks = threads_and_tracebacks(tmp_path, tmp_path)
    assert {call: sources_of(threads[call]) for call in tracebacks} == {
        call: [(name, None, None) for name, _, _ in marked(top, places)]
        for call, places in tracebacks.items()
    }


def test_a_separate_debug_file_gives_the_same_frames(shapes, tmp_path):
    top = shapes("plain")
    module, package = top / "my_package" / "_shapes.so", tmp_path / "my_package"
    extensions.stripped_copy(module, package, "--strip-all")
    run("objcopy", "--only-keep-debug", module, package / "_shapes.debug")
    run("objcopy", "--add-gnu-debuglink=_shapes.debug", "_shapes.so", cwd=package)
    threads, tracebacks = threads_and_tracebacks(tmp_path, tmp_path)
    for call, places in tracebacks.items():
        assert sources_of(threads[call]) == marked(top, places)


@pytest.mark.parametrize("debugger", ["gdb-minimal", "cuda-gdb-13.2"])
def test_a_debugger_has_a_frame_for_each_function(debugger, kernel, start):
    target = start(*extensions.command(kernel, CRASH))
    commands = ["bt", "py-bt", "py-up", "py-up", "list", "py-locals", "py-up", "py-down"]
    backtrace, traceback, _, run_, listing, limit, module, down = debug(
        debugger, [extensions.interpreter(), target.core()], commands
    )
    virtual = [(f.function, f.file, f.line) for f in parse_backtrace(backtrace) if f.is_python]
    assert virtual[:2] == kernel_frames(kernel) and virtual[2][0] == "__main__.<module>"
    assert traceback.splitlines()[1:5:2] == [
        f'  File "{file}", line {line}, in {name}' for name, file, line in kernel_frames(kernel)
    ]
    assert len(traceback.splitlines()) == 6 and "# frame: store" in traceback
    assert run_.endswith("# frame: run\n") and "# frame: run" in listing and down == run_
    assert limit.startswith("Locals for kernel.run\naddress = ") and "in <module>" in module
