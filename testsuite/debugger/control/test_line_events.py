"""Breakpoints and steps stop where sys.settrace reports a line, in random programs."""

import os
import random
import re

import matrix
import pytest
import random_programs
from debuggers import debug

SEEDS = [int(seed) for seed in os.environ.get("PYFRAMES_SEEDS", "1").split()]
WATCHED = [(f"python-3.{minor}", "off") for minor in range(10, 16)] + [("python-debian", "off")]
MONITORED = [(name, "on") for name in ("python-3.12", "python-3.14t", "python-3.15")]
everywhere = pytest.mark.parametrize(("name", "monitor"), WATCHED + MONITORED)


@pytest.fixture(params=SEEDS)
def case(request, name, tmp_path):
    def case(rounds):
        seed = request.param * 100 + (WATCHED + MONITORED).index((name, monitor_of(request)))
        text, start = random_programs.program(seed, rounds)
        path = tmp_path / "sample.py"
        path.write_text(text)
        events, output = random_programs.traced(matrix.program(name), path)
        return random.Random(seed), ["--args", matrix.program(name), path], start, events, output

    return case


def monitor_of(request):
    return request.getfixturevalue("monitor")


def printed(outputs):
    return re.findall(r"^= .*", str(outputs), re.M)


@everywhere
def test_breakpoints_fire_once_for_each_line_event(case, monitor):
    """Each round of the program has other breakpoints, and finds its code warmer."""
    chance, arguments, start, events, output = case(rounds=3 if monitor == "on" else 16)
    starts = [i for i, event in enumerate(events) if event.line == start]
    rounds = [events[a + 1 : b] for a, b in zip(starts, [*starts[1:], len(events)], strict=True)]
    commands = ["set breakpoint pending on", f"pyframes set monitor {monitor}", "break getppid"]
    commands.append("run")
    chosen = []
    for number, its_events in enumerate(rounds):
        lines = sorted({event.line for event in its_events})
        chosen.append(chance.sample(lines, min(len(lines), 20 if monitor == "on" else 2)))
        commands += [f'dprintf sample.py:{n},"at {number} {n}\\n"' for n in chosen[-1]]
        commands += ["continue", "delete 2-9999"]
    outputs = debug("gdb", arguments, commands)
    hits = [tuple(map(int, hit)) for hit in re.findall(r"^at (\d+) (\d+)$", str(outputs), re.M)]
    settings = iter(text for text in outputs if text.startswith("Dprintf"))
    compared = 0
    for number, lines in enumerate(chosen):
        armed = [line for line in lines if "is not armed" not in next(settings)]
        assert monitor == "off" or armed == lines
        expected = [event.line for event in rounds[number] if event.line in armed]
        assert [n for at, n in hits if at == number and n in armed] == expected, (number, armed)
        compared += len(armed)
    assert compared >= len(rounds)
    assert printed(outputs) == output


@everywhere
def test_steps_end_at_the_line_events(case, monitor):
    chance, arguments, start, events, output = case(rounds=12)
    # By the tenth round the interpreter has specialised the code.
    skipped = chance.choice([0, 9])
    index = [i for i, event in enumerate(events) if event.line == start][skipped]
    commands = [f"pyframes set monitor {monitor}", f"break sample.py:{start}"]
    commands += [f"ignore 1 {skipped}", "run", "delete 1"]
    first, expected = len(commands), []
    while len(expected) < int(os.environ.get("PYFRAMES_STEPS", 50)):
        at_top = len(events[index].stack) == 1
        step = "step" if at_top else chance.choices(["step", "next", "finish"], [12, 12, 1])[0]
        index = random_programs.after(events, index, step)
        if index is None:
            break
        commands.append(chance.choice(["py-", ""]) + step)
        expected.append((commands[-1], events[index].function, events[index].line))
    outputs = debug("gdb", arguments, [*commands, "continue"])
    stops = [re.findall(r"([\w<>]+) \(.*\) at .*sample.py:(\d+)$", text, re.M) for text in outputs]
    found = [
        (command, stop[-1][0], int(stop[-1][1])) if stop else text
        for command, stop, text in list(zip(commands, stops, outputs, strict=False))[first:]
    ]
    assert found == expected
    assert printed(outputs) == output
