#include "unwinder/faults/guard.h"

#include "unwinder/cpython/libraries/tensor.h"
#include "unwinder/cpython/variables.h"
#include "unwinder/faults/guard_traces.h"
#include "unwinder/support/source_path.h"

/** A vector access may begin this far outside the bytes that the code wants. */
enum { VECTOR_REACH = 64, MAX_NAME_SIZE = 256, MAX_HOLDING_FRAMES = 64, DATA_POINTER_WORDS = 3 };

static bool read_state(struct capture *capture, struct guard_state *ret)
{
    struct module *module = modules_named(capture->modules, GUARD_LIBRARY);
    struct symbol symbol;
    return module && symbols_find_exported(module, GUARD_SYMBOL, &symbol) &&
           target_read(capture->target, symbol.address, ret, sizeof(*ret)) &&
           ret->format == GUARD_FORMAT && ret->blocks;
}

/** An array, a ctypes or cffi object and a bytearray each have their data's address near their
 * start. */
static bool holds(struct cpython *py, uint64_t object, uint64_t start, uint64_t size)
{
    struct tensor tensor;
    int64_t number;
    if (object - start < size)
        return true;
    if (object_integer(py, object, &number))
        return (uint64_t)number == start;
    if (tensor_read(py, object, &tensor))
        return tensor.has_elements && tensor.array.data - start < size;
    if (!object_is_a(py, object, "numpy.ndarray _ctypes._CData _cffi_backend._CDataBase bytearray"))
        return false;
    for (int i = 0; i < DATA_POINTER_WORDS; i++)
        if (object_word(py, object, 8 * i) - start < size)
            return true;
    return false;
}

static void find_holder(struct capture *capture, const struct stack *stack, uint64_t start,
                        struct misuse *misuse)
{
    size_t searched = 0;
    vector_each (frame, &(stack->launcher ? stack->launcher : stack)->frames) {
        struct variables variables = {0};
        if (frame->python && searched++ < MAX_HOLDING_FRAMES)
            variables_read(&capture->python, frame->python, &variables);
        vector_each (variable, &variables.list) {
            if (!holds(&capture->python, variable->object, start, misuse->size))
                continue;
            misuse->holder = variable->name;
            misuse->holder_frame = frame;
            // A library's name for it serves only until the user's is found.
            if (!source_path_is_in_library(frame->file))
                return;
            break;
        }
    }
}

static bool read_block(struct target *target, uint64_t record, struct guard_block *ret)
{
    return target_read(target, record, ret, offsetof(struct guard_block, allocated_by)) &&
           ret->state != GUARD_UNUSED;
}

static void describe_block(struct capture *capture, struct evidence *evidence, uint64_t record,
                           const struct guard_block *block)
{
    struct misuse *misuse = &evidence->misuse;
    record += offsetof(struct guard_block, allocated_by);
    misuse->size = block->size;
    misuse->allocated_by = guard_traces_read(capture, record);
    if (block->state != GUARD_LIVE)
        misuse->freed_by = guard_traces_read(capture, record + sizeof(struct guard_trace));
    struct guard_frame innermost = {0};
    target_read(capture->target, record + offsetof(struct guard_trace, frames), &innermost,
                sizeof(innermost));
    misuse->site = innermost.offset;
    find_holder(capture, evidence->stack, block->start, misuse);
}

static void read_page_fault(struct capture *capture, struct evidence *evidence,
                            const struct guard_state *state)
{
    const struct trap_evidence *trap = &evidence->trap;
    uint64_t address = trap->kind == TRAP_ACCESS
                           ? capture->target->arch->untag(trap->access.address)
                           : evidence->signal.address;
    for (uint64_t i = 0; i < state->block_count && i < GUARD_MAX_BLOCKS; i++) {
        uint64_t record = state->blocks + i * state->block_stride;
        struct guard_block block;
        if (!read_block(capture->target, record, &block) ||
            evidence->signal.address - block.mapping >= block.mapping_size)
            continue;
        // An access that is far from a freed block has come from elsewhere, and a live block's
        // own bytes fault only if the program has protected them.
        if (block.state == GUARD_LIVE
                ? evidence->signal.address - block.start < block.size
                : address + VECTOR_REACH - block.start >= block.size + 2L * VECTOR_REACH)
            return;
        evidence->misuse.kind = block.state == GUARD_LIVE ? MISUSE_GUARD_PAGE : MISUSE_FREED_BLOCK;
        evidence->misuse.offset = (int64_t)(address - block.start);
        describe_block(capture, evidence, record, &block);
        return;
    }
}

