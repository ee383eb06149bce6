#include "unwinder/waits/mpi_calls.h"

#include <inttypes.h>
#include <string.h>

#include "unwinder/cpython/bytecode.h"
#include "unwinder/cpython/callable.h"
#include "unwinder/cpython/dict.h"
#include "unwinder/cpython/object.h"
#include "unwinder/cpython/with_blocks.h"

enum { MAX_SLOTS = 32 };
/** In 3.11 and 3.12, this instruction comes before a call, and names its keywords. */
enum { KW_NAMES = 172 };
/** In each of these methods, the peer is the second argument and the tag the third. */
static const char methods[] = "send ssend Send Ssend recv Recv";

/** A call's arguments, which stay on its caller's value stack until it returns. */
struct arguments {
    uint64_t first;
    uint64_t count;
    uint64_t names, name_count; // of the last ones
};

static bool is_in_mpi4py(const struct thread *thread)
{
    for (size_t i = 0; thread->python.frames.count && i < thread->hosts[0]; i++)
        if (text_starts_with(module_name(thread->native.frames.items[i].module), "MPI."))
            return true;
    return false;
}

/** -1 unless it was given as a number. */
static int64_t number_of(struct cpython *py, const struct arguments *arguments, uint64_t position,
                         const char *name)
{
    uint64_t plain = arguments->count - arguments->name_count,
             index = position < plain ? position : UINT64_MAX;
    for (uint64_t i = 0; i < arguments->name_count; i++)
        if (object_equals_text(py, target_pointer(py->target, arguments->names + 8 * i), name))
            index = plain + i;
    int64_t number = -1;
    if (index < arguments->count)
        object_integer(py, with_blocks_slot(py, arguments->first, index), &number);
    return number;
}

static uint64_t keywords_of(struct cpython *py, const struct python_frame *frame,
                            const struct bytecode *code, int call,
                            const struct arguments *arguments)
{
    if (!cpython_since(py, 3, 11) || cpython_since(py, 3, 13))
        return code->units[call].kind == OPCODE_CALL_WITH_NAMES
                   ? with_blocks_slot(py, arguments->first, arguments->count)
                   : 0;
    // 3.11 has two instructions for a call.
    for (int steps = cpython_since(py, 3, 12) ? 1 : 2; steps && call > 0;)
        steps -= code->units[--call].kind != 0;
    uint64_t constants, count;
    return cpython_small_field(py, code->address + 2L * call, 0, 1) == KW_NAMES && call > 0 &&
                   code->units[call - 1].kind != OPCODE_PREFIX &&
                   object_items(py, cpython_field(py, frame->code->address, py->at.code_constants),
                                &constants, &count) &&
                   code->units[call].argument < count
               ? target_pointer(py->target, constants + 8UL * code->units[call].argument)
               : 0;
}

/** The method's name, if just one call of such a method is on the stack; else NULL. */
static const char *find_method(struct cpython *py, const struct python_frame *frame,
                               uint64_t *communicator, uint64_t *first)
{
    uint64_t base, found = 0;
    with_blocks_kept_slots(py, frame, &base);
    struct callable method, chosen = {0};
    for (uint64_t i = 0; i < MAX_SLOTS; i++) {
        uint64_t slot = with_blocks_slot(py, base, i), next = with_blocks_slot(py, base, i + 1);
        if (!callable_read(py, slot, &method) || !text_matches_any(method.name, methods))
            continue;
        // The slot beside it has `self`, or else is empty: from 3.13 that one comes second.
        bool is_unbound = object_is_a(py, next, "mpi4py.MPI.Comm");
        *communicator = is_unbound ? next : method.self;
        *first = base + 8 * (i + 1 + (is_unbound || cpython_since(py, 3, 13)));
        chosen = method;
        found++;
    }
    return found == 1 && object_is_a(py, *communicator, "mpi4py.MPI.Comm") ? chosen.name : NULL;
}

void mpi_calls_read(struct capture *capture, struct thread *thread)
{
    struct cpython *py = &capture->python;
    if (thread->stack.gil == GIL_HOLDS || !is_in_mpi4py(thread))
        return;
    AUTO_ARENA struct arena arena = {0};
    const struct python_frame *frame = thread->python.frames.items;
    const struct bytecode *code = bytecode_read(py, frame->code, &arena);
    int call = (int)(frame->offset / 2);
    struct arguments arguments = {0};
    uint64_t communicator = 0;
    const char *method = find_method(py, frame, &communicator, &arguments.first);
    if (!method || !code || call < 0 || call >= code->count ||
        (code->units[call].kind != OPCODE_CALL && code->units[call].kind != OPCODE_CALL_WITH_NAMES))
        return;
    arguments.count = code->units[call].argument;
    object_items(py, keywords_of(py, frame, code, call, &arguments), &arguments.names,
                 &arguments.name_count);
    if (arguments.name_count > arguments.count)
        return;
    bool sends = collective_direction(&(struct collective){.call = method}) == DIRECTION_SEND;
    int64_t peer = number_of(py, &arguments, 1, sends ? "dest" : "source"),
            tag = number_of(py, &arguments, 2, "tag");
    bool is_world =
        communicator == dict_lookup(py, threads_module_globals(py, "mpi4py.MPI"), "COMM_WORLD");
    struct collective read = {
        .call = method,
        .ranks = is_world && peer >= 0 ? arena_printf(py->arena, "%" PRId64, peer) : NULL,
        .peer = peer >= 0 ? arena_printf(py->arena, "%" PRId64, peer) : NULL,
        .tag = tag >= 0 ? arena_printf(py->arena, "%" PRId64, tag) : NULL};
    thread->stack.collective = arena_copy(capture->arena, &read, sizeof(read));
}
