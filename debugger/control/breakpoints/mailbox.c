#include "debugger/control/breakpoints/mailbox.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "debugger/control/breakpoints/quiet_reply.h"
#include "debugger/control/breakpoints/rows.h"
#include "debugger/gdb/channel.h"
#include "debugger/gdb/debuggee.h"
#include "debugger/gdb/processor.h"
#include "debugger/trampoline/traced_thread.h"
#include "unwinder/target/proc/procfs.h"

static bool has_shadow_stack(const struct target *target)
{
    AUTO_BUFFER struct buffer status = {0};
    procfs_read(target->pid, "status", &status);
    const char *features = procfs_status_field(&status, "x86_Thread_features");
    return memmem(features, strcspn(features, "\n"), "shstk", strlen("shstk"));
}

static const char *process_obstacle(struct inferior *inferior)
{
    if (inferior->has_other_target)
        return "that needs a live process on this machine, not a core or a remote target";
    if (!inferior->program)
        return NULL;
    if (inferior->target->arch->elf_machine != EM_X86_64)
        return arena_printf(&inferior->arena,
                            "that works on x86-64 only, and this is %s; break in C, and use py-bt",
                            inferior->target->arch->title);
    if (inferior->py.state == CPYTHON_UNSUPPORTED)
        return "this version of Python is not known";
    if (has_shadow_stack(inferior->target))
        return "the process has a shadow stack; take SHSTK out of its GLIBC_TUNABLES";
    return NULL;
}

const char *mailbox_obstacle(struct control *control)
{
    const char *obstacle = process_obstacle(&control->inferior);
    if (!obstacle && inferior_runs_python(&control->inferior) && !control->mailbox_address)
        return "the process's code has no padding that the debugger can write to";
    return obstacle;
}

bool mailbox_write(struct control *control)
{
    return traced_thread_write(control->inferior.thread.tid, control->mailbox_address,
                               &control->mailbox, sizeof(control->mailbox));
}

void mailbox_note_move(struct control *control)
{
    control->mailbox.has_moved = true;
    // gdb aborts if a thread that its own `next` is single-stepping goes on from another function.
    if (!control->step.kind &&
        channel_ask(WIRE_IS_STEPPED, control->inferior.thread.tid, NULL, 0)->size)
        control->answer = ANSWER_STOP;
}

static bool has_mark_of(struct target *target, const struct control *owner)
{
    return owner->mailbox_address &&
           target_pointer(target, owner->mailbox_address + offsetof(struct mailbox, mark)) ==
               owner->mailbox.mark;
}

static uint64_t new_mark(void)
{
    static uint32_t serial;
    return (uint64_t)getpid() << 32 | ++serial;
}

bool mailbox_is_here(struct control *control)
{
    struct inferior *inferior = &control->inferior;
    if (!inferior->program)
        return debuggee_is_traced(control->parking->pid) &&
               !strchr("ZX", procfs_state(control->parking->pid));
    if (!has_mark_of(inferior->target, control))
        return false;
    // The thread that has forked is the child's only one.
    if (control->parking->pid != inferior->target->pid &&
        control->step.ident == inferior->thread.thread_pointer)
        control->step.tid = inferior->thread.tid;
    control->parking->pid = inferior->target->pid;
    return true;
}

void mailbox_inherit(struct control *control, const struct control *parent)
{
    if (!has_mark_of(control->inferior.target, parent))
        return;
    *control->parking = *parent->parking;
    control->parking->pid = control->inferior.target->pid;
    control->mailbox_address = parent->mailbox_address;
    control->reply_address = parent->reply_address;
    control->monitor = parent->monitor;
    control->has_chosen_monitor = parent->has_chosen_monitor;
    control->mailbox.mark = new_mark();
    mailbox_write(control);
    target_forget_memory(control->inferior.target);
}

static void forget(struct control *control, struct request *request)
{
    parking_close(control->parking);
    sites_unbind(&control->sites);
    control->mailbox_address = control->reply_address = 0;
    control->step.kind = STEP_NONE;
    control->entered_tid = 0;
    control->has_chosen_monitor = control->awaits_monitor = control->has_started = false;
    control->monitor = (struct monitor_state){0};
    control->plan = (struct register_plan){0};
    control->cython = (struct cython_state){0};
    // Where another program now runs, a trampoline's address may be in the middle of its code.
    if (control->inferior.program)
        rows_unload(control, request);
}

static void set_up(struct control *control)
{
    struct inferior *inferior = &control->inferior;
    struct modules *modules = &inferior->program->modules;
    control->mailbox = (struct mailbox){.mark = new_mark()};
    if (parking_open(control->parking, modules, inferior->thread.tid))
        control->mailbox_address =
            padding_put(&control->parking->padding, modules, inferior->thread.tid,
                        &control->mailbox, sizeof(control->mailbox));
    if (!control->mailbox_address)
        parking_close(control->parking);
    else
        control->reply_address = quiet_reply_make_room(control);
    target_forget_memory(inferior->target);
}

void mailbox_follow_process(struct control *control, struct request *request, bool may_set_up)
{
    if (control->parking->pid && !mailbox_is_here(control))
        forget(control, request);
    if (may_set_up && !control->parking->pid && inferior_runs_python(&control->inferior) &&
        !process_obstacle(&control->inferior)) {
        set_up(control);
        buffer_puts(&request->reply, "_pyframes-quietly-in-c _pyframes-make-pointers\n");
    }
    if (control->inferior.program)
        processor_tell_module(control->inferior.target->arch);
}
