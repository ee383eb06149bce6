#include "cuda/stacks.h"

#include <inttypes.h>

#include "cuda/codes.h"
#include "unwinder/support/source_path.h"
#include "unwinder/support/text.h"

enum { MAX_GROUPS = 10000, MAX_FRAMES = 200000 };

struct group {
    struct stack stack; // first, so that a pointer to it is one to the group
    struct gpu_thread thread;
    struct gpu_grid grid;
    size_t last_warp;
};

/** What is at one address. */
struct place {
    const struct cubin_function *function; // NULL if no module has it
    struct stack frames;
    bool follows_stop;
};

static const struct place *place_at(struct gpu_stacks *stacks, uint32_t device, uint64_t address)
{
    struct arena *arena = stacks->capture->arena;
    uint64_t key = address ^ (uint64_t)device << 56;
    struct place *place = address_map_get(&stacks->places, key);
    if (place)
        return place;
    place = arena_alloc(arena, sizeof(*place));
    address_map_put(arena, &stacks->places, key, place);
    vector_each (cubin, &stacks->cubins) {
        if ((place->function = cubin_function_at(cubin, address))) {
            cubin_describe(arena, cubin, place->function, address, stacks->capture->main_module,
                           &place->frames);
            place->follows_stop = cubin_follows_stop(cubin, place->function, address);
            return place;
        }
    }
    *vector_push(arena, &place->frames.frames) = (struct frame){.kind = FRAME_CUDA};
    return place;
}

uint64_t gpu_stacks_function_start(struct gpu_stacks *stacks, uint32_t device, uint64_t address)
{
    const struct cubin_function *function = place_at(stacks, device, address)->function;
    return function ? function->address : 0;
}

/** The place of the lane's frame at `level`. A return address follows its call. */
static const struct place *place_of_level(struct gpu_stacks *stacks, const struct gpu_lane *lane,
                                          size_t level)
{
    return place_at(stacks, lane->place.device, level ? lane->callers[level - 1] - 1 : lane->pc);
}

static void add_frames(struct gpu_stacks *stacks, const struct place *place, uint64_t pc,
                       bool is_drivers, struct stack *stack)
{
    vector_each (frame, &place->frames.frames) {
        struct frame *added = vector_push(stacks->capture->arena, &stack->frames);
        *added = *frame;
        added->pc = added->code = pc;
        added->role = is_drivers ? ROLE_PLUMBING : ROLE_SHOWN;
        stacks->frame_count++;
    }
}

static void add_stack(struct gpu_stacks *stacks, const struct gpu_lane *lane, struct stack *stack)
{
    // A warp that a trap or a barrier has stopped is already at the next instruction.
    const struct place *top = place_at(stacks, lane->place.device, lane->top);
    if (top->follows_stop && !lane->exception && (lane->place.is_trap || lane->place.barrier))
        top = place_at(stacks, lane->place.device, lane->top - 1);
    // The callers are those of the lane's pc, which may have left the function that faulted.
    size_t level = 0;
    while (level <= lane->depth && place_of_level(stacks, lane, level)->function != top->function)
        level++;
    add_frames(stacks, top, lane->top, level < lane->driver_depth, stack);
    if (level++ > lane->depth) {
        target_warn(stacks->capture->target,
                    "the faulting GPU thread had left the function that faulted: the frames "
                    "under that one are where it then stopped");
        level = 0;
    }
    for (; level <= lane->depth && stacks->frame_count < MAX_FRAMES; level++)
        add_frames(stacks, place_of_level(stacks, lane, level),
                   level ? lane->callers[level - 1] : lane->pc, level < lane->driver_depth, stack);
}

static const char *outermost_function(const struct stack *stack)
{
    return stack->frames.count ? stack->frames.items[stack->frames.count - 1].function : NULL;
}

/** NULL if there is no room for it. */
static struct group *add_group(struct gpu_stacks *stacks, const struct gpu_lane *lane)
{
    struct capture *capture = stacks->capture;
    struct arena *arena = capture->arena;
    // Room is kept for the faults.
    bool is_fault = lane->exception || lane->place.is_trap;
    if (stacks->found.count >= (is_fault ? 2 * MAX_GROUPS : MAX_GROUPS) ||
        (stacks->frame_count >= MAX_FRAMES && !is_fault)) {
        target_warn(capture->target,
                    "GPU stacks past the first %d, or past %d frames, are left out", MAX_GROUPS,
                    MAX_FRAMES);
        return NULL;
    }
    struct group *group = arena_alloc(arena, sizeof(*group));
    struct gpu_thread *thread = &group->thread;
    group->grid = lane->grid;
    *thread = lane->place;
    thread->entry = lane->grid.entry;
    thread->exception = lane->exception ? codes_exception_name(arena, lane->exception)
                        : is_fault      ? "SIGTRAP"
                                        : NULL;
    thread->device_name = arena_strdup(&capture->snapshot->arena, lane->place.device_name);
    thread->detail =
        lane->exception ? arena_strdup(&capture->snapshot->arena, lane->place.detail) : NULL;
    struct stack *stack = *vector_push(arena, &stacks->found) = &group->stack;
    *stack = (struct stack){.kind = STACK_GPU, .gpu = thread};
    if (!lane->has_no_pc)
        add_stack(stacks, lane, stack);
    thread->kernel = outermost_function(&place_at(stacks, thread->device, thread->entry)->frames);
    if (!thread->kernel && !thread->has_exited)
        thread->kernel = outermost_function(stack);
    return group;
}

