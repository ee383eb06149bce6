"""`pyframes setup`, the launchers, the module's linking, and installation."""

import re
import shutil
import subprocess
import textwrap
from pathlib import Path

import matrix
import packages
import pytest
from debuggers import batch
from targets import BUILD, PROGRAMS, PYFRAMES, SCRIPT, SOURCE, environment, run

MODULE = BUILD / "jit-reader" / "pyframes-reader.so"


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "own", [None, b"", b"set height 0\n", b"set height 0", b"# caf\xe9\r\n\r\n"]
)
def test_setup_can_be_repeated_and_removed_without_a_trace(own, tmp_path):
    if own is not None:
        (tmp_path / ".gdbinit").write_bytes(own)
    before, env = files_in(tmp_path), environment(HOME=tmp_path)
    run(PYFRAMES, "setup", env=env)
    once = files_in(tmp_path)
    run(PYFRAMES, "setup", env=env)
    assert files_in(tmp_path) == once and once[tmp_path / ".gdbinit"].startswith(own or b"")
    assert all(
        f"\nsource {SCRIPT}\n".encode() in once[tmp_path / name]
        for name in (".gdbinit", ".cuda-gdbinit")
    )
    for _ in range(2):
        run(PYFRAMES, "setup", "--remove", env=env)
        assert files_in(tmp_path) == before


# Each release must go on knowing these.
RELEASED_BLOCKS = [
    f"# >>> pyframes >>>{note}\nsource /old/pyframes\n# <<< pyframes <<<\n"
    for note in ("", " (new file)", " (after a line with no end)")
]
RELEASED_BLOCKS += [path.read_text() for path in sorted(matrix.TESTSUITE.glob("released/*.gdb"))]


@pytest.mark.parametrize("block", RELEASED_BLOCKS)
def test_setup_updates_a_block_in_place_and_keeps_what_is_around_it(block, tmp_path):
    real, env = tmp_path / "dotfiles", environment(HOME=tmp_path)
    real.write_text(f"echo before\n{block}echo after\n")
    real.chmod(0o640)
    (tmp_path / ".gdbinit").symlink_to(real)
    run(PYFRAMES, "setup", env=env)
    block = rf"# >>>.*\n([^#].*\n)*source {SCRIPT}\n([^#].*\n)*# <<<.*\n"
    assert re.fullmatch(rf"echo before\n{block}echo after\n", real.read_text())
    run(PYFRAMES, "setup", "--remove", env=env)
    assert real.read_text() == "echo before\necho after\n" and real.stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize(
    "edit",
    [
        lambda block: textwrap.indent(block, "    "),
        lambda block: textwrap.indent(block, "\t").replace("\n", " \r\n"),
        lambda block: block + block,
    ],
)
def test_setup_knows_a_block_that_an_editor_has_changed(edit, tmp_path):
    path, env = tmp_path / ".gdbinit", environment(HOME=tmp_path)
    for options, sources in ([], [SCRIPT]), (["--remove"], []):
        path.write_bytes(f"echo before\n{edit(RELEASED_BLOCKS[0])}echo after\n".encode())
        run(PYFRAMES, "setup", *options, env=env)
        assert re.findall(r"source (\S+)", path.read_text()) == sources
    assert path.read_text() == "echo before\necho after\n"
    path.write_text("echo # >>> pyframes >>>\n")
    assert run(PYFRAMES, "setup", "--remove", env=env).stdout.count(str(path)) == 0


def test_setup_leaves_a_broken_block_alone(tmp_path):
    text = "# >>> pyframes >>>\nsource /old/pyframes\necho mine\n"
    (tmp_path / ".gdbinit").write_text(text)
    result = run(PYFRAMES, "setup", "--remove", env=environment(HOME=tmp_path), check=False)
    assert result.returncode == 1 and (tmp_path / ".gdbinit").read_text() == text


@pytest.mark.parametrize("debugger", ["gdb", "cuda-gdb-12.9"])
def test_setup_uses_the_file_that_the_debugger_reads(debugger, tmp_path):
    folder = tmp_path / ".config" / "gdb"
    folder.mkdir(parents=True)
    for name in "gdbinit", "cuda-gdbinit":
        (folder / name).write_text("echo [mine]\n")
    env = environment(HOME=tmp_path)
    run(PYFRAMES, "setup", env=env)
    outputs = batch([matrix.program(debugger), "{}"], ["pyframes status"], env=env)
    assert "[mine]" in outputs.start and "view full" in outputs[0]


