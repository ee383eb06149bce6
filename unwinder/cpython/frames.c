#include "unwinder/cpython/frames.h"

#include <string.h>

#include "unwinder/cpython/dict.h"
#include "unwinder/cpython/object.h"

enum { MAX_CODE_SIZE = 1 << 30, MAX_FRAME_SIZE = 64 * 1024 };

/** Finds a cycle in a list, by looking out for a node from ever further back. */
struct cycle_check {
    uint64_t mark;
    size_t steps;
};

static bool is_endless(struct cycle_check *check, uint64_t node)
{
    if (node == check->mark || check->steps == FRAMES_MAX)
        return true;
    check->steps++;
    if ((check->steps & (check->steps - 1)) == 0)
        check->mark = node;
    return false;
}

const struct code *frames_code_of(struct cpython *py, uint64_t frame)
{
    return code_at(py, cpython_field(py, frame, py->at.frame_code) & ~(uint64_t)FRAMES_TAG_BITS);
}

/** The byte offset of the frame's instruction; negative before the first. */
static int64_t instruction_offset(struct cpython *py, uint64_t frame, const struct code *code)
{
    const struct offsets *at = &py->at;
    if (!cpython_since(py, 3, 11)) {
        int64_t index = (int32_t)cpython_small_field(py, frame, at->frame_instruction, 4);
        return cpython_since(py, 3, 10) ? index * 2 : index;
    }
    uint64_t start = code->address + at->code_instructions;
    // Without a GIL, each thread may run its own copy of the instructions.
    uint64_t copy = cpython_small_field(py, frame, at->frame_code_copy, 4);
    if (copy)
        start = cpython_field(py, cpython_field(py, code->address, at->code_copies) + 8 * copy,
                              at->code_copies_entries);
    return (int64_t)(cpython_field(py, frame, at->frame_instruction) - start);
}

/** A frame whose set-up instructions have not run is not yet part of the traceback. */
static bool is_half_built(struct cpython *py, uint64_t frame, const struct code *code,
                          int64_t offset)
{
    const struct offsets *at = &py->at;
    return cpython_since(py, 3, 11) && !code->is_stub &&
           (int)cpython_small_field(py, frame, at->frame_owner, 1) != at->owner_generator &&
           offset < 2L * cpython_small_field(py, code->address, at->code_first_traceable, 4);
}

bool frames_read_one(struct cpython *py, uint64_t frame, struct python_frame *ret)
{
    const struct code *code = frames_code_of(py, frame);
    if (!code)
        return false;
    int64_t offset = instruction_offset(py, frame, code);
    *ret = (struct python_frame){
        .address = frame,
        .code = code,
        .offset = offset,
        .line = code->is_stub            ? code->first_line
                : offset < MAX_CODE_SIZE ? code_line(py, code, offset)
                                         : 0,
    };
    return true;
}

static bool add_frame(struct cpython *py, struct arena *arena, uint64_t address,
                      struct python_stack *stack)
{
    struct python_frame frame;
    if (!frames_read_one(py, address, &frame))
        return false;
    if (!is_half_built(py, address, frame.code, frame.offset))
        *vector_push(arena, &stack->frames) = frame;
    return true;
}

/**
 * From 3.11 the list runs through the C stack, which a truncated core loses first. But the frames
 * of plain functions lie end to end in memory, so the caller is the one that ends at `end`.
 */
static uint64_t frame_ending_at(struct cpython *py, uint64_t end)
{
    for (uint64_t size = py->at.frame_variables; cpython_since(py, 3, 11) && size < MAX_FRAME_SIZE;
         size += 8) {
        const struct code *code = frames_code_of(py, end - size);
        uint64_t names, count;
        if (code &&
            object_items(py, cpython_field(py, code->address, py->at.code_varnames), &names,
                         &count) &&
            py->at.frame_variables + 8 * (count + cpython_small_field(py, code->address,
                                                                      py->at.code_stack_size, 4)) ==
                size)
            return end - size;
    }
    return 0;
}

static uint64_t step_over_lost_stack(struct cpython *py, uint64_t end, bool *damaged)
{
    uint64_t frame = frame_ending_at(py, end);
    *damaged = !frame;
    if (frame)
        target_warn(py->target, "a C stack cannot be read, so the frames of running generators and "
                                "coroutines may be missing");
    return frame;
}

static uint64_t first_frame(struct cpython *py, uint64_t thread_state, uint64_t cframe,
                            bool *damaged)
{
    const struct offsets *at = &py->at;
    uint64_t slot = cframe ? cframe + at->cframe_frame : thread_state + at->thread_frame, frame;
    if (!cframe && at->thread_cframe != LAYOUT_ABSENT)
        return 0;
    if (target_read_integer(py->target, slot, 8, &frame))
        return frame;
    return step_over_lost_stack(py, cpython_field(py, thread_state, at->thread_stack_top), damaged);
}

