#include "unwinder/waits/fork_waits.h"

#include "unwinder/target/live/live.h"
#include "unwinder/target/proc/procfs.h"
#include "unwinder/waits/locks/held_locks.h"
#include "unwinder/waits/native_waits.h"
#include "unwinder/waits/processes/other_process.h"

/** glibc clears this when the first thread is started, and a fork inherits that. */
static bool has_never_had_threads(struct capture *capture, const struct thread *thread)
{
    struct module *libc =
        thread->native.frames.count ? thread->native.frames.items[0].module : NULL;
    struct symbol flag;
    uint64_t value;
    return native_waits_is_libc(libc) && capture->threads.count == 1 &&
           symbols_find_exported(libc, "__libc_single_threaded", &flag) &&
           target_read_integer(capture->target, flag.address, 1, &value) && value;
}

/** Any thread that can run may have taken the lock by hand, since the fork. */
static bool all_wait_for(const struct capture *capture, const struct wait_record *wait)
{
    vector_each (thread, &capture->threads)
        if (thread->python.frames.count && thread->stack.wait.object != wait->object)
            return false;
    return true;
}

void fork_waits_mark(struct capture *capture)
{
    if (!capture->target->is_fork)
        return;
    vector_each (thread, &capture->threads) {
        struct wait_record *wait = &thread->stack.wait;
        wait->may_be_inherited =
            wait->lost_owner ||
            ((wait->kind == WAIT_LOCK || wait->kind == WAIT_ONCE) && !wait->holder &&
             !wait->suspended && !wait->has_timeout && all_wait_for(capture, wait) &&
             !has_never_had_threads(capture, thread));
    }
}

static void set_holder(struct capture *capture, struct wait_record *wait, int tid, const char *name,
                       const struct python_frame *frame)
{
    struct snapshot *snapshot = capture->snapshot;
    struct parent_thread *holder = arena_alloc(capture->arena, sizeof(*holder));
    *holder = (struct parent_thread){
        .pid = capture->target->parent, .tid = tid, .name = arena_strdup(&snapshot->arena, name)};
    if (frame)
        holder->place = (struct lock_place){
            .function = arena_strdup(&snapshot->arena, frame->code->qualified_name),
            .file = arena_strdup(&snapshot->arena, frame->code->file),
            .line = frame->line};
    wait->parent_thread = holder;
    wait->holder_is_gone = true;
}

static bool names_owner_by_tid(const struct wait_record *wait)
{
    return wait->kind == WAIT_MUTEX && !wait->type;
}

/** The parent has its own copy of the lock, at the same address. */
static void find_in_parent(struct capture *capture, struct other_process *parent,
                           struct wait_record *wait)
{
    vector_each (thread, &parent->threads) {
        struct lock_block block = {0};
        bool has_block =
            held_locks_in_stack(&parent->python, &thread->python, wait->object, &block);
        int tid = has_block || wait->lost_owner ? other_process_tid(parent, thread->ident) : 0;
        bool is_holder = !wait->lost_owner ? has_block
                         : names_owner_by_tid(wait)
                             ? tid && procfs_inner_id(tid, "NSpid", tid) == (int)wait->lost_owner
                             : thread->ident == wait->lost_owner;
        // The thread that forked is here too, with all that it held.
        if (is_holder && thread->ident != capture->threads.items[0].os.pthread)
            set_holder(capture, wait, tid, thread->name, has_block ? &block.frame : NULL);
    }
}

void fork_waits_find_holders(struct capture *capture)
{
    const size_t max_searches = 64;
    struct other_process *parent = NULL;
    size_t searches = 0;
    vector_each (thread, &capture->threads) {
        struct wait_record *wait = &thread->stack.wait;
        if (!wait->may_be_inherited || wait->parent_thread || wait->kind == WAIT_ONCE ||
            !capture->target->is_local_process || searches++ >= max_searches)
            continue;
        if (!parent)
            parent = other_process_read(live_open_running(capture->target->parent));
        // An orphan's parent is some other program.
        if (parent->python.first_interpreter == capture->python.first_interpreter)
            find_in_parent(capture, parent, wait);
    }
    other_process_destroy(parent);
}
