"""Build extension modules with the tools of the `extras` environment."""

import functools
from pathlib import Path

import matrix
from targets import run


def interpreter():
    return matrix.program("extras")


@functools.cache
def folder_of(kind):
    """One of sysconfig's paths."""
    code = f"import sysconfig; print(sysconfig.get_path({kind!r}))"
    return Path(run(interpreter(), "-c", code).stdout.strip())


def build(source, *flags):
    """The module goes beside its source."""
    compiler = "cc" if source.suffix == ".c" else "c++"
    output = source.with_suffix(".so")
    words = ["-g", "-shared", "-fPIC", "-isystem", folder_of("include"), source, *flags]
    run(compiler, *words, "-o", output, cwd=source.parent)
    return output


def stripped_copy(module, folder, option):
    folder.mkdir(parents=True, exist_ok=True)
    run("strip", option, module, "-o", folder / module.name)


def command(folder, code):
    return [interpreter(), "-c", f"import sys; sys.path.insert(0, {str(folder)!r}); {code}"]
