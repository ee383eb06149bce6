"""The debugger sessions that the manual shows are what the demo prints."""

import re
import subprocess

import pytest
from targets import SCRIPT, SOURCE, run


def without_details(text):
    """Addresses, folders, and the numbers of frames and of CPython's lines vary by machine."""
    text = text.replace(f"{SOURCE}/docs/demo/", "")
    return re.sub(
        r"0x[0-9a-f]+|^#\d+ +|(?<=ceval.c:)\d+|(?<=in thread )\d+", "N ", text, flags=re.M
    )


def by_command(text):
    _, *parts = re.split(r"^\(gdb\) (.*)\n", without_details(text), flags=re.M)
    return list(zip(parts[::2], parts[1::2], strict=True))


@pytest.fixture(scope="module")
def shown():
    return run(SOURCE / "docs/demo/show", SCRIPT, stderr=subprocess.STDOUT).stdout


@pytest.fixture
def printed(shown):
    return by_command(shown)


@pytest.mark.parametrize("page", ["README.md", "docs/crashes.md"])
def test_the_guards_report_is_what_is_shown(page, shown):
    block = (SOURCE / page).read_text().split("```")[1]
    command, report = without_details(block).strip().split("\n...\n")
    assert command in shown and report in without_details(shown)


@pytest.mark.parametrize(
    "page, count", [("README.md", 2), ("docs/stepping.md", 1), ("docs/variables.md", 1)]
)
def test_each_command_prints_what_is_shown(page, count, printed):
    blocks = (SOURCE / page).read_text().split("```")[1::2]
    sessions = [block for block in blocks if re.search(r"\(gdb\) (bt|run)\n", block)]
    assert len(sessions) == count
    for session in sessions:
        real = iter(printed)
        for command, shown in by_command(session):
            # A session leaves out lines, and has dots for a part of one.
            lines = [line for line in shown.splitlines() if line != "..."]
            pattern = "(?s:.*)".join(f"^{re.escape(line)}$" for line in lines)
            pattern = pattern.replace(r"\.\.\.", ".*")
            outputs = (output for typed, output in real if typed == command)
            assert any(re.search(pattern, output, re.M) for output in outputs), (command, shown)
