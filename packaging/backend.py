"""Makes the wheel, which holds the native program and no Python.

pip calls this as a PEP 517 backend, and scripts/package as `backend.py TREE PLATFORM FOLDER`.
"""

import base64
import hashlib
import os
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from pathlib import Path
from typing import Optional

SOURCE = Path(__file__).resolve().parent.parent
VERSION = re.findall(r"AC_INIT\(.*\[(.*)\]\)", (SOURCE / "configure.ac").read_text())[0]
STEM = f"pyframes_gdb-{VERSION}"
METADATA = f"""Metadata-Version: 2.1
Name: pyframes-gdb
Version: {VERSION}
Summary: Python and Numba frames in gdb and cuda-gdb, live and from core files
License: GPL-3.0-or-later
Description-Content-Type: text/markdown

{(SOURCE / "README.md").read_text(encoding="utf-8")}"""
# It stands for a symbolic link, which a wheel cannot hold.
LAUNCHER = b'#!/bin/sh\nself=$(readlink -f "$0")\nexec "${self%/*}/pyframes" gdb "$@"\n'
LIBRARIES = "libdw libelf capstone gmp jansson zlib libzstd liblz4 liblzma".split()


def write_wheel(tree: Path, platform: str, folder: str) -> str:
    """Pack the installation in `tree`, and give the wheel's name."""
    info = f"{STEM}.dist-info"
    files = {f"{STEM}.data/scripts/pyframes-gdb": (LAUNCHER, 0o755)}
    for path in sorted(tree.rglob("*")):
        if path.is_file() and not path.is_symlink():
            place = path.relative_to(tree)
            name = f"scripts/{path.name}" if place.parts[0] == "bin" else f"data/{place}"
            files[f"{STEM}.data/{name}"] = (path.read_bytes(), path.stat().st_mode & 0o777)
    tags = "".join(f"Tag: py3-none-{tag}\n" for tag in platform.split("."))
    wheel = f"Wheel-Version: 1.0\nGenerator: pyframes\nRoot-Is-Purelib: false\n{tags}"
    files[f"{info}/COPYING"] = ((SOURCE / "COPYING").read_bytes(), 0o644)
    files[f"{info}/METADATA"] = (METADATA.encode(), 0o644)
    files[f"{info}/WHEEL"] = (wheel.encode(), 0o644)
    record = ""
    for name, (data, _) in files.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
        record += f"{name},sha256={digest},{len(data)}\n"
    files[f"{info}/RECORD"] = (f"{record}{info}/RECORD,,\n".encode(), 0o644)

    wheel_name = f"{STEM}-py3-none-{platform}.whl"
    with zipfile.ZipFile(Path(folder, wheel_name), "w") as archive:
        for name, (data, mode) in files.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (0o100000 | mode) << 16
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED)
    return wheel_name


def can_build_natively() -> bool:
    tools = all(map(shutil.which, ["autoreconf", "automake", "make", "pkg-config"]))
    return tools and subprocess.call(["pkg-config", "--exists", *LIBRARIES]) == 0


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: Optional[str] = None
) -> str:
    """With this system's libraries if it has them, and else as scripts/package does."""
    processor = os.uname().machine
    if not can_build_natively():
        print(f"autotools or one of {', '.join(LIBRARIES)} is missing: fetching them", flush=True)
        command = [str(SOURCE / "packaging/build-portable"), processor]
        tree = Path(os.fsdecode(subprocess.check_output(command)).strip())
        return write_wheel(tree, f"linux_{processor}", wheel_directory)
    with tempfile.TemporaryDirectory() as work:
        for command in (
            [str(SOURCE / "packaging/copy-source"), work],
            ["autoreconf", "-fi"],
            ["./configure", "--prefix=/opt/pyframes", "--disable-dependency-tracking"],
            ["make", f"-j{os.cpu_count()}", "install-strip", f"DESTDIR={work}/staged"],
        ):
            subprocess.check_call(command, cwd=work)
        return write_wheel(Path(work, "staged/opt/pyframes"), f"linux_{processor}", wheel_directory)


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    with tempfile.TemporaryDirectory() as work:
        subprocess.check_call([str(SOURCE / "packaging/copy-source"), work])
        Path(work, "PKG-INFO").write_text(METADATA, encoding="utf-8")
        with tarfile.open(Path(sdist_directory, f"{STEM}.tar.gz"), "w:gz") as archive:
            archive.add(work, STEM)
    return f"{STEM}.tar.gz"


if __name__ == "__main__":
    write_wheel(Path(sys.argv[1]), sys.argv[2], sys.argv[3])
