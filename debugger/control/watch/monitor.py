"""The monitor, which runs in the target under `pyframes set monitor on`.

It asks the debugger by passing a message's address to ascii(), on which the debugger has a
breakpoint. The debugger writes orders over the message. With no debugger there, the message's own
order ends the monitor.
"""

import sys

# It imports nothing that the program might not have.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import CodeType, FrameType
    from typing import Any
else:
    CodeType, FrameType, Any = type((lambda: 0).__code__), type(sys._getframe()), object

# The program may replace these, and the interpreter's end clears them.
__builtins__ = dict(vars(sys.modules["builtins"]))  # type: ignore[assignment]
get_frame, current_frames = sys._getframe, sys._current_frames

NAME = "<pyframes>"
GENERATOR_FLAGS = 0x20 | 0x80 | 0x200
monitoring: Any = vars(sys)["monitoring"]
events = monitoring.events
DISABLE = monitoring.DISABLE
get_ident = sys.modules["_thread"].get_ident
# Other debuggers, coverage tools and profilers have numbers of their own.
tool = next((n for n in (4, 3, 0, 5, 2, 1) if monitoring.get_tool(n) is None), None)


class Plan:
    """What the debugger wants. It may be replaced while another thread is using it."""

    def __init__(self, names: set[str]) -> None:
        self.names = names  # of functions, and of files with a "/" before them
        self.lines: dict[int, tuple[CodeType, set[int]]] = {}
        self.starting: set[int] = set()
        # Of a step. It holds no frame, as that would keep the frame's variables alive.
        self.serial = self.thread = 0
        self.enters = self.finishes = False
        self.frames: dict[int, int] = {}  # in which it may end, each with its code
        self.codes: set[int] = set()  # of those
        self.first = self.least_line = 0  # it passes the earlier lines of that frame
        self.passed: dict[int, CodeType] = {}  # the code that is not the user's
        self.returned_to: list[CodeType] = []  # the code of which each instruction is told

    def add_frames(self, frame: FrameType | None) -> None:
        """A generator's caller counts only once it has ended, and may then be another."""
        while frame:
            self.frames[id(frame)] = id(frame.f_code)
            self.codes.add(id(frame.f_code))
            frame = None if frame.f_code.co_flags & GENERATOR_FLAGS else frame.f_back

    def return_to(self, frame: FrameType | None) -> None:
        if frame and tool is not None:
            self.returned_to.append(frame.f_code)
            monitoring.set_local_events(tool, frame.f_code, events.INSTRUCTION)

    def end(self, own: int) -> None:
        codes, self.returned_to = self.returned_to, []
        for code in codes:
            monitoring.set_local_events(own, code, 0)


plan = Plan(set())


def ask(question: str, code: CodeType | None = None) -> None:
    message = f"#pyframes {question}\nleave\n".encode().ljust(16384)
    # This is id(message), but no audit hook sees it.
    address = object.__hash__(message) << 4
    ascii(address)
    # After a stop the breakpoint is met again, but cuda-gdb 12.1 steps over it.
    if message.startswith(b"#pyframes again"):
        ascii(address)
    for line in message.rstrip().decode().splitlines():
        order, *words = line.split(" ")
        if order == "leave":
            leave()
        elif order == "follow":
            names = {bytes.fromhex(name).decode("utf-8", "surrogateescape") for name in words[6:]}
            follow(names, *map(int, words[:6]))
        elif order == "want" and code:
            plan.lines[id(code)] = code, set(map(int, words))
        elif order == "pass" and code:
            plan.passed[id(code)] = code


def wanted_lines(code: CodeType) -> set[int]:
    if id(code) not in plan.lines and (
        "/" + code.co_filename.rpartition("/")[2] in plan.names or code.co_name in plan.names
    ):
        ask(f"code {id(code)}", code)
    return plan.lines.get(id(code), (code, set()))[1]


def is_stepped(code: CodeType) -> bool:
    is_near = id(code) in plan.codes or (plan.enters and code.co_filename != NAME)
    return is_near and id(code) not in plan.passed


def ends_step(frame: FrameType) -> bool:
    if plan.enters:
        return get_ident() == plan.thread
    return get_ident() == plan.thread and plan.frames.get(id(frame)) == id(frame.f_code)


def reach(frame: FrameType, line: int) -> object:
    code = frame.f_code
    is_wanted = line in wanted_lines(code)
    if not is_wanted and not is_stepped(code):
        return DISABLE
    is_early = id(frame) == plan.first and line < plan.least_line
    # Without this a loop that is being run out would crawl. A caller may have the same code.
    if is_early and not is_wanted and list(plan.frames.values()).count(id(code)) == 1:
        return DISABLE
    step = plan.serial if ends_step(frame) and not is_early else 0
    starts = id(frame) in plan.starting
    plan.starting.discard(id(frame))
    if is_wanted or step:
        ask(f"line {step} {starts:d}", code)
    return None


