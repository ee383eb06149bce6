#include "unwinder/cpython/generator.h"

#include <string.h>

#include "unwinder/cpython/dict.h"
#include "unwinder/cpython/object.h"
#include "unwinder/support/text.h"

enum { MAX_CHAIN = 10000, OPCODE_YIELD_FROM = 72, RESUME_AFTER_YIELD_FROM = 2 };

static enum generator_state state_of(struct cpython *py, uint64_t object, uint64_t frame)
{
    const struct offsets *at = &py->at;
    if (!frame)
        return GENERATOR_FINISHED;
    if (!cpython_since(py, 3, 10)) {
        if (!cpython_field(py, frame, at->frame_stack_end))
            return GENERATOR_RUNNING;
        bool has_started = (int32_t)cpython_small_field(py, frame, at->frame_instruction, 4) >= 0;
        return has_started ? GENERATOR_SUSPENDED : GENERATOR_NEW;
    }
    // The numbers of the states differ between versions, but their order does not.
    uint8_t number = cpython_since(py, 3, 11)
                         ? cpython_small_field(py, object, at->generator_state, 1)
                         : cpython_small_field(py, frame, at->frame_state, 1);
    uint8_t step = number - at->state_created, running = at->state_executing - at->state_created;
    return !step             ? GENERATOR_NEW
           : step < running  ? GENERATOR_SUSPENDED
           : step == running ? GENERATOR_RUNNING
                             : GENERATOR_FINISHED;
}

enum generator_state generator_state_of_frame(struct cpython *py, uint64_t frame)
{
    return state_of(py, frame - py->at.generator_frame, frame);
}

/** Whether a suspended one is in an `await` or a `yield from`, and not at a plain `yield`. */
static bool is_delegating(struct cpython *py, uint64_t object, const struct python_frame *frame)
{
    const struct offsets *at = &py->at;
    if (cpython_since(py, 3, 13))
        return (uint8_t)(cpython_small_field(py, object, at->generator_state, 1) -
                         at->state_created) > 1;
    // The next instruction is a RESUME, whose argument says what it follows.
    if (cpython_since(py, 3, 11))
        return cpython_small_field(py, cpython_field(py, frame->address, at->frame_instruction), 3,
                                   1) >= RESUME_AFTER_YIELD_FROM;
    // A code object's instructions come just before its constants.
    struct characters code;
    return cpython_since(py, 3, 0) &&
           object_characters(py, cpython_field(py, frame->code->address, at->code_constants - 8),
                             &code) &&
           (uint64_t)frame->offset + 2 < code.length &&
           cpython_small_field(py, code.data + frame->offset, 2, 1) == OPCODE_YIELD_FROM;
}

static uint64_t awaited_by(struct cpython *py, uint64_t frame)
{
    const struct offsets *at = &py->at;
    uint64_t end = cpython_field(py, frame, at->frame_stack_end);
    if (at->frame_stack_depth != LAYOUT_ABSENT)
        end = 8UL * cpython_small_field(py, frame, at->frame_stack_depth, 4) +
              (cpython_since(py, 3, 11) ? frame + at->frame_variables
                                        : cpython_field(py, frame, at->frame_value_stack));
    // From 3.15 an index, for iterating over a sequence, lies on top of it.
    return target_pointer(py->target, end - (cpython_since(py, 3, 15) ? 16 : 8)) &
           ~(uint64_t)FRAMES_TAG_BITS;
}

bool generator_read(struct cpython *py, uint64_t object, struct generator *ret)
{
    const struct object_type *type = object_type_of(py, object);
    if (!type || (type->flags & TYPE_FLAG_HEAP) ||
        !text_matches_any(type->name, "coroutine generator async_generator"))
        return false;
    uint64_t frame = cpython_since(py, 3, 11) ? object + py->at.generator_frame
                                              : cpython_field(py, object, py->at.generator_frame);
    *ret = (struct generator){.state = state_of(py, object, frame)};
    if (ret->state == GENERATOR_FINISHED)
        return true;
    if (!frames_read_one(py, frame, &ret->frame))
        return false;
    if (ret->state == GENERATOR_SUSPENDED && is_delegating(py, object, &ret->frame))
        ret->awaited = awaited_by(py, frame);
    return true;
}

/** What an awaitable that has no frame passes its calls on to; 0 if that is not known. */
static uint64_t wrapped_by(struct cpython *py, uint64_t object)
{
    const struct object_type *type = object_type_of(py, object);
    if (!type || text_starts_with(type->name, "_asyncio."))
        return 0;
    // Cython has its own copies of these types, in a module that is named for its version.
    const char *dot = text_starts_with(type->name, "_cython_") ? strchr(type->name, '.') : NULL;
    if ((dot || !(type->flags & TYPE_FLAG_HEAP)) &&
        text_matches_any(dot ? dot + 1 : type->name, "async_generator_asend async_generator_athrow "
                                                     "coroutine_wrapper anext_awaitable"))
        return object_word(py, object, 0);
    // Cython's coroutines have such a member. aiohttp's requests keep their coroutine in `_coro`.
    int member = dict_member_offset(py, type->address, "cr_await gi_yieldfrom ag_await");
    return member != LAYOUT_ABSENT ? cpython_field(py, object, member)
                                   : dict_attribute(py, object, "_coro");
}

/** Cython's coroutines have no frame, but they do have a code object that says where they are
 * defined. */
static void add_compiled_frame(struct cpython *py, struct arena *arena, uint64_t object,
                               struct python_stack *ret)
{
    uint64_t type = cpython_field(py, object, py->at.object_type);
    int member = dict_member_offset(py, type, "cr_code gi_code ag_code");
    const struct code *code = code_at(py, cpython_field(py, object, member));
    if (!code)
        return;
    struct code *stub = arena_copy(arena, code, sizeof(*code));
    stub->is_stub = true;
    *vector_push(arena, &ret->frames) =
        (struct python_frame){.code = stub, .offset = -1, .line = code->first_line};
}

enum generator_state generator_read_chain(struct cpython *py, struct arena *arena,
                                          uint64_t coroutine, struct python_stack *ret)
{
    enum generator_state state = GENERATOR_SUSPENDED;
    bool has_state = false;
    size_t first = ret->frames.count;
    for (size_t steps = 0; coroutine; steps++) {
        if (steps == MAX_CHAIN || !target_count_frame(py->target, steps)) {
            ret->damaged = true;
            frames_drop_repeats(ret, first);
            break;
        }
        struct generator generator;
        if (!generator_read(py, coroutine, &generator)) {
            const struct object_type *type = object_type_of(py, coroutine);
            ret->damaged |= !type || strcmp(type->name, "unnamed type") == 0;
            add_compiled_frame(py, arena, coroutine, ret);
            coroutine = wrapped_by(py, coroutine);
            continue;
        }
        state = has_state ? state : generator.state;
        has_state = true;
        if (generator.frame.code)
            *vector_push(arena, &ret->frames) = generator.frame;
        coroutine = generator.awaited;
    }
    for (size_t low = first, high = ret->frames.count; low + 1 < high; low++, high--) {
        struct python_frame outer = ret->frames.items[low];
        ret->frames.items[low] = ret->frames.items[high - 1];
        ret->frames.items[high - 1] = outer;
    }
    return state;
}
