#include "unwinder/image/recover.h"

#include "unwinder/image/instructions.h"

enum {
    MAX_INSTRUCTIONS = 2000,
    MAX_BRANCHES = 64,
    MAX_FRAME_SIZE = 64 * 1024,
    CONFIRMING_FRAMES = 4,
    MAX_BASE_DISTANCE = 1 << 20,
};

/** Return through the address stored at `place`. */
static bool return_through(struct target *target, uint64_t place, struct registers *registers,
                           struct instruction *call)
{
    registers_set(registers, REGISTER_PC, target_pointer(target, place));
    registers_set(registers, REGISTER_SP, place + target->arch->call_push_size);
    registers->known &= target->arch->caller_registers;
    return instructions_call_before(target, registers->value[REGISTER_PC], call);
}

struct search {
    struct registers paths[MAX_BRANCHES]; // still to follow
    size_t path_count;
    struct arena arena;
    struct address_map visited;
};

static bool follow_path(struct target *target, struct search *search, struct registers *state)
{
    uint64_t *pc = &state->value[REGISTER_PC], *sp = &state->value[REGISTER_SP];
    struct instruction decoded;
    while (search->visited.count < MAX_INSTRUCTIONS && !address_map_get(&search->visited, *pc) &&
           instructions_decode(target, *pc, &decoded) && !decoded.loses_stack &&
           decoded.kind != INSTRUCTION_TRAP) {
        address_map_put(&search->arena, &search->visited, *pc, search);
        if (decoded.kind == INSTRUCTION_RETURN)
            return return_through(target, *sp, state, &decoded);
        if (decoded.pops >= 0)
            registers_set(state, decoded.pops, target_pointer(target, *sp));
        *sp += decoded.stack_change;
        *pc = decoded.kind == INSTRUCTION_JUMP ? decoded.destination : *pc + decoded.size;
        if (decoded.kind == INSTRUCTION_BRANCH && search->path_count < MAX_BRANCHES) {
            search->paths[search->path_count] = *state;
            search->paths[search->path_count++].value[REGISTER_PC] = decoded.destination;
        }
    }
    return false;
}

static bool by_decoding(struct target *target, const struct registers *frame,
                        struct registers *caller)
{
    struct search search = {.paths = {*frame}, .path_count = 1};
    bool found = false;
    while (!found && search.path_count) {
        *caller = search.paths[--search.path_count];
        found = follow_path(target, &search, caller) &&
                caller->value[REGISTER_SP] > frame->value[REGISTER_SP];
    }
    arena_deinit(&search.arena);
    return found;
}

static bool by_frame_pointer(struct target *target, const struct registers *frame,
                             struct registers *caller)
{
    uint64_t fp = frame->value[REGISTER_FP];
    if (!registers_have(frame, REGISTER_FP) || fp - frame->value[REGISTER_SP] >= MAX_FRAME_SIZE)
        return false;
    *caller = *frame;
    registers_set(caller, REGISTER_FP, target_pointer(target, fp));
    struct instruction call;
    return return_through(target, fp + 8, caller, &call);
}

static const struct cfi_row *row_at(struct modules *modules, uint64_t address)
{
    return cfi_row_at(modules_at(modules, address), address);
}

static bool unwinds_soundly(struct modules *modules, struct registers frame)
{
    for (int i = 0; i < CONFIRMING_FRAMES; i++) {
        const struct cfi_row *row = row_at(modules, frame.value[REGISTER_PC] - 1);
        struct registers caller;
        struct instruction call;
        uint64_t cfa;
        if (!row)
            return i > 0;
        if (row->rules[REGISTER_PC].kind == CFI_UNDEFINED || row->is_signal)
            return true;
        if (!cfi_step(modules->target, row, &frame, &cfa, &caller) ||
            !instructions_call_before(modules->target, caller.value[REGISTER_PC], &call))
            return false;
        frame = caller;
    }
    return true;
}