def on_line(frame: FrameType, code: CodeType, line: int) -> object:
    return reach(frame, line)


def on_jump(frame: FrameType, code: CodeType, source: int, destination: int) -> object:
    """sys.settrace also reports a line when a loop goes round within it."""
    if destination > source or not (is_stepped(code) or wanted_lines(code)):
        return DISABLE
    lines = {n for a, b, n in code.co_lines() if a <= source < b or a <= destination < b}
    line = lines.pop()
    return DISABLE if lines or line is None else reach(frame, line)


def on_start(frame: FrameType, code: CodeType, offset: int) -> object:
    if code.co_name in plan.names:
        plan.starting.add(id(frame))
    # From 3.13, a call reports the line of its own `def` or `lambda` only while this event is on.
    elif not is_stepped(code) and code.co_firstlineno not in wanted_lines(code):
        return DISABLE
    # A new frame may be where one of the step's was.
    plan.frames.pop(id(frame), None)
    return None


def leave_frame(frame: FrameType, code: CodeType) -> None:
    if plan.enters or not ends_step(frame):
        return
    plan.frames.pop(id(frame), None)
    plan.first = 0 if plan.first == id(frame) else plan.first
    if code.co_flags & GENERATOR_FLAGS:
        plan.add_frames(frame.f_back)
        monitoring.restart_events()
    if plan.finishes:
        plan.return_to(frame.f_back)


def on_return(frame: FrameType, code: CodeType, offset: int, value: object) -> object:
    if not is_stepped(code) and id(code) not in plan.codes:
        return DISABLE
    if ends_step(frame):
        ask(f"return {plan.serial} {id(value)}", code)
    leave_frame(frame, code)
    return None


def on_unwind(frame: FrameType, code: CodeType, offset: int, error: object) -> None:
    leave_frame(frame, code)


def on_instruction(frame: FrameType, code: CodeType, offset: int) -> object:
    if not is_stepped(code):
        return DISABLE
    if ends_step(frame):
        before = code.co_code[:offset:2]
        last = before.rstrip(b"\0") or b"\0"  # without its cache
        ask(f"within {plan.serial} {(len(before) - len(last) + 1) * 256 + last[-1]}", code)
    return None


def on_raise(frame: FrameType, code: CodeType, offset: int, error: object) -> None:
    """The debugger may just have stopped here, and have begun a step that ends in the handler."""
    ask("news")


def is_own(error: Exception) -> bool:
    """What a signal handler raises, or another thread, is the program's, wherever it comes."""
    try:
        id(get_frame().f_code)
    except Exception:
        return True  # An audit hook, unlike a signal, raises again.
    last = error.__traceback__
    while last and last.tb_next:
        last = last.tb_next
    kinds = RecursionError, MemoryError, TypeError, ValueError, LookupError, AttributeError
    return isinstance(error, kinds) and last is not None and last.tb_frame.f_globals is globals()


def guarded(callback: "Callable[..., object]") -> "Callable[..., object]":
    def call(*arguments: object) -> object:
        try:
            return callback(get_frame(1), *arguments)
        except Exception as error:
            try:
                if is_own(error):
                    if tool is not None:
                        ask("failed")
                    return None
            except Exception:
                return None
            raise

    return call


CALLBACKS = {
    events.LINE: guarded(on_line),
    events.JUMP: guarded(on_jump),
    events.PY_START: guarded(on_start),
    events.PY_RETURN: guarded(on_return),
    events.PY_UNWIND: guarded(on_unwind),
    events.INSTRUCTION: guarded(on_instruction),
    events.RAISE: guarded(on_raise),
}


def follow(
    names: set[str], catches: int, serial: int, thread: int, depth: int, finishes: int, least: int
) -> None:
    """A step has a serial, a thread, and how many outer frames it may end in; 0 for any."""
    global plan
    new = Plan(names)
    new.serial, new.thread, new.enters = serial, thread, bool(serial and not depth)
    new.finishes, new.least_line = bool(finishes), least
    frames: list[FrameType] = []
    frame = current_frames().get(thread) if serial else None
    while frame:
        frames.append(frame)
        frame = frame.f_back
    old, plan = plan, new
    wanted = events.LINE | events.JUMP | events.PY_START | (events.RAISE if catches else 0)
    # Another thread may have been told to leave since this one was told to follow.
    if (own := tool) is not None:
        old.end(own)
        for frame in frames[::-1][:depth][-1:]:
            new.first = id(frame)
            new.add_frames(frame)
            new.return_to(frame if finishes and not least else None)
        monitoring.set_events(own, wanted | (events.PY_RETURN | events.PY_UNWIND if serial else 0))
        monitoring.restart_events()
    frames.clear()


def leave() -> None:
    global tool
    own, tool = tool, None
    if own is not None:
        plan.end(own)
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
