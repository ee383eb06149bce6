"""The packages, installed as their users would, and an installation that is moved or deleted."""

import email
import json
import re
import shlex
import shutil
import zipfile
from pathlib import Path

import matrix
import packages
import pytest
from debuggers import batch
from gpu_dumps import Cubin, Warp, write
from targets import PROGRAMS, SOURCE, environment, frames_of, marked_frames, run

GLIBC = matrix.ROOT / "gcc-x86_64/x86_64-conda-linux-gnu/sysroot"
PYTHON = "python-3.12"
CRASH = PROGRAMS / "crash_plain.py"
DOUBLE_FREE = PROGRAMS / "corruption/double_free.py"
CRASH_FRAMES = marked_frames("crash_plain.py")


def assert_has_the_crash(backtrace):
    found = re.findall(r"crash_plain\.(\S+) \(\) at \S*crash_plain.py:(\d+)", backtrace)
    assert [(function, int(line)) for function, line in found] == CRASH_FRAMES, backtrace


def assert_works(prefix, core_of, tmp_path, gpu_dump):
    """The program, the launcher, and the script on its own."""
    env, core = environment(HOME=tmp_path), core_of(PYTHON, "crash_plain.py")
    assert "null-dereference" in run(prefix / "bin/pyframes", "why", core).stdout
    assert "gpu-exception" in run(prefix / "bin/pyframes", "why", gpu_dump).stdout
    guarded = [prefix / "bin/pyframes", "run", "--guard", "--", matrix.program(PYTHON), DOUBLE_FREE]
    said = run("prlimit", "--core=0", *guarded, check=False).stderr
    assert ("would split the name" if ";" in str(prefix.resolve()) else ": double-free") in said
    script = prefix / "share/pyframes/gdbinit/pyframes"
    for command in [prefix / "bin/pyframes-gdb"], ["gdb", "-x", script]:
        words = [*command, "-nx", "{}", matrix.program(PYTHON), core]
        assert_has_the_crash(batch(words, ["bt"], env=env)[0])


