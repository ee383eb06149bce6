"""From stop to stop, little is loaded again, and nothing that is kept goes stale."""

import itertools
import json
import re
from contextlib import contextmanager

import matrix
import pytest
from adapters import Variables
from debuggers import Machine, debug
from targets import PROGRAMS, run

PYTHON = "python-3.12"
COUNTERS = """
set $loads = 0
set $shells = 0
define hook-add-symbol-file
set $loads++
end
define hook-pipe
set $shells++
end
"""


@contextmanager
def counting(debugger, folder, program=None, options=()):
    (folder / "counters.gdb").write_text(COUNTERS)
    program = [matrix.program(PYTHON), *(program or [PROGRAMS / "counts.py", folder / "truth"])]
    with Machine.start(
        debugger, [*options, "-x", folder / "counters.gdb", "--args", *program]
    ) as ide:
        ide.send("-break-insert -f getloadavg")
        ide.send("-exec-run")
        yield ide


def value_of(ide, expression):
    return re.search(r'value="(.*)"', ide.send(f'-data-evaluate-expression "{expression}"'))[1]


def levels_of(ide):
    return [level for level, name in enumerate(ide.functions()) if name == "counts.step"]


def assert_shows_the_truth(ide, folder):
    shown = [
        dict(
            re.findall(r'name="(\w+)",value="(.*?)"', ide.send(f"-stack-list-arguments 1 {n} {n}"))
        )
        for n in levels_of(ide)
    ]
    assert shown == json.loads((folder / "truth").read_text())


@pytest.mark.parametrize("debugger", matrix.DEBUGGERS)
def test_changing_numbers_need_no_new_file_and_no_shell(debugger, tmp_path):
    with counting(debugger, tmp_path) as ide:
        costs = []
        for _ in range(48):
            assert_shows_the_truth(ide, tmp_path)
            costs.append((value_of(ide, "$loads"), value_of(ide, "$shells")))
            ide.send("-exec-continue")
    # Each phase has a new text, and in it the floats and the bool have eight forms.
    assert len(set(costs)) <= 4 + 2 * 8 and costs[23] != costs[24]


MOVES = """
import os
def step(items, label):
    os.getloadavg()
    os.getloadavg()
for n in range(40):
    step([n, n + 0.1], "same" if n < 20 else str(n))
"""


