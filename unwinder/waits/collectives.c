#include "unwinder/waits/collectives.h"

#include <inttypes.h>
#include <limits.h>

#include "unwinder/cpython/dict.h"
#include "unwinder/cpython/libraries/tensor.h"
#include "unwinder/cpython/object.h"
#include "unwinder/cpython/variables.h"
#include "unwinder/support/text.h"

enum { MAX_TORCH_FRAMES = 16, MAX_GROUPS = 1 << 16, MAX_RANKS = 1 << 20 };

static const char torch_calls[] =
    "all_reduce* all_gather* all_to_all* reduce reduce_scatter* broadcast* barrier "
    "monitored_barrier gather* scatter* send send_object_list recv recv_object_list";
static const char native_calls[] =
    "c10d::Work::wait c10d::Reducer::finalize_backward MPI_All* MPI_Barrier MPI_Bcast MPI_Gather* "
    "MPI_Reduce MPI_Reduce_scatter* MPI_Scatter* PMPI_All* PMPI_Barrier PMPI_Bcast PMPI_Gather* "
    "PMPI_Reduce PMPI_Reduce_scatter* PMPI_Scatter*";

static bool is_in_c10d(const struct python_frame *frame)
{
    return text_ends_with(frame->code->file, "/torch/distributed/distributed_c10d.py");
}

/** The call that the user made: all_gather_object(), say, makes others in turn. */
static const struct python_frame *find_call(const struct python_stack *stack)
{
    const struct python_frame *call = NULL;
    for (size_t i = 0; i < stack->frames.count && i < MAX_TORCH_FRAMES; i++) {
        const struct python_frame *frame = &stack->frames.items[i];
        if (is_in_c10d(frame) && text_matches_any(frame->code->name, torch_calls))
            call = frame;
        else if (!is_in_c10d(frame) &&
                 (!i || !text_ends_with(frame->code->file, "/c10d_logger.py")))
            break;
    }
    return call;
}

static uint64_t argument(struct cpython *py, const struct python_frame *frame, const char *name)
{
    const char *scope;
    return variables_declares(py, frame->code, name) ? variables_lookup(py, frame, name, &scope)
                                                     : 0;
}

/** In a dict whose keys are groups, which compare by identity. With no `*group`, the first. */
static uint64_t entry_of_group(struct cpython *py, uint64_t dict, uint64_t *group)
{
    struct dict_walk walk;
    uint64_t key, value;
    dict_walk_start(py, dict, &walk);
    for (int i = 0; i < MAX_GROUPS && dict_walk_next(&walk, &key, &value); i++) {
        if (!*group || key == *group) {
            *group = key;
            return value;
        }
    }
    return 0;
}

/** The keys of the dict, as "0-3,7". NULL unless they are all ranks. */
static const char *ranges_of(struct cpython *py, uint64_t dict)
{
    AUTO_BUFFER struct buffer text = {0};
    struct dict_walk walk;
    uint64_t key, value;
    int64_t rank, last = 0;
    size_t first_end = 0; // where the first number of the last range ends
    dict_walk_start(py, dict, &walk);
    if (walk.count > MAX_RANKS)
        return NULL;
    for (; dict_walk_next(&walk, &key, &value); last = rank) {
        if (!object_integer(py, key, &rank) || rank < 0 || rank >= INT_MAX)
            return NULL;
        if (text.size && rank == last + 1) {
            buffer_truncate(&text, first_end);
            buffer_printf(&text, "-%" PRId64, rank);
        } else {
            buffer_printf(&text, "%s%" PRId64, text.size ? "," : "", rank);
            first_end = text.size;
        }
    }
    return text.size && !walk.damaged && !walk.is_cut ? arena_strdup(py->arena, text.data) : NULL;
}

/** Returns the dict of its ranks, or 0. */
static uint64_t read_group(struct cpython *py, const struct python_frame *call,
                           struct collective *ret)
{
    uint64_t globals = threads_module_globals(py, "torch.distributed.distributed_c10d");
    uint64_t names = dict_lookup(py, globals, "_pg_names"), group = argument(py, call, "group");
    uint64_t first = 0; // the default group is made first
    entry_of_group(py, names, &first);
    if (!group || !first)
        return 0;
    group = object_is(py, group, OBJECT_NONE) ? first : group;
    ret->group = group == first ? "default" : object_text(py, entry_of_group(py, names, &group));
    uint64_t members = entry_of_group(py, dict_lookup(py, globals, "_pg_group_ranks"), &group);
    ret->ranks = ranges_of(py, members);
    return members;
}