void gpu_stacks_add(struct gpu_stacks *stacks, const struct gpu_lane *lane)
{
    const struct gpu_thread *place = &lane->place;
    uint64_t key = address_map_mix(
        place->device, place->is_trap, place->has_exited, (uintptr_t)place->barrier,
        lane->grid.entry, lane->grid.launcher_tid, lane->grid.owner_tid, lane->exception, lane->top,
        address_map_hash(lane->callers, lane->depth * sizeof(uint64_t)));
    struct group *group = address_map_get(&stacks->groups, key);
    if (!group && (group = add_group(stacks, lane)))
        address_map_put(stacks->capture->arena, &stacks->groups, key, group);
    if (!group)
        return;
    struct gpu_thread *first = &group->thread;
    if (place->order < first->order) {
        first->order = place->order;
        memcpy(first->block, place->block, sizeof(first->block));
        memcpy(first->thread, place->thread, sizeof(first->thread));
    }
    first->threads += !place->has_exited;
    first->warps += group->last_warp != stacks->warp;
    group->last_warp = stacks->warp;
}

/** The first fault is the one that cuda-gdb reports. */
static int compare_stacks(const void *left, const void *right)
{
    const struct gpu_thread *a = (*(struct stack *const *)left)->gpu,
                            *b = (*(struct stack *const *)right)->gpu;
    if (!a->exception != !b->exception)
        return a->exception ? -1 : 1;
    if (a->is_trap != b->is_trap)
        return a->is_trap ? 1 : -1;
    if (!a->exception && a->threads != b->threads)
        return a->threads > b->threads ? -1 : 1;
    if (a->device != b->device)
        return a->device < b->device ? -1 : 1;
    if (a->has_exited != b->has_exited)
        return a->has_exited ? 1 : -1;
    return (a->order > b->order) - (a->order < b->order);
}

/** A driver may know a thread by the low half of its pthread_t. */
static const struct stack *host_numbered(const struct capture *capture, uint32_t tid)
{
    vector_each (host, &capture->threads)
        if (tid && ((uint32_t)host->os.inner_tid == tid || (uint32_t)host->os.pthread == tid))
            return &host->stack;
    return NULL;
}

static bool is_started_by_driver(const struct stack *host)
{
    for (const struct frame *frame = vector_end(&host->frames); frame-- > host->frames.items;)
        if (!frame->module || !text_matches_any(text_basename(frame->module), SOURCE_PATH_LIBC))
            return frame->module && text_starts_with(text_basename(frame->module), "libcuda.so");
    return false;
}

/** Driver 580 gives its own thread, which has written the dump, for both the launcher and the
 * owner. */
static bool names_driver(const struct gpu_stacks *stacks, const struct gpu_grid *grid,
                         const struct stack *host)
{
    if (grid->launcher_tid != grid->owner_tid)
        return false;
    return host ? is_started_by_driver(host) : stacks->names_generator;
}

/** The one thread of Python's that is in a call of CUDA; or NULL. */
static const struct stack *find_caller(const struct capture *capture)
{
    const struct stack *found = NULL;
    vector_each (host, &capture->threads) {
        if (host->stack.gpu_call && host->python.frames.count && found)
            return NULL;
        found = host->stack.gpu_call && host->python.frames.count ? &host->stack : found;
    }
    return found;
}

/** The thread that launched the kernel or, if that is unknown or gone, the owner of its context. */
static void find_host(const struct gpu_stacks *stacks, struct group *group)
{
    struct capture *capture = stacks->capture;
    const struct gpu_grid *grid = &group->grid;
    struct gpu_thread *thread = &group->thread;
    const struct stack *launcher = host_numbered(capture, grid->launcher_tid),
                       *owner = host_numbered(capture, grid->owner_tid);
    if (names_driver(stacks, grid, launcher)) {
        thread->caller = find_caller(capture);
        return;
    }
    thread->host_launched = grid->launcher_tid && (launcher || !owner);
    thread->host_tid = thread->host_launched ? grid->launcher_tid : grid->owner_tid;
    group->stack.launcher = launcher ? launcher : owner;
    if (capture->threads.count && thread->host_tid && !group->stack.launcher)
        target_warn(capture->target,
                    "the GPU dump's host thread %" PRIu32
                    " is not among these: it has ended, or the dump is of another process",
                    thread->host_tid);
    else if (grid->launcher_tid && !thread->host_launched)
        target_warn(capture->target,
                    "thread %" PRIu32 ", which launched a kernel of the GPU dump, has ended",
                    grid->launcher_tid);
}

void gpu_stacks_finish(struct gpu_stacks *stacks)
{
    struct capture *capture = stacks->capture;
    vector_each (stack, &stacks->found)
        find_host(stacks, (struct group *)*stack);
    vector_sort(&stacks->found, compare_stacks);
    snapshot_insert_stacks(capture->snapshot, 0, stacks->found.items, stacks->found.count);
    if (!stacks->found.count)
        target_warn(capture->target, "the GPU dump has no threads: no kernel was running");
}