def test_a_list_of_numbers_stays_true_and_a_stop_seldom_costs_a_file(tmp_path):
    (tmp_path / "moves.py").write_text(MOVES)
    with counting("gdb-minimal", tmp_path, [tmp_path / "moves.py"]) as ide:
        loads = []
        for stop in range(50):
            frame = Variables(ide, "moves.step")
            assert frame.line == 4 + stop % 2
            assert frame.create("items[1]")["value"] == str(stop // 2 + 0.1)
            loads.append(int(value_of(ide, "$loads")))
            ide.send("-exec-continue")
    assert max(later - earlier for earlier, later in itertools.pairwise(loads)) == 1
    assert loads[-1] <= 2


SPELLS = """
import os
def spell(word, letters):
    os.getloadavg()
def count(label):
    spell("ab" * (n % 40) + str(n), {"last": f"z{n}"})
for n in range(200):
    count(f"round {n}")
"""


def spelling(debugger, folder, *options):
    (folder / "spells.py").write_text(SPELLS)
    return counting(debugger, folder, [folder / "spells.py"], options)


def assert_spells(ide, n):
    frame = Variables(ide, "spells.spell")
    assert frame.line == 4 and frame.create("word")["value"] == f"'{'ab' * (n % 40)}{n}'"
    assert frame.create("letters['last'] + '!'")["value"] == f"'z{n}!'"
    assert Variables(ide, "spells.count").create("label")["value"] == f"'round {n}'"


@pytest.mark.parametrize("debugger", matrix.DEBUGGERS)
def test_one_file_serves_many_stops_whose_texts_are_new(debugger, tmp_path):
    with spelling(debugger, tmp_path) as ide:
        for n in range(70):
            assert_spells(ide, n)
            ide.send("-exec-continue")
        # For frames and for expressions: a first file, and then one for each 64 stops.
        assert value_of(ide, "$loads") == "6"


@pytest.mark.parametrize("debugger", matrix.some(["gdb-10.2", "gdb", "gdb-18.1"], 2))
@pytest.mark.parametrize("command", ["maint expand-symtabs <python>", "complete print _python_"])
def test_new_blank_units_replace_those_that_the_debugger_has_read(debugger, command, tmp_path):
    with spelling(debugger, tmp_path) as ide:
        for n in range(16):
            if n == 4:
                assert ide.send(f'-interpreter-exec console "{command}"') == "^done"
                assert value_of(ide, "$loads") == "4"
            assert_spells(ide, n)
            ide.send("-exec-continue")
        assert 4 < int(value_of(ide, "$loads")) <= 9


@pytest.mark.parametrize("debugger", matrix.some(["gdb-10.2", "gdb", "gdb-18.1"], 2))
def test_a_debugger_that_reads_all_symbols_at_once_gets_a_file_for_each_stop(debugger, tmp_path):
    options = "-readnow", "-iex", f"set debug-file-directory {tmp_path}"
    with spelling(debugger, tmp_path, *options) as ide:
        for n in range(8):
            assert_spells(ide, n)
            ide.send("-exec-continue")
        assert 16 <= int(value_of(ide, "$loads")) <= 20


def test_the_next_stop_is_true_after_the_user_has_unloaded_our_files(tmp_path):
    with spelling("gdb", tmp_path) as ide:
        for n in range(8):
            assert_spells(ide, n)
            for slot in [807, 808] * (n == 4):
                unload = f'-interpreter-exec console "remove-symbol-file /proc/self/fd/{slot}"'
                assert ide.send(unload) == "^done"
            ide.send("-exec-continue")


@pytest.mark.parametrize("debugger", matrix.here("gdb"))
def test_stops_on_the_command_line_are_true_after_blank_units_were_read(debugger, tmp_path):
    (tmp_path / "spells.py").write_text(SPELLS)
    (tmp_path / "script").write_text("break spells.py:4\ncommands\necho [hit]\nend\n")
    commands = [
        f"source {tmp_path}/script",
        "run",
        *["continue"] * 3,
        "maint expand-symtabs <python>",
    ]
    commands += ["continue", "print letters['last']", "continue"]
    program = ["--args", matrix.program(PYTHON), tmp_path / "spells.py"]
    *_, hit, value, later = debug(debugger, program, commands)
    assert "spells.spell (word='abababab4'," in hit and "[hit]" in hit and "'z4'" in value
    assert "spells.spell (word='ababababab5'," in later and "[hit]" in later


def test_a_value_in_the_history_keeps_its_number_and_a_watched_one_follows(tmp_path):
    def truth():
        return json.loads((tmp_path / "truth").read_text())[0]["count"]

    with counting("gdb", tmp_path) as ide:
        for _ in range(12):
            ide.send("-exec-continue")
        ide.send(f"-stack-select-frame {levels_of(ide)[0]}")
        ide.send("print count")
        ide.send("-var-create watched @ count")
        first = truth()
        for _ in range(4):
            ide.send("-exec-continue")
            ide.send(f"-stack-select-frame {levels_of(ide)[0]}")
            assert f'value="{truth()}"' in ide.send("-var-update 1 watched")
            assert value_of(ide, "$1") == first != truth()


@pytest.mark.parametrize("debugger", ["gdb", "gdb-18.1"])
def test_what_the_user_changes_between_stops_is_noticed(debugger, tmp_path):
    (tmp_path / "own.gdb").write_text("if 1\nend\ndefine hook-finish\nset $own = 7\nend\n")
    python = matrix.program(PYTHON)
    changes = [
        ["set confirm off", "symbol-file", f"symbol-file {python}", "sharedlibrary"],
        ["-exec-next"],
        ["-exec-run"],
        [f"source {tmp_path}/own.gdb"],
    ]
    with counting(debugger, tmp_path) as ide:
        for commands in changes:
            for _ in range(8):
                ide.send("-exec-continue")
            for command in commands:
                assert "^error" not in ide.send(command)
            ide.send("-exec-continue")
            assert_shows_the_truth(ide, tmp_path)
        ide.send(f"-stack-select-frame {levels_of(ide)[0] - 2}")
        assert 'func="_PyEval_EvalFrameDefault"' in ide.send("-exec-finish")
        assert value_of(ide, "$own") == "7"


def test_a_library_that_is_built_anew_and_loaded_in_its_old_place(tmp_path):
    """Both builds have one layout, but their frames differ in size."""
    source = "void getloadavg(); void work(void) { char room[%d]; getloadavg(room, 1); }"
    for size in 256, 512:
        options = ["-xc", "-", "-O1", "-shared", "-fPIC", "-o", tmp_path / f"{size}.so"]
        run("cc", *options, input=source % size)
    code = f"""
import _ctypes, ctypes, os
def use(size):
    os.rename(f"{tmp_path}/{{size}}.so", "{tmp_path}/work.so")
    library = ctypes.CDLL("{tmp_path}/work.so")
    library.work()
    _ctypes.dlclose(library._handle)
use(256)
use(512)
"""
    (tmp_path / "uses.py").write_text(code)
    look = ["bt", "info address work"]
    commands = ["set breakpoint pending on", "break getloadavg", "run", *look, "continue", *look]
    outputs = debug("gdb", ["--args", matrix.program(PYTHON), tmp_path / "uses.py"], commands)
    assert "uses.use (size=256)" in outputs[3] and "uses.use (size=512)" in outputs[6]
    assert outputs[4] == outputs[7] and "warning" not in outputs[6]


@pytest.mark.parametrize("debugger", ["gdb", "gdb-18.1"])
def test_the_users_hook_runs_at_each_stop_of_a_breakpoint_that_continues(debugger, tmp_path):
    script = tmp_path / "script"
    script.write_text(
        "define hook-stop\necho [hook]\nend\n"
        "break builtin_chr\ncommands\necho [commands]\ncont\nend\n"
    )
    program = ["--args", matrix.program("python-3.12"), "-S", "-c", "for n in 1, 2, 3: chr(n)"]

    def order(load):
        text = str(debug(debugger, program, [f"source {script}", "run"], load=load))
        return re.findall(r"\[(hook|commands)]", text)

    assert order("-ix") == order(None) and order(None).count("commands") >= 3
