"""The brief view drops the dispatch frames of binding libraries, and never the user's function."""

import functools
import shutil
from pathlib import Path

import extensions
import pytest
from debuggers import debug, parse_backtrace
from targets import PROGRAMS, crash_report, functions_of, line_with

every_library = pytest.mark.parametrize("library", ["pybind11", "nanobind"])
THROUGH_PYTHON = "m.call(lambda: m.relay(8))"


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """The folder of a library's module. At -O1, each lambda is inlined into the dispatch code."""

    @functools.cache
    def built(library):
        folder = tmp_path_factory.mktemp(library)
        source = Path(shutil.copy(PROGRAMS / "bindings" / f"with_{library}.cpp", folder))
        home = extensions.folder_of("purelib") / library
        flags = ["-std=c++17", "-O1", "-g1", f"-I{home}/include"]
        if library == "nanobind":
            runtime = Path(shutil.copy(home / "src" / "nb_combined.cpp", folder))
            includes = [f"-I{home}/src", f"-I{home}/ext/robin_map/include"]
            flags.append(extensions.build(runtime, *flags, *includes, "-O0", "-g0", "-c"))
        module = extensions.build(source, *flags)
        extensions.stripped_copy(module, folder / "stripped", "--strip-debug")
        return folder

    return built


def command(folder, library, call):
    return extensions.command(folder, f"import with_{library} as m; {call}")


def frames_in_module(folder, library, call, *options):
    (thread,) = crash_report(*command(folder, library, call), options=options)["threads"]
    return [frame for frame in thread["frames"] if frame.get("module", "").startswith(str(folder))]


@every_library
def test_the_users_lambdas_are_all_that_is_left(built, library):
    source = f"with_{library}.cpp"

    def places(call, *options):
        frames = frames_in_module(built(library), library, call, *options)
        return [(Path(frame.get("file", "")).name, frame.get("line")) for frame in frames]

    def marked(*names):
        return [(source, line_with(f"bindings/{source}", f"frame: {name}")) for name in names]

    assert places(THROUGH_PYTHON) == marked("dispatcher", "relay", "call")
    assert places("m.store(8)") == marked("store")
    assert len(places(THROUGH_PYTHON, "--full")) > 8


@every_library
def test_without_debug_information_the_frame_that_may_hold_a_lambda_stays(built, library):
    def functions(call):
        frames = frames_in_module(built(library) / "stripped", library, call)
        return [frame["function"] for frame in frames]

    own, relay, call = functions(THROUGH_PYTHON)
    assert own == f"{library}_tools::dispatcher"
    assert "{lambda(long)#2}" in relay and "object const&)#1}" in call
    (store,) = functions("m.store(8)")
    assert "{lambda(long)#3}" in store
    assert functions("m.by_pointer(8)") == [own]


def test_the_debuggers_brief_view_drops_them_too(built):
    arguments = ["--args", *command(built("pybind11"), "pybind11", THROUGH_PYTHON)]
    commands = ["run", "bt", "pyframes view brief", "bt"]
    _, full, _, brief = debug("gdb-minimal", arguments, commands)
    assert "cpp_function::dispatcher" in full and "cpp_function::dispatcher" not in brief
    lines = [
        frame.line for frame in parse_backtrace(brief) if "with_pybind11" in (frame.file or "")
    ]
    for name in "dispatcher", "relay", "call":
        assert line_with("bindings/with_pybind11.cpp", f"frame: {name}") in lines, brief


def test_pyo3s_frames_go_but_a_wrapper_stays_for_its_inlined_function(compiled):
    library = compiled("bindings/like_pyo3.c", "-g0", "-shared", "-fPIC")
    code = f"import ctypes; ctypes.CDLL({str(library)!r}).start()"
    (thread,) = crash_report(extensions.interpreter(), "-c", code)["threads"]
    thread["frames"] = [frame for frame in thread["frames"] if frame.get("module") == str(library)]
    assert functions_of(thread) == [
        "pyo3_tools::impl_::trampoline::trampoline",
        "std::panicking::try",
        "demo::store",
        "demo::helper",
        "demo::Map::__pymethod_insert__",
        "start",
    ]
