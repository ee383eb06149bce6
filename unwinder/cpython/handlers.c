#include "unwinder/cpython/handlers.h"

#include "unwinder/cpython/bytecode.h"
#include "unwinder/cpython/object.h"

/** The opcodes of 3.6 to 3.9, which have no table. */
enum {
    POP_TOP = 1,
    DUP_TOP = 4,
    POP_EXCEPT = 89,
    FIRST_JUMP = 110,
    LAST_JUMP = 115,
    SETUP_EXCEPT = 121, // until 3.8
    SETUP_FINALLY = 122,
    RAISE_VARARGS = 130,
    SETUP_WITH = 143,
    EXTENDED_ARG = 144,
};

enum { MAX_CODE_SIZE = 1 << 20 };

struct path {
    int64_t at;
    int inner; // handlers of later exceptions that it has yet to leave
};

/** A clause of `except` starts by looking at the exception, or by dropping it. */
static bool old_code_passes_on(struct cpython *py, const struct python_frame *frame,
                               uint64_t raised_at)
{
    struct characters code = {0};
    object_characters(py, cpython_field(py, frame->code->address, py->at.code_constants - 8),
                      &code);
    uint64_t now = frame->offset, handler = 0, argument = 0;
    if (code.length > MAX_CODE_SIZE || now >= code.length || raised_at > now)
        return false;
    AUTO_FREE uint8_t *bytes = memory_zeroed(code.length + 1);
    target_read_some(py->target, code.data, bytes, code.length);
    for (uint64_t at = 0; at < raised_at; at += 2) {
        uint8_t opcode = bytes[at];
        uint64_t target = at + 2 + (argument |= bytes[at + 1]);
        bool is_setup = opcode == SETUP_FINALLY || opcode == SETUP_WITH ||
                        (opcode == SETUP_EXCEPT && !cpython_since(py, 3, 8));
        if (is_setup && target > raised_at && target > handler && target <= now)
            handler = target;
        argument = opcode == EXTENDED_ARG ? argument << 8 : 0;
    }
    if (handler && bytes[handler] != DUP_TOP && bytes[handler] != POP_TOP)
        return true;
    while (now < code.length && bytes[now] != RAISE_VARARGS && bytes[now] != POP_EXCEPT &&
           (bytes[now] < FIRST_JUMP || bytes[now] > LAST_JUMP))
        now += 2;
    return now < code.length && bytes[now] == RAISE_VARARGS;
}

bool handlers_pass_on(struct cpython *py, const struct python_frame *frame, int64_t raised_at,
                      int inner)
{
    if (!cpython_since(py, 3, 10))
        return old_code_passes_on(py, frame, raised_at);
    AUTO_ARENA struct arena arena = {0};
    const struct bytecode *code = bytecode_read(py, frame->code, &arena);
    if (!code || frame->offset < 0)
        return false;
    // Follow every path that raises nothing new, as far as the handler's end.
    bool *is_seen = arena_alloc(&arena, code->count), may_raise = false, may_end = false;
    VECTOR(struct path) paths = {0};
    *vector_push(&arena, &paths) = (struct path){frame->offset / 2, inner};
    while (paths.count) {
        for (struct path path = paths.items[--paths.count];
             path.at < code->count && !is_seen[path.at]; path.at++) {
            const struct code_unit *unit = &code->units[path.at];
            is_seen[path.at] = true;
            if (unit->kind == OPCODE_RERAISE && !path.inner)
                return true;
            may_raise |= unit->kind == OPCODE_RAISE && !path.inner;
            if (unit->target >= 0 && unit->kind != OPCODE_SET_HANDLER)
                *vector_push(&arena, &paths) = (struct path){unit->target, path.inner};
            bool ends = unit->kind == OPCODE_END_HANDLER && !path.inner--;
            may_end |= ends;
            if (ends || !bytecode_goes_on(unit))
                break;
        }
    }
    return may_raise && !may_end;
}
