"""What the tests of Python breakpoints and steps share."""

import re

import matrix
from debuggers import debug
from targets import PROGRAMS, line_with

FOLDER = PROGRAMS / "stepping"


def line(program, mark):
    return line_with(f"stepping/{program}", f"stop: {mark}")


def at(program, mark):
    return f"{program}:{line(program, mark)}"


def place_of(text):
    """The function, and the file and line, of the last frame that the debugger has printed."""
    after_thread = re.sub(r'^Thread \d+ ".*" hit ', "", text, flags=re.M)
    frames = re.findall(r"([^\s,]+) \(.*\) at (?:.*/)?(\S+:\d+)$", after_thread, re.M)
    assert frames, text
    return frames[-1]


def with_headings(outputs):
    """A step within a frame prints only its line. Give it the heading that a reader has in mind."""
    heading = None
    for number, text in enumerate(outputs):
        found = re.findall(r"[^\s,]+ \(.*\) at \S+\.pyx?:(?=\d+\n\d+\t)", text)
        bare = re.search(r"^(\d+)\t.*\n", text, re.M)
        if heading and bare and not re.search(r"\) at \S+:\d+$", text, re.M):
            outputs[number] = f"{text[: bare.start()]}{heading}{bare[1]}\n{text[bare.start() :]}"
        is_native = re.search(r"\) at \S+\.(?!pyx?:)\w+:\d+\n\d+\t.*\n$", text)
        heading = None if is_native else found[-1] if found else heading
    return outputs


def session(program, commands, *arguments, python="python-3.13", debugger="gdb", **options):
    words = ["--args", matrix.program(python), FOLDER / program, *arguments]
    return with_headings(debug(debugger, words, commands, **options))


def printed(outputs):
    return re.findall(r"^= (.*)", str(outputs), re.M)
