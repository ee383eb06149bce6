"""Breakpoints and steps stop where sys.settrace reports a line, in random programs."""

import itertools
import os
import random
import re

import matrix
import pytest
import random_programs
from debuggers import debug
from stops import with_headings

SEEDS = [int(seed) for seed in os.environ.get("PYFRAMES_SEEDS", "1").split()]
WATCHED = [(f"python-3.{minor}", "off") for minor in range(10, 16)] + [("python-debian", "off")]
MONITORED = [(name, "on") for name in ("python-3.12", "python-3.14t", "python-3.15")]
everywhere = pytest.mark.parametrize(("name", "monitor"), WATCHED + MONITORED)


@pytest.fixture(params=SEEDS)
def case(request, name, tmp_path):
    def case(rounds, **options):
        seed = request.param * 100 + (WATCHED + MONITORED).index((name, monitor_of(request)))
        text, start = random_programs.program(seed, rounds, **options)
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
    chance, arguments, start, events, output = case(
        rounds=3 if monitor == "on" else 16 if matrix.THOROUGH else 11
    )
    events = [event for event in events if event.kind == "line"]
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


def choose_command(chance, event):
    if event.function == "<module>":
        return "step"
    # Where a generator's caller goes on depends on whether it is being traced: see the last test.
    weights = {
        "step": 10,
        "next": 10,
        "until": 2,
        "continue": 1,
        "finish": 3 * (not event.is_generator),
    }
    return chance.choices(list(weights), list(weights.values()))[0]


def stop_in(text):
    stops = re.findall(r"([\w<>]+) \(.*\) at .*sample.py:(\d+)$", text, re.M)
    values = re.findall(
        r"^Value returned is (-?\d+|True|False)$|^pyframes: (.*) is raised", text, re.M
    )
    return (stops[-1][0], int(stops[-1][1]), "".join(*values or [""]) or None) if stops else text


@everywhere
def test_steps_and_catches_end_where_the_events_say(case, monitor):
    chance, arguments, start, events, output = case(rounds=12)
    # By the tenth round the interpreter has specialised the code.
    skipped = chance.choice([0, 9])
    index = [i for i, e in enumerate(events) if (e.kind, e.line) == ("line", start)][skipped]
    commands = [f"pyframes set monitor {monitor}", "py-catch LookupError", "disable 1"]
    commands += [f"break sample.py:{start}", f"ignore 2 {skipped}", "run", "delete 2"]
    expected = {}
    for _ in range(int(os.environ.get("PYFRAMES_STEPS", 100 if matrix.THOROUGH else 25))):
        step = choose_command(chance, events[index])
        end, value = random_programs.after(events, index, step)
        if end is None:
            continue
        index = end
        prefix = chance.choice(["py-", ""]) if step in ("step", "next", "finish") else ""
        commands += ["enable once 1", step] if step == "continue" else [prefix + step]
        expected[len(commands) - 1] = events[index].function, events[index].line, value
    outputs = with_headings(debug("gdb", arguments, [*commands, "continue"]))
    for at, stop in expected.items():
        assert stop_in(outputs[at]) == stop, (commands[at], outputs[at - 1], outputs[at])
    assert printed(outputs) == output


@pytest.mark.parametrize(("name", "monitor"), WATCHED + MONITORED[:1])
def test_a_step_from_a_breakpoint_and_a_breakpoint_on_the_next_line(case, monitor):
    """A line with no work of its own reads the next instruction before it records itself."""
    chance, arguments, start, events, output = case(rounds=16 if matrix.THOROUGH else 4)
    events = [event for event in events if event.kind == "line"]
    source = arguments[-1].read_text().splitlines()
    starts = [i for i, e in enumerate(events) if (e.kind, e.line) == ("line", start)]
    commands, expected = [f"pyframes set monitor {monitor}", f"tbreak sample.py:{start}", "run"], {}

    def is_near_idle_line(index):
        lines = [source[event.line - 1] for event in events[index - 1 : index + 2]]
        return any(re.match(" *(try:|pass|while True:)$", line) for line in lines)

    def is_plain(index):
        return not re.search(r"with |\bfor |^\s*\)", source[events[index].line - 1])

    for first, last in itertools.pairwise(starts):
        firsts = {events[i].line: i for i in range(last, first, -1) if events[i].kind == "line"}
        choices = [i for i in firsts.values() if i < last and is_plain(i)]
        index = chance.choice([i for i in choices if is_near_idle_line(i)] or choices)
        commands += [f"tbreak sample.py:{events[index].line}", "continue"]
        for _ in range(3):
            expected[len(commands) - 1] = events[index].function, events[index].line
            if (index := index + 1) == last:
                break
            breaks = is_plain(index) and chance.random() < 0.4
            commands += (
                [f"tbreak sample.py:{events[index].line}", "continue"] if breaks else ["step"]
            )
        commands += [f"tbreak sample.py:{start}", "continue"]
    outputs = with_headings(debug("gdb", arguments, [*commands, "continue"]))
    for at, stop in expected.items():
        if "is not armed" in outputs[at - 1]:  # a line of a `finally` can need too many registers
            return
        said = "".join(f"> {commands[i]}\n{outputs[i]}" for i in range(at - 3, at + 1))
        assert stop_in(outputs[at])[:2] == stop, f"not {stop}:\n{said}"
    assert printed(outputs) == output


@pytest.mark.parametrize(("name", "monitor"), WATCHED[:6] + MONITORED[1:2])
def test_finish_waits_for_the_end_of_a_generator_or_a_coroutine(case, monitor):
    chance, arguments, start, events, output = case(rounds=6, kinds=["generator", "async"])
    source = arguments[-1].read_text().splitlines()
    starts = [i for i, e in enumerate(events) if (e.kind, e.line) == ("line", start)]
    commands, expected = [f"pyframes set monitor {monitor}", f"tbreak sample.py:{start}", "run"], {}
    for first, last in itertools.pairwise(starts):
        # A breakpoint stops at the first event of a line.
        firsts = {events[i].line: i for i in range(last, first, -1) if events[i].kind == "line"}
        index = chance.choice(
            [
                i
                for n, i in firsts.items()
                if events[i].is_generator and re.match(" *(yield|await|return)", source[n - 1])
            ]
        )
        end, value = random_programs.after(events, index, "finish")
        commands += [f"tbreak sample.py:{events[index].line}", "continue", "finish"]
        # Untraced, a loop skips its own line once its generator has ended.
        following = random_programs.after(events, end, "next")[0]
        ends = [events[end], events[following]]
        expected[len(commands) - 1] = [(e.function, e.line, value) for e in ends]
        commands += [f"tbreak sample.py:{start}", "continue"]
    outputs = with_headings(debug("gdb", arguments, [*commands, "continue"]))
    for at, stops in expected.items():
        assert stop_in(outputs[at]) in stops, (stops, outputs[at - 1], outputs[at])
    assert printed(outputs) == output
