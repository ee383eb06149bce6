#include "unwinder/waits/static_guard.h"

#include <string.h>

#include "unwinder/image/cfi.h"
#include "unwinder/image/instructions.h"
#include "unwinder/image/linkage.h"
#include "unwinder/image/symbols.h"

enum { MAX_STEPS = 200000, MAX_FRAME_STEPS = 4000 };

/** A place in the code, with what is known of the registers there. */
struct path {
    uint64_t at;
    struct registers known;
};

struct walk {
    struct static_guard *guard;
    struct target *target;
    struct module *module;
    struct arena arena;
    struct address_map seen;
    VECTOR(struct path) pending;
};

/** The entry of the offset table that the call goes through or, if there is none, its callee. */
static uint64_t callee_key(struct target *target, uint64_t return_address)
{
    struct instruction call;
    uint64_t entry = instructions_table_entry_of_call(target, return_address);
    return entry || !instructions_call_before(target, return_address, &call) ? entry
                                                                             : call.destination;
}

static const char *callee_name(struct module *module, uint64_t key)
{
    struct symbol symbol;
    return instructions_are_at(module->target, key) && symbols_at(module, key, &symbol)
               ? symbol.name
               : linkage_symbol_of_table_entry(module, key);
}

static bool is_acquire(const struct walk *walk, uint64_t key)
{
    const struct native_frame *waiter = walk->guard->waiter;
    if (key && key == callee_key(walk->target, waiter->registers.value[REGISTER_PC]))
        return true;
    const char *name = walk->module != waiter->module ? callee_name(walk->module, key) : NULL;
    return name && strcmp(name, "__cxa_guard_acquire") == 0;
}

/** A stripped library may have its own copy of the function, with no name. */
static bool is_release(const struct walk *walk, uint64_t key)
{
    const char *name = callee_name(walk->module, key);
    return name ? strcmp(name, "__cxa_guard_release") == 0 : instructions_are_at(walk->target, key);
}

static void apply(struct target *target, const struct instruction *decoded,
                  const struct operation *operation, struct registers *known)
{
    const struct registers before = *known;
    const struct memory_operand *operand = operation->operands;
    int source = operation->source;
    known->known &= ~operation->changes;
    // The address of a guard that libraries share is loaded from the offset table.
    if (operation->copied_to >= 0 && (source < 0 || registers_have(&before, source)))
        registers_set(known, operation->copied_to,
                      operation->constant + (source < 0 ? 0 : before.value[source]));
    else if (operation->loaded_to >= 0 && operand->index < 0 &&
             registers_have(&before, operand->base))
        registers_set(known, operation->loaded_to,
                      target_pointer(target, before.value[operand->base] + operand->displacement));
    else if (decoded->global && decoded->kind == INSTRUCTION_OTHER &&
             __builtin_popcountl(operation->changes) == 1)
        registers_set(known, __builtin_ctzl(operation->changes),
                      target_pointer(target, decoded->global));
}

/** Follows one path to its end, and leaves its branches in `pending`. */
static bool reaches_release(struct walk *walk, struct path path)
{
    int argument = walk->target->arch->argument_registers[0];
    uint64_t start, size;
    struct instruction decoded;
    struct operation operation;
    if (!cfi_function_at(walk->module, path.at, &start, &size))
        return false;
    for (; path.at - start < size && !address_map_get(&walk->seen, path.at);
         path.at += decoded.size) {
        address_map_put(&walk->arena, &walk->seen, path.at, walk);
        if (walk->seen.count > MAX_FRAME_STEPS || ++walk->guard->steps > MAX_STEPS ||
            !instructions_decode(walk->target, path.at, &decoded) ||
            !instructions_inspect(walk->target, path.at, &operation))
            return false;
        bool is_known = registers_have(&path.known, argument);
        bool has_guard = is_known && path.known.value[argument] == walk->guard->address;
        if (decoded.kind == INSTRUCTION_CALL && (has_guard || !is_known)) {
            uint64_t key = callee_key(walk->target, path.at + decoded.size);
            if (is_acquire(walk, key))
                return false;
            if (has_guard && is_release(walk, key))
                return true;
        }
        // The release may be the function's last act, and then it is jumped to.
        if (decoded.kind == INSTRUCTION_JUMP && has_guard && decoded.global)
            return is_release(walk, decoded.global);
        apply(walk->target, &decoded, &operation, &path.known);
        if (decoded.destination && decoded.kind != INSTRUCTION_CALL)
            *vector_push(&walk->arena, &walk->pending) =
                (struct path){decoded.destination, path.known};
        if (decoded.kind == INSTRUCTION_JUMP || decoded.kind == INSTRUCTION_RETURN ||
            decoded.kind == INSTRUCTION_TRAP)
            break;
    }
    return false;
}

bool static_guard_is_held_by(struct static_guard *guard, const struct native_frame *frame)
{
    struct walk walk = {.guard = guard, .target = guard->modules->target, .module = frame->module};
    uint64_t pc = frame->registers.value[REGISTER_PC];
    if (!frame->module || guard->steps > MAX_STEPS ||
        (frame->module != guard->waiter->module &&
         frame->module != modules_file_at(guard->modules, guard->address)) ||
        (frame->instruction != pc && is_acquire(&walk, callee_key(walk.target, pc))))
        return false;
    bool holds = false;
    *vector_push(&walk.arena, &walk.pending) = (struct path){pc, frame->registers};
    while (walk.pending.count && !holds)
        holds = reaches_release(&walk, walk.pending.items[--walk.pending.count]);
    arena_deinit(&walk.arena);
    return holds;
}
