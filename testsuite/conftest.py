import collections
import functools
import os
import shutil
import tempfile
import zlib
from pathlib import Path

import matrix
import pytest
from targets import PROGRAMS, Target, run

pytest.register_assert_rewrite("afterwards")
import afterwards  # noqa: E402


def pytest_collection_modifyitems(items):
    """Unless the run is thorough, most tests of all the debuggers get half of them, by name."""
    debuggers = collections.defaultdict(dict)

    def debugger_of(item):
        return item.callspec.params.get("debugger") if hasattr(item, "callspec") else None

    for item in items:
        debuggers[item.originalname][debugger_of(item)] = None

    def is_kept(item):
        names = list(debuggers[item.originalname])
        if len(names) < 7 or item.get_closest_marker("each_debugger"):
            return not item.get_closest_marker("thorough")
        return (names.index(debugger_of(item)) + zlib.crc32(item.originalname.encode())) % 2

    if not matrix.THOROUGH:
        items[:] = filter(is_kept, items)


@pytest.fixture
def start(tmp_path):
    """Start a program. It is killed, and its core deleted, after the test."""
    targets = []

    def start(*command, **options):
        folder = tmp_path / f"target-{len(targets)}"
        folder.mkdir()
        targets.append(Target(folder, *command, **options))
        return targets[-1]

    yield start
    try:
        for target in targets if matrix.AFTERWARDS else ():
            afterwards.check_leftovers(target)
    finally:
        for target in reversed(targets):
            target.close()
    shutil.rmtree(tmp_path, ignore_errors=True)


@pytest.fixture
def python(start):
    """Start one of testsuite/programs under an interpreter of the matrix."""

    def python(name, program, *arguments, flags=(), **options):
        return start(matrix.program(name), *flags, PROGRAMS / program, *arguments, **options)

    return python


@pytest.fixture
def interpreter(request):
    """The name of the one that goes with the test's `debugger`, if it has that parameter."""
    parameters = request.node.callspec.params if hasattr(request.node, "callspec") else {}
    return matrix.python_beside(parameters.get("debugger", "gdb"))


@pytest.fixture(scope="session")
def core_of(tmp_path_factory):
    """The core of a program that crashes, made once."""
    folders = []

    @functools.cache
    def core_of(name, program):
        folders.append(tmp_path_factory.mktemp("core"))
        target = Target(folders[-1], matrix.program(name), PROGRAMS / program)
        try:
            return target.core()
        finally:
            target.close()

    yield core_of
    for folder in folders:
        shutil.rmtree(folder)


@pytest.fixture(scope="session")
def compiled(tmp_path_factory):
    """Build one of the C programs, once."""

    @functools.cache
    def compiled(source, *flags):
        output = tmp_path_factory.mktemp("build") / Path(source).stem
        run("cc", "-g", PROGRAMS / source, "-o", output, *flags)
        return output

    return compiled


@pytest.fixture(scope="session")
def natives(compiled):
    return compiled("natives.c", "-shared", "-fPIC")


@pytest.fixture
def shared_folder():
    """One that any user can reach."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        yield Path(folder)