@pytest.mark.parametrize("name", ["too-old-8.2", "too-old-9.2"])
def test_an_old_debugger_gets_one_line_and_reads_the_rest_of_its_init_file(name, tmp_path):
    old, path = matrix.program(name, "gdb"), tmp_path / ".gdbinit"
    env = environment(HOME=tmp_path, PATH=f"{Path(old).parent}:/bin")
    run(PYFRAMES, "setup", env=env)
    for block in path.read_text(), RELEASED_BLOCKS[0].replace("/old/pyframes", SCRIPT):
        path.write_text(f"{block}echo the rest\\n\n")
        result = run(old, "-batch", env=env, stderr=subprocess.STDOUT)
        assert re.fullmatch(r"pyframes: not loaded: .*gdb 10.*\nthe rest\n", result.stdout)
    launched = run(PYFRAMES, "gdb", "-batch", env=env, check=False)
    assert launched.returncode == 1 and "too old" in launched.stderr
    assert f"{old} is too old" in run(PYFRAMES, "doctor", env=env, check=False).stdout


def test_the_launchers_pass_arguments_and_status_on():
    arguments = [
        "-nx",
        "{}",
        "--args",
        matrix.program("python-3.12"),
        PROGRAMS / "crash_plain.py",
        "-p",
        "1",
    ]
    assert (
        "crash_plain.inner" in batch([BUILD / "cli" / "pyframes-gdb", *arguments], ["run", "bt"])[1]
    )
    assert run(PYFRAMES, "gdb", "-nx", "-batch", "-ex", "quit 7", check=False).returncode == 7
    path = f"{matrix.ROOT}/cuda-gdb-12.1/bin:/usr/bin:/bin"
    assert "CUDA" in run(PYFRAMES, "cuda-gdb", "--version", env=environment(PATH=path)).stdout
    missing = run(PYFRAMES, "cuda-gdb", env=environment(PYFRAMES_GDB="/absent"), check=False)
    assert missing.returncode == 1 and "PYFRAMES_GDB" in missing.stderr


def test_the_module_exports_the_interface_alone_and_needs_only_libc():
    exported = run("nm", "-D", "--defined-only", "--format=just-symbols", MODULE).stdout.split()
    assert sorted(exported) == ["gdb_init_reader", "plugin_is_GPL_compatible"]
    assert re.findall(r"NEEDED.*\[(.*)\]", run("readelf", "-d", MODULE).stdout) == ["libc.so.6"]


def test_nothing_is_called_that_glibc_2_17_lacks():
    # These were there under an older version or name, which a build on such a system binds to.
    renamed = r"__libc_start_main|dl(open|sym|error)|[fl]?stat(at)?|glob|pow|hypot|__isoc23_\w+"
    renamed += r"|pthread_(create|join)"
    for binary in MODULE, PYFRAMES:
        imports = re.findall(r"U (\w+)@GLIBC_2\.(\d+)", run("nm", "-D", binary).stdout)
        assert imports and not [
            n for n, minor in imports if int(minor) > 17 and not re.fullmatch(renamed, n)
        ]


def test_it_runs_installed_from_the_tarball_with_the_source_deleted(tmp_path, core_of):
    run("make", "-C", BUILD, "distdir", f"distdir={tmp_path}/source")
    source, prefix = tmp_path / "source", tmp_path / "prefix"
    options = {"cwd": source, "env": packages.building(), "timeout": 600}
    run(
        "./configure",
        f"--prefix={prefix}",
        "--disable-dependency-tracking",
        "CFLAGS=-O0",
        **options,
    )
    run("make", "-j2", "install", **options)
    shutil.rmtree(source)
    for path in (
        "lib/pyframes",
        "share/man/man1/pyframes.1",
        "share/bash-completion/completions/pyframes",
    ):
        assert (prefix / path).exists()
    assert not [path for path, data in files_in(prefix).items() if str(SOURCE).encode() in data]

    env = environment(HOME=tmp_path)
    run(prefix / "bin/pyframes", "setup", env=env)
    arguments = [
        "{}",
        matrix.program("python-debian"),
        core_of("python-debian", "crash_njit_debug.py"),
    ]
    script = prefix / "share/pyframes/gdbinit/pyframes"
    for command in [prefix / "bin/pyframes-gdb", "-nx"], ["gdb", "-nx", "-x", script], ["gdb"]:
        assert "crash_njit_debug.main" in batch([*command, *arguments], ["bt"], env=env)[0]
    for block in RELEASED_BLOCKS[0], RELEASED_BLOCKS[-1]:
        (tmp_path / ".gdbinit").write_text(block.replace("/old", str(script.parent)))
        assert "crash_njit_debug.main" in batch(["gdb", *arguments], ["bt"], env=env)[0]

    # A script that has moved learns its folder with no file that another user could plant.
    moved = prefix.rename(tmp_path / "moved~ \u00e9") / script.relative_to(prefix)
    trace = ["strace", "-f", "-e", "trace=file", "-o", tmp_path / "trace"]
    outputs = batch([*trace, "gdb", "-nx", "-x", moved, "{}"], ["pyframes status"], env=env)
    assert "view full" in outputs[0]
    assert not re.search(r'"/(tmp|dev/shm)/\.pyframes', (tmp_path / "trace").read_text())
