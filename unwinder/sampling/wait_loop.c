#include "unwinder/sampling/wait_loop.h"

#include <string.h>

#include "unwinder/image/instructions.h"
#include "unwinder/support/text.h"

enum { MAX_INSTRUCTIONS = 256, SHORTEST_PAUSE = 2 };

static const char lock_attempts[] =
    "xchg* cmpxchg* lock_xchg* lock_cmpxchg* lock_bts* cas* swp* stxr* stlxr*";
static const char pauses[] = "pause* yield* isb* wfe*";

static bool is_one_of(struct operation *operation, const char *patterns)
{
    // A pattern cannot have a space in it.
    if (text_starts_with(operation->text, "lock "))
        operation->text[strlen("lock")] = '_';
    return text_matches_any(operation->text, patterns);
}

static bool is_in_stack(const struct native_frame *frame, const struct memory_operand *operand)
{
    return operand->base == REGISTER_SP ||
           (operand->base == REGISTER_FP && registers_have(&frame->registers, REGISTER_FP) &&
            stack_frame_holds(frame, frame->registers.value[REGISTER_FP]));
}

static bool may_store(struct target *target, const struct native_frame *frame, uint64_t address)
{
    struct operation operation;
    if (!instructions_inspect(target, address, &operation))
        return true;
    for (size_t i = 0; i < operation.operand_count; i++)
        if (operation.operands[i].writes && !is_in_stack(frame, &operation.operands[i]))
            return !is_one_of(&operation, lock_attempts);
    return false;
}

static bool comes_round(struct target *target, const struct native_frame *frame, bool passes_stores)
{
    uint64_t reached[MAX_INSTRUCTIONS] = {frame->registers.value[REGISTER_PC]};
    for (size_t done = 0, count = 1; done < count; done++) {
        uint64_t address = reached[done];
        struct instruction decoded;
        if (!instructions_decode(target, address, &decoded) || decoded.kind == INSTRUCTION_RETURN ||
            decoded.kind == INSTRUCTION_TRAP ||
            (!passes_stores && may_store(target, frame, address)))
            continue;
        bool jumps = decoded.kind == INSTRUCTION_JUMP || decoded.kind == INSTRUCTION_BRANCH;
        const uint64_t successors[] = {jumps ? decoded.destination : 0,
                                       decoded.kind == INSTRUCTION_JUMP ? 0
                                                                        : address + decoded.size};
        for (size_t i = 0; i < COUNT_OF(successors); i++) {
            size_t at = 0;
            while (at < count && reached[at] != successors[i])
                at++;
            if (at == 0)
                return true;
            if (successors[i] && at == count && count < MAX_INSTRUCTIONS)
                reached[count++] = successors[i];
        }
    }
    return false;
}

enum loop_kind wait_loop_around(struct target *target, const struct native_frame *frame)
{
    return comes_round(target, frame, false)  ? LOOP_WAITS
           : comes_round(target, frame, true) ? LOOP_WORKS
                                              : LOOP_NONE;
}

static bool is_pause(struct target *target, uint64_t address)
{
    struct operation operation;
    return instructions_inspect(target, address, &operation) && is_one_of(&operation, pauses);
}

bool wait_loop_is_pausing(struct target *target, uint64_t pc)
{
    size_t alignment = target->arch->instruction_alignment;
    return is_pause(target, pc) ||
           is_pause(target, pc - (alignment > SHORTEST_PAUSE ? alignment : SHORTEST_PAUSE));
}
