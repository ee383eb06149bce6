"""The monitor, which runs in the target under `pyframes set monitor on`.

It asks the debugger by passing a message to ascii(), on which the debugger has a breakpoint. The
debugger writes statements over the message, and the monitor runs them. With no debugger there, the
message's own statement ends the monitor.
"""

import sys

# It imports nothing that the program might not have.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, FrameType
    from typing import Any
else:
    CodeType, FrameType, Any = type((lambda: 0).__code__), type(sys._getframe()), object

NAME = "<pyframes>"
monitoring: Any = vars(sys)["monitoring"]
events = monitoring.events
DISABLE = monitoring.DISABLE
get_ident = __import__("_thread").get_ident
# Other debuggers, coverage tools and profilers have numbers of their own.
tool = next((n for n in (4, 3, 0, 5, 2, 1) if monitoring.get_tool(n) is None), None)


class Plan:
    """What the debugger wants. It may be replaced while another thread is using it."""

    def __init__(self, files: set[str], functions: set[str]) -> None:
        self.files, self.functions = files, functions
        self.lines: dict[int, tuple[CodeType, set[int]]] = {}
        self.starting: set[int] = set()
        # Of a step. It holds no frame, as that would keep the frame's variables alive.
        self.serial = self.thread = 0
        self.enters = False
        self.frames: dict[int, int] = {}
        self.codes: set[int] = set()


plan = Plan(set(), set())


def ask(question: str, code: CodeType | None = None) -> None:
    message = f"#pyframes {question}\nleave()\n".encode().ljust(16384)
    ascii(id(message))
    exec(compile(message.rstrip(), NAME, "exec"), globals(), {"code": code})


def want(code: CodeType, lines: set[int]) -> None:
    plan.lines[id(code)] = code, lines


def wanted_lines(code: CodeType) -> set[int]:
    if id(code) not in plan.lines and (
        code.co_filename.rpartition("/")[2] in plan.files or code.co_name in plan.functions
    ):
        ask(f"code {id(code)}", code)
    return plan.lines.get(id(code), (code, set()))[1]


def is_stepped(code: CodeType) -> bool:
    return id(code) in plan.codes or (plan.enters and code.co_filename != NAME)


def ends_step(frame: FrameType) -> bool:
    if plan.enters:
        return get_ident() == plan.thread
    return get_ident() == plan.thread and plan.frames.get(id(frame)) == id(frame.f_code)


def reach(frame: FrameType, line: int) -> object:
    code = frame.f_code
    is_wanted = line in wanted_lines(code)
    if not is_wanted and not is_stepped(code):
        return DISABLE
    step = plan.serial if ends_step(frame) else 0
    starts = id(frame) in plan.starting
    plan.starting.discard(id(frame))
    if is_wanted or step:
        ask(f"line {step} {starts:d}")
    return None


def on_line(code: CodeType, line: int) -> object:
    return reach(sys._getframe(1), line)


def on_jump(code: CodeType, source: int, destination: int) -> object:
    """sys.settrace also reports a line when a loop goes round within it."""
    if destination > source or not (is_stepped(code) or wanted_lines(code)):
        return DISABLE
    lines = {n for a, b, n in code.co_lines() if a <= source < b or a <= destination < b}
    line = lines.pop()
    return DISABLE if lines or line is None else reach(sys._getframe(1), line)


def on_start(code: CodeType, offset: int) -> object:
    if code.co_name in plan.functions:
        plan.starting.add(id(sys._getframe(1)))
    # From 3.13, a call reports the line of its own `def` or `lambda` only while this event is on.
    elif not is_stepped(code) and code.co_firstlineno not in wanted_lines(code):
        return DISABLE
    # A new frame may be where one of the step's was.
    plan.frames.pop(id(sys._getframe(1)), None)
    return None


def on_return(code: CodeType, offset: int, value: object) -> object:
    if not is_stepped(code):
        return DISABLE
    frame = sys._getframe(1)
    if frame.f_back is None and ends_step(frame):
        ask(f"end {plan.serial}")
    return None


CALLBACKS = {
    events.LINE: on_line,
    events.JUMP: on_jump,
    events.PY_START: on_start,
    events.PY_RETURN: on_return,
}


def follow(files: set[str], functions: set[str], step: tuple[int, int, int] | None) -> None:
    """A step is its serial, its thread, and how many outer frames it may end in; 0 for any."""
    global plan
    new = Plan(files, functions)
    if step:
        new.serial, new.thread, depth = step
        new.enters = not depth
        frames: list[FrameType] = []
        frame = sys._current_frames().get(new.thread)
        while frame:
            frames.append(frame)
            frame = frame.f_back
        new.frames = {id(f): id(f.f_code) for f in frames[::-1][:depth]}
        new.codes = set(new.frames.values())
        frames.clear()
    plan = new
    wanted = events.LINE | events.JUMP | events.PY_START
    monitoring.set_events(tool, wanted | (events.PY_RETURN if step else 0))
    monitoring.restart_events()


def leave() -> None:
    global tool
    own, tool = tool, None
    if own is not None:
        monitoring.set_events(own, 0)
        for event in CALLBACKS:
            monitoring.register_callback(own, event, None)
        monitoring.free_tool_id(own)


if tool is None:
    ask("busy")
else:
    monitoring.use_tool_id(tool, "pyframes")
    for kind, callback in CALLBACKS.items():
        monitoring.register_callback(tool, kind, callback)
    ask("plan")
