"""Python objects in C frames."""

import re

import matrix
import pytest
from debuggers import Machine, debug
from targets import PROGRAMS, run

TO_FIRST_STOP = ["set breakpoint pending on", "break getloadavg", "run"]
LOOK = ["frame function take", "info args", "info locals"]


@pytest.fixture
def taking(compiled):
    def taking(name, *flags):
        python = matrix.program(name)
        asking = "import sysconfig; print(sysconfig.get_paths()['include'])"
        include = run(python, "-c", asking).stdout.strip()
        library = compiled("takes_objects.c", "-shared", "-fPIC", f"-I{include}", *flags)
        return ["--args", python, PROGRAMS / "takes_objects.py", library]

    return taking


def captions_in(*outputs):
    return dict(re.findall(r"^(\w+) = 0x[0-9a-f]+ ?(.*)$", "".join(outputs), re.M))


CASES = [(debugger, "python-3.12") for debugger in matrix.DEBUGGERS]
CASES += [("gdb-minimal", f"python-{version}") for version in ("2.7", "3.8", "dbg", "3.14t")]


@pytest.mark.parametrize("debugger, name", CASES)
def test_a_pointer_shows_its_object_and_never_a_stale_one(debugger, name, taking):
    commands = [*TO_FIRST_STOP, "bt 3", *LOOK, "print list"]
    commands += ["continue", *LOOK, "continue", *LOOK, "continue", *LOOK, "print first_seen"]
    commands += ["continue", "frame function drop", "info locals"] * 2
    outputs = debug(debugger, taking(name), commands)
    backtrace, printed, seen = outputs[3], outputs[7], outputs[20]
    assert re.search(r"take \(object=0x\w+ <\{'key': 1\}>, list=0x\w+ <\[1\.5\]>, ", backtrace)
    assert re.fullmatch(r"\$1 = \(PyListObject \*\) 0x\w+ <\[1\.5\]>\n", printed)
    stops = [captions_in(*outputs[at : at + 2]) for at in (5, 10, 14, 18)]
    for count, (stop, text) in enumerate(
        zip(stops, ["{'key': 1}", "42", "None", "Point x=1"], strict=True)
    ):
        number = 1.5 + count
        assert stop == dict(
            object=f"<{text}>", list=f"<[{number}]>", item=f"<{number}>", data='"not an object"'
        )
    assert seen.endswith(" <{'key': 1}>\n")
    alive, freed = captions_in(outputs[23]), captions_in(outputs[26])
    assert re.fullmatch(r"<\(u?'soon gone', u?'soon gone'\)>", alive["pair"])
    assert freed == {"text": "<?>", "pair": "<?>"}


def test_the_line_of_a_stop_and_a_write_by_hand_leave_no_old_caption(taking):
    commands = ["set breakpoint pending on", "break take", "run", "info args", "continue"]
    commands += ["print list", "set var ((PyFloatObject *) list->ob_item[0])->ob_fval = 9"]
    commands += ["print list", "set var object->ob_type = 0", "print object", "print *list"]
    *_, first, stop, before, _, after, _, damaged, whole = debug(
        "gdb", taking("python-3.12"), commands
    )
    assert "<[1.5]>" in first and "1.5" not in stop
    assert "<[2.5]>" in before and "<[9.0]>" in after
    assert "<unreadable at" in damaged and "<PyList_Type>" in whole


def test_an_ide_sees_captions_change(taking):
    with Machine.start("gdb-minimal", taking("python-3.12")) as machine:
        machine.send("-break-insert -f take")
        stops = [machine.send("-exec-run"), machine.send("-exec-continue")]
    assert "<[1.5]>" in stops[0] and "<[2.5]>" in stops[1] and "<42>" in stops[1]


def test_py_print_takes_c_expressions_and_addresses(taking):
    expressions = ["object", "object['key']", "list->ob_item[0]", "(PyObject *) list", "data"]
    expressions += ["items", "absent", "absent + 1", "0x10"]
    commands = [*TO_FIRST_STOP, "frame function take", *(f"py-print {e}" for e in expressions)]
    commands += ['eval "py-print %#lx[0]", list', "frame"]
    whole, key, item, cast, text, own, absent, wrong, nowhere, address, frame = debug(
        "gdb-minimal", taking("python-3.12"), commands
    )[4:]
    # Python's own `object` and `list` are built-ins, which a C variable hides.
    assert whole == "object 'object' = {'key': 1}\n" and key.endswith(" = 1\n")
    assert item.endswith(" = 1.5\n") and cast.endswith(" = [1.5]\n") and address.endswith("= 1.5\n")
    assert "no Python object at" in text and "no Python object at 0x10" in nowhere
    assert own == "global 'items' = [1.5]\n" and absent == "'absent' not found\n"
    assert 'No symbol "absent"' in wrong and " in take (" in frame


def test_py_print_needs_no_debug_information(taking):
    commands = ["set breakpoint pending on", "break *take", "break take", "run"]
    register = "$x1" if matrix.ON_ARM else "$rsi"
    outputs = debug("gdb", taking("python-3.12", "-g0"), [*commands, f"py-print {register}"])
    assert outputs[-1] == f"object '{register}' = [1.5]\n"


def test_the_printers_of_cpythons_extension_keep_working(taking):
    arguments, commands = taking("python-dbg"), [*TO_FIRST_STOP, *LOOK]
    theirs, both = (debug("gdb", arguments, commands, load=load)[-2] for load in (None, "-ix"))
    assert both.startswith("object = {'key': 1}\n") and both.split("\n")[0] in theirs