@pytest.fixture(scope="module")
def gpu_dump(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gpu")
    nvcc = matrix.program("cuda-tools", "nvcc")
    run(nvcc, "-cubin", "-arch=sm_90", "-o", folder / "cubin", PROGRAMS / "kernels.cu")
    cubin = Cubin(folder / "cubin")
    kernel = next(at for name, at in cubin.functions.items() if "sweep" in name)
    return write(folder / "dump", cubin, kernel, [Warp(kernel, faulting_lane=0, error_pc=kernel)])


@pytest.mark.parametrize("processor", ["x86_64", "aarch64"])
def test_a_portable_package_needs_glibc_2_17_and_nothing_else(processor, tmp_path):
    packages.unpack(processor, tmp_path / "tarball")
    zipfile.ZipFile(packages.wheel(processor)).extractall(tmp_path / "wheel")
    for package in "tarball", "wheel":
        files = [p for p in (tmp_path / package).rglob("*") if p.is_file() and not p.is_symlink()]
        binaries = [path for path in files if path.read_bytes().startswith(b"\x7fELF")]
        assert sorted(path.name for path in binaries) == [
            "pyframes",
            "pyframes-guard.so",
            "pyframes-reader.so",
        ]
        for binary in binaries:
            text = run("readelf", "-W", "-h", "-d", "-V", binary).stdout
            assert {"x86_64": "X86-64", "aarch64": "AArch64"}[processor] in text
            for library in re.findall(r"NEEDED.*\[(.*)\]", text):
                assert re.fullmatch(r"(lib(c|m|dl|pthread|rt)|ld-linux-[\w-]+)\.so\.\d", library)
            versions = re.findall(r"Name: (\S+) +Flags", text)
            assert versions and not re.search("RPATH|RUNPATH", text)
            for version in versions:
                assert version.startswith("GLIBC_2.") and int(version.split(".")[1]) <= 17
        # The guard's hook runs in the user's own Python.
        scripts = [p.name for p in files if p.suffix == ".py" and "gpu-checks" not in p.parts]
        assert scripts == ["pyframes_guard.py"]
        assert not [path for path in files if str(SOURCE).encode() in path.read_bytes()]
        licensed = {path.parent.name for path in files if path.name == "copyright"}
        assert licensed == set("capstone elfutils gmp jansson libiberty lz4 xz zlib zstd".split())
        assert "pyframes" in {path.parent.name for path in files if path.name == "COPYING"}
    (metadata,) = (tmp_path / "wheel").glob("*.dist-info/METADATA")
    assert email.message_from_string(metadata.read_text())["Name"] == "pyframes-gdb"


def test_the_gpu_checks_run_from_the_tarball_and_go_on_after_a_failure(tmp_path):
    assert packages.tarball("x86_64").stat().st_size < 50_000_000
    checks = packages.unpack("x86_64", tmp_path / "tarball") / "gpu-checks/check_gpu.py"
    command = [matrix.program("python-3.8"), "-S", checks, tmp_path / "results"]
    if not list(Path("/dev").glob("nvidia[0-9]*")):
        assert "there is no GPU" in run(*command).stdout
    env = environment(PATH=f"{matrix.ROOT}/cuda-tools/bin:/usr/bin:/bin", CUDA_VISIBLE_DEVICES="")
    result = run(*command, "--anyway", env=env, check=False)
    assert result.returncode == 1 and "FAILED (failures=2, skipped=12)" in result.stdout
    assert (tmp_path / "results/summary").read_text() in result.stdout
    assert len(list(tmp_path.glob("results/test_*/program-0/stderr"))) == 2


class BareRoot:
    """glibc 2.17, busybox and conda-forge's programs, for a user with no rights."""

    def __init__(self, folder):
        self.folder = folder
        for name in "bin", "lib64", "proc", "dev", "tmp", "given", str(matrix.ROOT)[1:]:
            (folder / name).mkdir(parents=True)
        (folder / "tmp").chmod(0o1777)
        for library in (GLIBC / "lib64").glob("*.so*"):
            if library.is_file():
                shutil.copy(library, folder / "lib64", follow_symlinks=False)
        shutil.copy("/bin/busybox", folder / "bin")
        run("chroot", folder, "/bin/busybox", "--install", "-s", "/bin")

    def give(self, path):
        shutil.copy(path, self.folder / "given")
        return f"/given/{path.name}"

    def shell(self, script, path=""):
        enter = 'for at in /proc /dev "$2"; do mount --rbind "$at" "$1$at"; done; '
        enter += 'exec chroot --userspec=65534:65534 "$1" /bin/sh -ec "$3"'
        script = f"export HOME=/tmp SHELL=/bin/sh PATH={path}:/bin; cd; ulimit -c 0; {script}"
        words = ["sh", "-ec", enter, "sh", self.folder, matrix.ROOT, script]
        return run("unshare", "--mount", *words).stdout


# With Yama, a process must consent to a look from its sibling.
CONSENT = "import ctypes, runpy, sys; ctypes.CDLL(None).prctl(0x59616D61, ctypes.c_long(-1)); "
CONSENT += "runpy.run_path(sys.argv[1])"


@pytest.mark.parametrize(("package", "debugger"), [("tarball", "gdb-18.1"), ("wheel", "gdb-10.2")])
def test_a_plain_user_in_a_bare_root_of_glibc_2_17(package, debugger, gpu_dump, tmp_path):
    given = getattr(packages, package)("x86_64")
    root = BareRoot(tmp_path / "root")
    python = matrix.program("gdb-10.2", "python")
    assert root.shell("/lib64/libc.so.6; id -u").split()[-1] == "65534"
    assert "version 2.17" in root.shell("/lib64/libc.so.6")
    if package == "tarball":
        root.shell(f"tar -x -z -f {root.give(given)}; mv pyframes-* it")
    else:
        root.shell(f"{python} -m venv it; it/bin/pip install --no-index {root.give(given)}")
        root.shell("rm it/bin/python*")
    path = f"/tmp/it/bin:{matrix.ROOT}/{debugger}/bin"
    crash, hang = root.give(CRASH), root.give(PROGRAMS / "hang_deadlock.py")

    script = f"mkfifo ready; {python} -c {shlex.quote(CONSENT)} {hang} >ready & read line <ready; "
    script += "pyframes dump --json $! || :; kill $!"
    (process,) = json.loads(root.shell(script, path))["processes"]
    found = {(name, line) for t in process["threads"] for name, _, line in frames_of(t)}
    assert set(marked_frames("hang_deadlock.py")) <= found and process["warnings"] == []

    report = root.shell(f"pyframes run -- {python} {crash} 2>&1 || echo status $?", path)
    assert all(w in report for w in ("null-dereference", "crash_plain.py:5", "status 139")), report
    guarded = f"pyframes run --guard -- {python} {root.give(DOUBLE_FREE)} 2>&1 || :"
    assert "first freed in main" in root.shell(guarded, path)
    session = f"-batch -ex 'set width 0' -ex run -ex bt --args {python} {crash}"
    assert_has_the_crash(root.shell(f"pyframes-gdb {session}", path))
    assert_has_the_crash(root.shell(f"pyframes setup; gdb {session}", path))
    assert "physics::sweep" in root.shell(f"pyframes dump {root.give(gpu_dump)}", path)
    advice = root.shell("pyframes gdb 2>&1 || :", "/tmp/it/bin")
    assert "conda install -c conda-forge gdb" in advice


@pytest.mark.thorough
def test_the_conda_package(core_of, gpu_dump, tmp_path):
    package, channel = packages.package("conda", "pyframes-gdb-*.conda"), tmp_path / "channel"
    rattler = matrix.program("build-tools", "rattler-build")
    run(rattler, "publish", package, "--to", channel.as_uri())
    prefix = tmp_path / "environment"
    create = ["micromamba", "create", "-y", "-r", matrix.ROOT / "mamba", "-p", prefix]
    channels = ["--override-channels", "-c", channel.as_uri(), "-c", "conda-forge"]
    run(*create, *channels, "pyframes-gdb", timeout=900)
    libraries = run("ldd", prefix / "bin/pyframes").stdout
    assert re.search(rf"libdw\S* => {prefix}", libraries) and not (prefix / "bin/python").exists()
    assert_works(prefix, core_of, tmp_path, gpu_dump)


def test_the_deb(core_of, gpu_dump, tmp_path):
    """dpkg installs it over a view of this system that only the test sees."""
    package, core = packages.package("deb", "pyframes_*.deb"), core_of(PYTHON, "crash_plain.py")
    script = f"""mount -t tmpfs layers {tmp_path}; cd {tmp_path}
        for at in usr var; do mkdir $at $at-work
            mount -t overlay -o lowerdir=/$at,upperdir=$at,workdir=$at-work layer /$at; done
        dpkg -i {package}; /usr/bin/pyframes why {gpu_dump}
        /usr/bin/pyframes-gdb -nx -batch -ex 'set width 0' -ex bt {matrix.program(PYTHON)} {core}
        dpkg --purge pyframes; test ! -e /usr/lib/pyframes -a ! -e /usr/share/pyframes"""
    output = run("unshare", "--mount", "sh", "-ec", script).stdout
    assert_has_the_crash(output)
    assert "gpu-exception" in output


@pytest.mark.thorough
def test_pip_builds_it_from_a_git_url(core_of, gpu_dump, tmp_path):
    source, prefix = tmp_path / "source", tmp_path / "venv"
    run(SOURCE / "packaging/copy-source", source)
    author = "-c user.name=test -c user.email=test@example.invalid"
    run("sh", "-ec", f"git init -q; git add -A; git {author} commit -q -m source", cwd=source)
    run(matrix.program(PYTHON), "-m", "venv", prefix)
    install = [prefix / "bin/pip", "install", "--no-index", f"git+{source.as_uri()}"]
    run(*install, env=packages.building(CFLAGS="-O0"), timeout=900)
    shutil.rmtree(source)
    assert_works(prefix, core_of, tmp_path, gpu_dump)
    run(prefix / "bin/pip", "uninstall", "-y", "pyframes-gdb")
    assert not [path for path in prefix.rglob("*") if "pyframes" in str(path) and path.is_file()]


@pytest.mark.parametrize("name", ["moved", "with spaces", 'it\'s $HOME; "é" %s'])
def test_an_installation_works_wherever_it_is_put(name, core_of, gpu_dump, tmp_path):
    prefix = packages.unpack("x86_64", tmp_path / "first").rename(tmp_path / name)
    assert_works(prefix, core_of, tmp_path, gpu_dump)
    (tmp_path / "link").symlink_to(prefix)
    assert_works(tmp_path / "link", core_of, tmp_path, gpu_dump)
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/pyframes").symlink_to(prefix / "bin/pyframes")
    env = environment(HOME=tmp_path)
    run(tmp_path / "bin/pyframes", "setup", env=env)
    arguments = ["{}", matrix.program(PYTHON), core_of(PYTHON, "crash_plain.py")]
    for debugger in "gdb-minimal", "cuda-gdb-13.2":
        assert_has_the_crash(batch([matrix.program(debugger), *arguments], ["bt"], env=env)[0])


def test_a_read_only_installation(tmp_path):
    prefix = packages.unpack("x86_64", tmp_path / "prefix")
    script = f"""mount --bind {prefix} {prefix}; mount -o remount,bind,ro {prefix}; ulimit -c 0
        gdb -nx -batch -x {prefix}/share/pyframes/gdbinit/pyframes -ex 'set width 0' -ex run \\
            -ex bt --args {matrix.program(PYTHON)} {CRASH}"""
    assert_has_the_crash(run("unshare", "--mount", "sh", "-ec", script).stdout)


@pytest.mark.parametrize("debugger", ["gdb-10.2", "gdb-minimal", "gdb-18.1", "cuda-gdb-13.2"])
def test_the_debugger_starts_cleanly_once_the_installation_is_deleted(debugger, tmp_path):
    prefix, env = packages.unpack("x86_64", tmp_path / "venv"), environment(HOME=tmp_path)
    run(prefix / "bin/pyframes", "setup", env=env)
    for name in ".gdbinit", ".cuda-gdbinit":
        with open(tmp_path / name, "a") as file:
            file.write("echo mine\\n\n")
    assert "view full" in batch([matrix.program(debugger), "{}"], ["pyframes status"], env=env)[0]
    shutil.rmtree(prefix)
    result = run(matrix.program(debugger), "-batch", env=env)
    assert (result.stdout, result.stderr) == ("mine\n", "")
