"""The packages of scripts/package. Each is built once in a run, by whoever needs it first."""

import fcntl
import functools
import os

import matrix
from targets import SOURCE, environment, run

THIS_RUN = os.environ.get("PYTEST_XDIST_TESTRUNUID") or str(os.getpid())


def building(**extra):
    """The environment for building all of pyframes again, which would otherwise take minutes."""
    path = f"/usr/lib/ccache:{os.environ['PATH']}"
    return environment(PATH=path, CCACHE_DIR=matrix.ROOT / "ccache", **extra)


@functools.cache
def build(kind):
    (SOURCE / "build").mkdir(exist_ok=True)
    with open(SOURCE / "build" / f"{kind}.lock", "a+") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        lock.seek(0)
        if lock.read() != THIS_RUN:
            env = building(PYFRAMES_MATRIX=matrix.ROOT)
            run(SOURCE / "scripts/package", kind, env=env, timeout=1800)
            lock.truncate(0)
            lock.write(THIS_RUN)


def package(kind, pattern):
    build(kind)
    return max((SOURCE / "dist").glob(pattern), key=lambda path: path.stat().st_mtime)


def tarball(processor):
    return package(processor, f"pyframes-*-linux-{processor}.tar.gz")


def wheel(processor):
    return package(processor, f"pyframes_gdb-*manylinux_2_17_{processor}*.whl")


def unpack(processor, folder):
    folder.mkdir(parents=True)
    run("tar", "-x", "-f", tarball(processor), "-C", folder, "--strip-components=1")
    return folder