static bool by_scanning(struct modules *modules, const struct registers *frame,
                        struct registers *caller)
{
    for (uint64_t offset = 0; offset < MAX_FRAME_SIZE; offset += 8) {
        *caller = *frame;
        struct instruction call;
        // This code has no CFI, so a direct call to code that has some is an old one, which has
        // returned.
        if (return_through(modules->target, frame->value[REGISTER_SP] + offset, caller, &call) &&
            !(call.destination && row_at(modules, call.destination)) &&
            unwinds_soundly(modules, *caller))
            return true;
    }
    return false;
}

enum recovery recover_caller(struct modules *modules, const struct registers *frame,
                             struct registers *caller)
{
    struct target *target = modules->target;
    if (!instructions_are_at(target, frame->value[REGISTER_PC])) {
        // A call through a bad pointer: nothing has run since the return address was pushed.
        *caller = *frame;
        struct instruction call;
        if (return_through(target, frame->value[REGISTER_SP], caller, &call))
            return RECOVERY_DECODED;
    } else if (by_decoding(target, frame, caller)) {
        return RECOVERY_DECODED;
    }
    struct registers scanned;
    bool by_pointer = by_frame_pointer(target, frame, caller);
    // If the code never set the frame pointer, that is its caller's, and following it skips a
    // frame.
    if (by_scanning(modules, frame, &scanned) &&
        (!by_pointer || scanned.value[REGISTER_SP] < caller->value[REGISTER_SP])) {
        *caller = scanned;
        return RECOVERY_INFERRED;
    }
    return by_pointer ? RECOVERY_INFERRED : RECOVERY_FAILED;
}

/** How far the prologue moves sp below the CFA. The frame is larger if it later grows. */
static uint64_t prologue_size(struct target *target, uint64_t start)
{
    uint64_t size = target->arch->call_push_size;
    struct instruction decoded;
    for (int i = 0; start && i < MAX_INSTRUCTIONS && instructions_decode(target, start, &decoded) &&
                    decoded.kind == INSTRUCTION_OTHER && decoded.stack_change <= 0;
         i++, start += decoded.size)
        size -= decoded.stack_change;
    return size;
}

/** Where the call before `return_address` went, through any stub; 0 if that is not known. */
static uint64_t callee_of(struct target *target, uint64_t return_address,
                          const struct instruction *call)
{
    uint64_t entry = instructions_table_entry_of_call(target, return_address);
    return entry ? target_pointer(target, entry) : call->destination;
}

enum recovery recover_frame_base(struct modules *modules, struct module *module,
                                 const struct cfi_row *row, struct registers *frame)
{
    struct target *target = modules->target;
    uint64_t start, size, cfa;
    if (!cfi_function_at(module, frame->value[REGISTER_PC] - 1, &start, &size))
        start = 0;
    uint64_t least = frame->value[REGISTER_SP] + prologue_size(target, start);
    // A rule that is an expression, as in a function that realigns the stack, starts from fp too.
    int base = row->cfa_register >= 0 ? row->cfa_register : REGISTER_FP;
    uint64_t first = row->cfa_register >= 0 ? least - row->cfa.offset : frame->value[REGISTER_SP];
    struct registers trial = *frame, caller;
    struct instruction call;
    for (uint64_t value = first; value - first < MAX_BASE_DISTANCE && target_mapping(target, value);
         value += 8) {
        registers_set(&trial, base, value);
        if (!cfi_step(target, row, &trial, &cfa, &caller) || cfa < least ||
            !instructions_call_before(target, caller.value[REGISTER_PC], &call))
            continue;
        // The frame still holds return addresses of calls that have ended, so each must be
        // confirmed.
        uint64_t callee = callee_of(target, caller.value[REGISTER_PC], &call);
        bool is_confirmed = start && (callee == start || cfa == least);
        if (is_confirmed || (!callee && unwinds_soundly(modules, caller))) {
            *frame = trial;
            return is_confirmed ? RECOVERY_DECODED : RECOVERY_INFERRED;
        }
    }
    return RECOVERY_FAILED;
}