static uint64_t next_frame(struct cpython *py, uint64_t frame, bool *damaged)
{
    uint64_t previous, probe;
    *damaged = !target_read_integer(py->target, frame + py->at.frame_previous, 8, &previous);
    if (!previous || target_read_integer(py->target, previous, 8, &probe))
        return previous;
    return step_over_lost_stack(py, frame, damaged);
}

/** A built-in type's name is in the binary. A core without that still has the builtins module. */
static void note_builtins(struct cpython *py, uint64_t frame)
{
    uint64_t builtins = py->has_met_builtins ? 0 : cpython_field(py, frame, py->at.frame_builtins);
    if (!object_is(py, builtins, OBJECT_DICT))
        return;
    py->has_met_builtins = true;
    if (strcmp(object_type_of(py, builtins)->name, "dict") == 0)
        return;
    struct dict_walk walk;
    dict_walk_start(py, builtins, &walk);
    for (uint64_t key, value; dict_walk_next(&walk, &key, &value);) {
        const char *name = object_text(py, key);
        bool is_none = name && strcmp(name, "None") == 0;
        uint64_t type = is_none ? cpython_field(py, value, py->at.object_type) : value;
        if (name && !address_map_get(&py->type_names, type))
            address_map_put(py->arena, &py->type_names, type,
                            (void *)(is_none ? "NoneType" : name));
    }
    // The types that were read before this have no names, so they must be read again.
    py->types = (struct address_map){0};
}

bool frames_is_entry(struct cpython *py, uint64_t frame)
{
    return cpython_since(py, 3, 12) &&
           (int)cpython_small_field(py, frame, py->at.frame_owner, 1) >= py->at.owner_entry;
}

void frames_drop_repeats(struct python_stack *stack, size_t first)
{
    AUTO_ARENA struct arena arena = {0};
    struct address_map seen = {0};
    size_t count = first;
    for (; count < stack->frames.count; count++) {
        if (address_map_get(&seen, stack->frames.items[count].address))
            break;
        address_map_put(&arena, &seen, stack->frames.items[count].address, stack);
    }
    stack->frames.count = count;
}

void frames_read(struct cpython *py, uint64_t thread_state, struct frames_start start,
                 struct python_stack *ret)
{
    const struct offsets *at = &py->at;
    bool damaged = false;
    uint64_t cframe = start.cframe,
             frame = start.frame ? start.frame : first_frame(py, thread_state, cframe, &damaged);
    size_t first = ret->frames.count, run_start = first;
    for (struct cycle_check check = {0}; frame && !damaged;) {
        if (!target_count_frame(py->target, ret->frames.count) || is_endless(&check, frame)) {
            if (check.steps == FRAMES_MAX)
                target_warn(py->target, "only the innermost %d Python frames of a thread are read",
                            FRAMES_MAX);
            frames_drop_repeats(ret, first);
            damaged = true;
            break;
        }
        // A run of frames ends at one on the C stack or, in 3.11, at one that is marked.
        uint64_t anchor = 0;
        if (frames_is_entry(py, frame)) {
            anchor = frame;
        } else {
            note_builtins(py, frame);
            damaged = !add_frame(py, py->arena, frame, ret);
        }
        if (!damaged && cpython_small_field(py, frame, at->frame_is_entry, 1)) {
            anchor = cframe;
            cframe = cpython_field(py, cframe, at->cframe_previous);
        }
        for (; anchor && run_start < ret->frames.count; run_start++)
            ret->frames.items[run_start].anchor = anchor;
        if (!damaged)
            frame = next_frame(py, frame, &damaged);
    }
    // If the list broke before the run's end, the C frame record is still in the right C frame.
    for (; !cpython_since(py, 3, 12) && run_start < ret->frames.count; run_start++)
        ret->frames.items[run_start].anchor = cframe;
    ret->damaged |= damaged;
}

void frames_read_suspended(struct cpython *py, struct arena *arena, uint64_t frame,
                           const struct moved_stack *moved, struct python_stack *ret)
{
    for (struct cycle_check check = {0}; frame && !ret->damaged;) {
        if (frame - moved->start < moved->size)
            frame += moved->copy - moved->start;
        ret->damaged = !target_count_frame(py->target, check.steps) || is_endless(&check, frame) ||
                       (!frames_is_entry(py, frame) && !add_frame(py, arena, frame, ret)) ||
                       !target_read_integer(py->target, frame + py->at.frame_previous, 8, &frame);
    }
    if (ret->damaged)
        frames_drop_repeats(ret, 0);
}
