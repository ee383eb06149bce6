#include "debugger/jit/builtin_calls.h"

#include <string.h>
#include <sys/param.h>

#include "unwinder/cpython/object.h"
#include "unwinder/frames/describe.h"

enum { MAX_CALLERS = 6, MAX_VALUES = 4096, METHOD_FUNCTION_OFFSET = 8 };

/** An object fits if its C function is the frame's. Many share one, so it must be the only one. */
struct search {
    struct cpython *py;
    uint64_t function; // 0 for a slot's wrapper
    uint64_t found;
    bool is_ambiguous;
};

static void consider(struct search *search, uint64_t word)
{
    struct cpython *py = search->py;
    const struct object_type *type =
        target_mapping(py->target, word) ? object_type_of(py, word) : NULL;
    if (!type || word == search->found)
        return;
    if (search->function ? type->kind == OBJECT_BUILTIN &&
                               cpython_field(py, cpython_field(py, word, py->at.builtin_definition),
                                             METHOD_FUNCTION_OFFSET) == search->function
                         : strcmp(type->name, "method-wrapper") == 0) {
        search->is_ambiguous |= search->found != 0;
        search->found = word;
    }
}

static void search_native(struct search *search, const struct native_frame *frame)
{
    uint64_t word;
    for (size_t at = 0; stack_next_word(search->py->target, frame, &at, &word);)
        consider(search, word);
}

/** A frame's stack of values follows its variables, and holds what it calls. */
static void search_python(struct search *search, const struct python_frame *frame)
{
    struct cpython *py = search->py;
    uint64_t code = frame->code->address, names, count;
    if (cpython_since(py, 3, 11)) {
        object_items(py, cpython_field(py, code, py->at.code_varnames), &names, &count);
        count += cpython_small_field(py, code, py->at.code_stack_size, 4);
    } else {
        count = cpython_field(py, frame->address, py->at.object_size);
    }
    for (uint64_t i = 0; i < MIN(count, MAX_VALUES); i++)
        consider(search,
                 target_pointer(py->target, frame->address + py->at.frame_variables + 8 * i) &
                     ~(uint64_t)FRAMES_TAG_BITS);
}

uint64_t builtin_calls_find(struct capture *capture, const struct thread *thread,
                            const struct frame *frame)
{
    struct cpython *py = &capture->python;
    const struct frame *end = vector_end(&thread->stack.frames);
    if (frame->kind != FRAME_NATIVE || frame->inlined || frame->role == ROLE_START ||
        frame + 1 == end)
        return 0;
    bool is_wrapper = frame->native->module == py->module && frame->function &&
                      strcmp(frame->function, "wrapper_call") == 0;
    struct search search = {py,
                            is_wrapper     ? 0
                            : frame->entry ? frame->entry
                                           : describe_entry(capture, frame->native),
                            0, false};
    if (is_wrapper)
        search_native(&search, frame->native);
    for (const struct frame *caller = frame + 1; (is_wrapper || search.function) && !search.found &&
                                                 caller < end && caller <= frame + MAX_CALLERS;
         caller++) {
        if (caller->python) {
            if (caller > frame + 1)
                search_python(&search, caller->python);
            break;
        }
        if (caller->native->module != py->module)
            break;
        // The eval loop's own frame keeps what it has called earlier.
        if (caller + 1 == end || !caller[1].python)
            search_native(&search, caller->native);
    }
    return search.is_ambiguous ? 0 : search.found;
}