static void read_freed_object(struct capture *capture, struct evidence *evidence,
                              const struct guard_state *state, uint64_t serial)
{
    struct guard_freed_object entry;
    if (!target_read(capture->target,
                     state->freed_objects + serial % GUARD_FREED_OBJECTS * sizeof(entry), &entry,
                     sizeof(entry)) ||
        entry.serial != serial)
        return;
    const struct object_type *type = NULL;
    for (size_t i = 0; i < GUARD_HEADER_PLACES && 16 * (i + 1) <= entry.size && !type; i++) {
        const struct object_type *its_type = object_type_of(&capture->python, entry.types[i]);
        if (its_type && its_type->kind == OBJECT_TYPE)
            type = object_type_at(&capture->python, entry.types[i]);
    }
    evidence->misuse =
        (struct misuse){.kind = MISUSE_FREED_OBJECT,
                        .size = entry.size,
                        .type = type ? arena_strdup(capture->arena, type->name) : NULL,
                        .allocated_by = guard_traces_of_frames(capture, 0, &entry.allocated_by, 1),
                        .freed_by = guard_traces_of_frames(capture, entry.pc, entry.freed_by,
                                                           GUARD_FREEING_FRAMES)};
}

static void read_bad_index(struct capture *capture, const struct guard_finding *finding,
                           struct misuse *misuse)
{
    const char *name = target_string(capture->target, finding->array_name, MAX_NAME_SIZE);
    misuse->holder = name && *name ? arena_strdup(capture->arena, name) : NULL;
    misuse->index = (struct bad_index){
        .index = finding->index, .length = finding->length, .axis = finding->axis};
    for (int64_t i = 0; i < finding->rank && i < GUARD_MAX_RANK; i++)
        *vector_push(capture->arena, &misuse->index.shape) = finding->shape[i];
}

static void read_finding(struct capture *capture, struct evidence *evidence,
                         const struct guard_finding *finding)
{
    static const enum misuse_kind kinds[] = {[GUARD_DEAD_CANARY] = MISUSE_DEAD_CANARY,
                                             [GUARD_DOUBLE_FREE] = MISUSE_DOUBLE_FREE,
                                             [GUARD_INNER_FREE] = MISUSE_INNER_FREE,
                                             [GUARD_BAD_INDEX] = MISUSE_BAD_INDEX};
    struct misuse *misuse = &evidence->misuse;
    struct guard_block block;
    if (finding->kind >= COUNT_OF(kinds) || !finding->kind)
        return;
    *misuse = (struct misuse){.kind = kinds[finding->kind],
                              .size = finding->size,
                              .offset = finding->offset,
                              .is_at_exit = finding->is_at_exit,
                              .site = finding->allocated_by.offset};
    if (finding->kind == GUARD_BAD_INDEX) {
        read_bad_index(capture, finding, misuse);
    } else if (read_block(capture->target, finding->block, &block)) {
        describe_block(capture, evidence, finding->block, &block);
    } else {
        misuse->allocated_by = guard_traces_of_frames(capture, 0, &finding->allocated_by, 1);
        find_holder(capture, evidence->stack, finding->start, misuse);
    }
    misuse->can_be_placed = !finding->is_object || misuse->offset < 0 || misuse->size % 8 == 0;
}

void guard_read(struct capture *capture, struct evidence *evidence)
{
    struct guard_state state;
    evidence->is_guarded = read_state(capture, &state);
    if (!evidence->is_guarded)
        return;
    // The processor ignores the top byte of an address on AArch64, and the kernel reports none.
    uint64_t serial = ((evidence->signal.address - GUARD_POISON) << 8 >> 8) / GUARD_POISON_STRIDE;
    if (evidence->abort.abort)
        read_finding(capture, evidence, &state.finding);
    else if (evidence->signal.number != SIGSEGV || !evidence->signal.has_address)
        return;
    else if (serial < GUARD_POISON_SERIALS)
        read_freed_object(capture, evidence, &state, serial);
    else if (evidence->trap.kind != TRAP_JUMP)
        read_page_fault(capture, evidence, &state);
}
