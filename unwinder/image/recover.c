#include "unwinder/image/recover.h"

#include "unwinder/image/instructions.h"

enum {
    MAX_INSTRUCTIONS = 2000,
    MAX_BRANCHES = 64,
    MAX_FRAME_SIZE = 64 * 1024,
    CONFIRMING_FRAMES = 4,
    MAX_BASE_DISTANCE = 1 << 20,
};

static const struct cfi_row *row_at(struct modules *modules, uint64_t address)
{
    return cfi_row_at(modules_at(modules, address), address);
}

/** Make `registers` the caller's, if a call instruction precedes `address`. */
static bool return_to(struct target *target, uint64_t address, uint64_t sp,
                      struct registers *registers, struct instruction *call)
{
    registers_set(registers, REGISTER_PC, target_strip_signature(target, address));
    registers_set(registers, REGISTER_SP, sp);
    registers->known &= target->arch->caller_registers;
    return instructions_call_before(target, registers->value[REGISTER_PC], call);
}

/** Do what a return instruction would. */
static bool return_now(struct target *target, struct registers *registers)
{
    const struct arch *arch = target->arch;
    uint64_t sp = registers->value[REGISTER_SP];
    struct instruction call;
    if (arch->link_register < 0)
        return return_to(target, target_pointer(target, sp), sp + arch->call_push_size, registers,
                         &call);
    return registers_have(registers, arch->link_register) &&
           return_to(target, registers->value[arch->link_register], sp, registers, &call);
}

/**
 * Return through the address stored at `place`. With a link register, that place can be anywhere
 * in the frame. The word before it is the caller's frame pointer, from which the caller's sp
 * follows.
 */
static bool return_through(struct modules *modules, uint64_t place, struct registers *registers,
                           struct instruction *call)
{
    struct target *target = modules->target;
    if (!return_to(target, target_pointer(target, place), place + 8, registers, call))
        return false;
    if (target->arch->link_register < 0)
        return true;
    uint64_t fp = target_pointer(target, place - 8);
    registers_set(registers, REGISTER_FP, fp);
    const struct cfi_row *row = row_at(modules, registers->value[REGISTER_PC] - 1);
    if (row && row->cfa_register == REGISTER_SP && row->rules[REGISTER_FP].kind == CFI_SAVED)
        registers_set(registers, REGISTER_SP,
                      fp - row->rules[REGISTER_FP].offset - row->cfa.offset);
    return registers->value[REGISTER_SP] - (place + 8) < MAX_FRAME_SIZE;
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
            return return_now(target, state);
        if (target->arch->link_register >= 0)
            state->known &= ~(decoded.changes & UINT64_C(1) << target->arch->link_register);
        for (size_t i = 0; i < decoded.restored_count; i++)
            registers_set(state, decoded.restored[i].number,
                          target_pointer(target, *sp + decoded.restored[i].offset));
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
        found =
            follow_path(target, &search, caller) &&
            caller->value[REGISTER_SP] >= frame->value[REGISTER_SP] + target->arch->call_push_size;
    }
    arena_deinit(&search.arena);
    return found;
}

static bool by_frame_pointer(struct modules *modules, const struct registers *frame,
                             struct registers *caller)
{
    uint64_t fp = frame->value[REGISTER_FP];
    if (!registers_have(frame, REGISTER_FP) || fp - frame->value[REGISTER_SP] >= MAX_FRAME_SIZE)
        return false;
    *caller = *frame;
    registers_set(caller, REGISTER_FP, target_pointer(modules->target, fp));
    struct instruction call;
    return return_through(modules, fp + 8, caller, &call);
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
    bool is_without_cfi = !row_at(modules, frame->value[REGISTER_PC] - 1);
    for (uint64_t offset = 0; offset < MAX_FRAME_SIZE; offset += 8) {
        *caller = *frame;
        struct instruction call;
        // In code that has no CFI, a direct call to code that has some is an old one, which has
        // returned.
        if (return_through(modules, frame->value[REGISTER_SP] + offset, caller, &call) &&
            !(is_without_cfi && call.destination && row_at(modules, call.destination)) &&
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
        // A call through a bad pointer: nothing has run since the call.
        *caller = *frame;
        if (return_now(target, caller))
            return RECOVERY_DECODED;
    } else if (by_decoding(target, frame, caller)) {
        return RECOVERY_DECODED;
    }
    struct registers scanned;
    bool by_pointer = by_frame_pointer(modules, frame, caller);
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

/** The return address of the one call in `function` that leads to `callee`; else 0. */
static uint64_t only_call_of(struct modules *modules, uint64_t function, uint64_t callee)
{
    struct target *target = modules->target;
    struct module *module = modules_file_at(modules, function);
    uint64_t start, size, found = 0;
    struct instruction decoded;
    if (!module || !cfi_function_at(module, function, &start, &size))
        return 0;
    for (uint64_t at = start, count = 0; at - start < size; at += decoded.size) {
        if (++count > MAX_INSTRUCTIONS || !instructions_decode(target, at, &decoded))
            return 0;
        if (decoded.kind != INSTRUCTION_CALL ||
            callee_of(target, at + decoded.size, &decoded) != callee)
            continue;
        if (found)
            return 0;
        found = at + decoded.size;
    }
    return found;
}

bool recover_link(struct modules *modules, struct module *module, const struct cfi_row *row,
                  struct registers *frame)
{
    enum { MAX_CALLER_SIZE = 1024 };
    struct target *target = modules->target;
    uint64_t start, size, cfa, sp = frame->value[REGISTER_SP];
    if (!cfi_function_at(module, frame->value[REGISTER_PC] - 1, &start, &size))
        return false;
    // The caller has saved its own return address, and the call before that names the caller.
    for (uint64_t place = sp; place - sp < MAX_CALLER_SIZE; place += 8) {
        uint64_t outer = target_strip_signature(target, target_pointer(target, place));
        struct instruction call;
        uint64_t link = instructions_call_before(target, outer, &call)
                            ? only_call_of(modules, callee_of(target, outer, &call), start)
                            : 0;
        const struct cfi_row *next = link ? row_at(modules, link - 1) : NULL;
        struct registers trial = *frame, caller, outer_caller;
        registers_set(&trial, target->arch->link_register, link);
        if (next && cfi_step(target, row, &trial, &cfa, &caller) &&
            cfi_step(target, next, &caller, &cfa, &outer_caller) &&
            cfa + next->rules[REGISTER_PC].offset == place) {
            *frame = trial;
            return true;
        }
    }
    return false;
}
