#include "debugger/control/breakpoints/inferior.h"

#include "debugger/gdb/channel.h"
#include "debugger/gdb/debuggee.h"
#include "debugger/gdb/described_target.h"
#include "debugger/gdb/pages.h"
#include "debugger/trampoline/traced_thread.h"
#include "unwinder/cpython/dict.h"
#include "unwinder/cpython/object.h"
#include "unwinder/image/debug_file.h"
#include "unwinder/image/symbols.h"
#include "unwinder/target/proc/procfs.h"

static void start_instant(struct inferior *inferior)
{
    arena_deinit(&inferior->arena);
    inferior->py = (struct cpython){0};
    inferior->states = (struct thread_states){0};
    debug_file_allow_download(false);
    if (inferior->program)
        program_find_python(inferior->program, &inferior->arena, &inferior->py);
}

static void take_target(struct inferior *inferior, struct target *target)
{
    target->progress = channel_progress;
    if (inferior->program)
        program_update(inferior->program, target);
    else
        inferior->program = program_create(target);
    inferior->target = target;
}

void inferior_open(struct inferior *inferior, struct request *request)
{
    struct target *target = debugger_open(
        &(struct debugger_description){.inferior = request->inferior,
                                       .is_local = true,
                                       .may_reuse_mappings = true,
                                       .threads = request_section(request, "threads")},
        pages_read);
    if (request->can_read && target->threads.count && debuggee_is_traced(target->pid) &&
        traced_thread_read(target, target->threads.items->tid, &inferior->thread)) {
        take_target(inferior, target);
    } else {
        target_destroy(target);
        program_destroy(inferior->program);
        inferior->program = NULL;
        inferior->target = NULL;
    }
    inferior->has_other_target = request->thread && !inferior->program;
    start_instant(inferior);
}

static bool try_thread(struct inferior *inferior, int tid, const struct registers *frame)
{
    struct target_thread thread;
    if (tid <= 0 || !traced_thread_read(inferior->target, tid, &thread) ||
        thread.registers.value[REGISTER_SP] != frame->value[REGISTER_SP])
        return false;
    inferior->thread = thread;
    return true;
}

bool inferior_resume(struct inferior *inferior, const struct registers *frame)
{
    if (!inferior->program)
        return false;
    bool is_found = try_thread(inferior, inferior->thread.tid, frame);
    if (!is_found)
        procfs_each (task, "/proc/%d/task", inferior->target->pid)
            if ((is_found = try_thread(inferior, task.number, frame)))
                break;
    target_forget_memory(inferior->target);
    static struct pages_habit habit;
    pages_start_stop(inferior->target, &habit);
    start_instant(inferior);
    return is_found;
}

bool inferior_follow_fork(struct inferior *inferior, uint64_t address)
{
    struct debuggee child;
    if (!inferior->program || !debuggee_open(address, &child))
        return false;
    take_target(inferior, child.target);
    return true;
}

uint64_t inferior_symbol(struct inferior *inferior, const char *name)
{
    struct symbol symbol = {0};
    symbols_find_exported(inferior->py.module, name, &symbol);
    return symbol.address;
}

uint64_t inferior_builtin(struct inferior *inferior, const char *module, const char *name)
{
    struct cpython *py = &inferior->py;
    uint64_t function = dict_lookup(py, threads_module_globals(py, module), name);
    return object_is(py, function, OBJECT_BUILTIN)
               ? cpython_field(py, cpython_field(py, function, py->at.builtin_definition), 8)
               : 0;
}

const struct thread_states *inferior_states(struct inferior *inferior)
{
    if (!inferior->states.list.count && inferior_runs_python(inferior))
        threads_read(&inferior->py, &inferior->states);
    return &inferior->states;
}

const struct thread_state *inferior_state(struct inferior *inferior)
{
    const struct thread_state *found = NULL;
    // A thread has one for each interpreter that it has run in.
    vector_each (state, &inferior_states(inferior)->list)
        if (state->ident == inferior->thread.thread_pointer && (!found || state->holds_gil))
            found = state;
    return found;
}

struct python_stack inferior_frames_of(struct cpython *py, uint64_t state)
{
    struct python_stack stack = {0};
    frames_read(py, state,
                (struct frames_start){.cframe = cpython_field(py, state, py->at.thread_cframe)},
                &stack);
    py->target->frames_read = 0;
    return stack;
}

struct python_stack inferior_frames(struct inferior *inferior)
{
    const struct thread_state *state = inferior_state(inferior);
    return state ? inferior_frames_of(&inferior->py, state->address) : (struct python_stack){0};
}

uint64_t inferior_frame_slot(struct inferior *inferior, uint64_t state)
{
    const struct offsets *at = &inferior->py.at;
    return at->thread_cframe == LAYOUT_ABSENT
               ? state + at->thread_frame
               : cpython_field(&inferior->py, state, at->thread_cframe) + at->cframe_frame;
}

int inferior_last_unit(struct inferior *inferior, uint64_t frame, uint64_t instructions)
{
    struct cpython *py = &inferior->py;
    if (!cpython_since(py, 3, 11))
        return (int32_t)cpython_small_field(py, frame, py->at.frame_instruction, 4);
    return (int)((int64_t)(cpython_field(py, frame, py->at.frame_instruction) - instructions) / 2);
}
