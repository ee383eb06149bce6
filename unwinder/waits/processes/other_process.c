#include "unwinder/waits/processes/other_process.h"

#include "unwinder/cpython/threads.h"
#include "unwinder/target/proc/procfs.h"

struct other_process *other_process_read(struct target *target)
{
    struct other_process *process = memory_zeroed(sizeof(*process));
    struct cpython *py = &process->python;
    process->program = program_create(target);
    program_find_python(process->program, &process->arena, py);
    if (py->state != CPYTHON_RUNNING)
        return process;
    struct thread_states states = {0};
    struct address_map names = {0};
    threads_read(py, &states);
    threads_read_names(py, &states, &names);
    vector_each (state, &states.list) {
        struct other_thread *thread = vector_push(&process->arena, &process->threads);
        thread->ident = state->ident;
        thread->name = address_map_get(&names, state->ident);
        struct frames_start start = {.cframe =
                                         cpython_field(py, state->address, py->at.thread_cframe)};
        frames_read(py, state->address, start, &thread->python);
    }
    return process;
}

void other_process_destroy(struct other_process *process)
{
    if (!process)
        return;
    program_destroy(process->program);
    arena_deinit(&process->arena);
    free(process);
}

int other_process_tid(struct other_process *process, uint64_t ident)
{
    struct target *target = process->program->target;
    struct numbers tids = {0};
    uint64_t inner;
    procfs_each (task, "/proc/%d/task", target->pid)
        *vector_push(&process->arena, &tids) = task.number;
    if (tids.count == 1 && process->threads.count == 1 && process->threads.items[0].ident == ident)
        return tids.items[0];
    if (!target_read_integer(target, ident + target->arch->pthread_tid_offset, 4, &inner))
        return 0;
    bool in_namespace = procfs_inner_id(target->pid, "NSpid", target->pid) != target->pid;
    vector_each (tid, &tids)
        if ((in_namespace ? procfs_inner_id(*tid, "NSpid", *tid) : *tid) == (int)inner)
            return *tid;
    return 0;
}