/** send() and recv() wait for one rank, and not for the group. */
static void read_partner(struct cpython *py, const struct python_frame *call, uint64_t members,
                         struct collective *ret)
{
    int64_t rank, number, wanted;
    bool sends = collective_direction(ret) == DIRECTION_SEND;
    uint64_t partner = argument(py, call, sends ? "dst" : "src"), key, value;
    // `group_dst` and `group_src` count within the group, and the dict maps ranks to those numbers.
    if (!object_or_null(py, partner) &&
        object_integer(py, argument(py, call, sends ? "group_dst" : "group_src"), &wanted)) {
        struct dict_walk walk;
        dict_walk_start(py, members, &walk);
        for (int i = 0; i < MAX_RANKS && dict_walk_next(&walk, &key, &value); i++)
            partner = object_integer(py, value, &number) && number == wanted ? key : partner;
    }
    ret->ranks = object_integer(py, partner, &rank) && rank >= 0
                     ? arena_printf(py->arena, "%" PRId64, rank)
                     : NULL;
}

static void read_tensor(struct cpython *py, const struct python_frame *call, struct collective *ret)
{
    static const char *const names[] = {"tensor", "input_tensor", "input", "output"};
    struct tensor tensor;
    size_t i = 0;
    while (i < COUNT_OF(names) && !tensor_read(py, argument(py, call, names[i]), &tensor))
        i++;
    if (i == COUNT_OF(names))
        return;
    AUTO_BUFFER struct buffer shape = {0};
    for (int axis = 0; axis < tensor.array.rank; axis++)
        buffer_printf(&shape, "%s%" PRId64, axis ? ", " : "", tensor.array.shape[axis]);
    ret->shape =
        arena_printf(py->arena, "(%s%s)", buffer_text(&shape), tensor.array.rank == 1 ? "," : "");
    ret->dtype = tensor.array.dtype;
}

void collectives_read(struct capture *capture, struct thread *thread)
{
    struct cpython *py = &capture->python;
    const struct python_frame *call = find_call(&thread->python);
    int64_t is_async = 0;
    if (!call || thread->stack.gil == GIL_HOLDS ||
        (object_integer(py, argument(py, call, "async_op"), &is_async) && is_async))
        return;
    struct collective *collective = arena_alloc(capture->arena, sizeof(*collective));
    collective->call = call->code->name;
    uint64_t members = read_group(py, call, collective);
    if (collective_direction(collective))
        read_partner(py, call, members, collective);
    // A call on objects has tensors too, but they are its own.
    if (!strstr(collective->call, "_object"))
        read_tensor(py, call, collective);
    // Each rank of an all_to_all may give a part of its own size.
    if (text_starts_with(collective->call, "all_to_all") &&
        (object_or_null(py, argument(py, call, "input_split_sizes")) ||
         object_or_null(py, argument(py, call, "output_split_sizes"))))
        collective->shape = NULL;
    thread->stack.collective = collective;
}

/** The outermost such call is the one that the user knows. NULL if there is none. */
static const char *find_native_call(const struct stack *stack)
{
    const char *call = NULL;
    vector_each (frame, &stack->frames) {
        if (frame->kind == FRAME_PYTHON)
            break;
        if (frame->function && strchr("cMP", *frame->function) &&
            text_matches_any(frame->function, native_calls))
            call = frame->function + text_starts_with(frame->function, "PMPI_");
    }
    return call;
}

void collectives_complete(struct thread *thread)
{
    struct stack *stack = &thread->stack;
    if (stack->wait.kind == WAIT_GPU)
        stack->wait.collective = stack->collective;
    // A poll or a read on a socket is just how the library waits.
    enum wait_kind kind = stack->wait.kind;
    if (kind && kind != WAIT_SOCKET && kind != WAIT_PIPE && (kind != WAIT_IO || stack->wait.name))
        return;
    const char *call = stack->collective ? stack->collective->call : find_native_call(stack);
    if (call)
        stack->wait = (struct wait_record){
            .kind = WAIT_COLLECTIVE, .name = call, .collective = stack->collective};
}
