#include "supervise/crash_handlers.h"

#include <string.h>
#include <sys/syscall.h>

#include "supervise/crash_report.h"
#include "unwinder/support/process.h"
#include "unwinder/target/live/stopped_call.h"

/** Another thread may be about to mend what faults, and a handler may print a long backtrace. */
enum { REPEATING_MS = 1000, HANDLING_MS = 5000 };

struct followed_fault {
    int tid;
    siginfo_t info;
    struct registers registers; // at the fault
    enum { IN_HANDLER, RETURNING, BACK_AT_FAULT, REPORTED } state;
    int64_t first_time, last_time; // of faults that differ in nothing, with only returns between
};

static struct followed_fault *find(const struct crash_handlers *handlers, int tid)
{
    vector_each (fault, &handlers->followed)
        if (fault->tid == tid)
            return fault;
    return NULL;
}

bool crash_handlers_follow(const struct crash_handlers *handlers, int tid)
{
    const struct followed_fault *fault = find(handlers, tid);
    return fault && fault->state != REPORTED;
}

void crash_handlers_forget(struct crash_handlers *handlers, int tid)
{
    struct followed_fault *fault = find(handlers, tid);
    if (fault)
        *fault = handlers->followed.items[--handlers->followed.count];
}

static void report(const struct crash_handlers *handlers, struct followed_fault *fault,
                   enum handling handling)
{
    crash_report_handled(handlers->options, fault->tid, &fault->info, handling,
                         fault->registers.value[REGISTER_PC]);
    fault->state = REPORTED;
}

static bool are_equal(const struct registers *a, const struct registers *b)
{
    return memcmp(a->value, b->value, sizeof(a->value)) == 0;
}

void crash_handlers_note_fault(struct crash_handlers *handlers, int tid, const siginfo_t *info)
{
    struct stopped_call stopped;
    if (!stopped_call_read(tid, &stopped))
        return;
    int64_t now = process_now_ms();
    struct followed_fault *fault = find(handlers, tid);
    if (!fault || fault->state < BACK_AT_FAULT ||
        !are_equal(&fault->registers, &stopped.call.registers))
        *(fault = fault ? fault : vector_push(&handlers->arena, &handlers->followed)) =
            (struct followed_fault){tid, *info, stopped.call.registers, .first_time = now};
    if (fault->state == REPORTED)
        return;
    fault->state = IN_HANDLER;
    fault->last_time = now;
    if (now - fault->first_time >= REPEATING_MS)
        report(handlers, fault, HANDLING_RETURNS);
}

/** A signal that dumps core is reported when it comes. */
static bool ends_process(const struct system_call *call)
{
    int sent = call->number == SYS_kill     ? (int)system_call_argument(call, 1)
               : call->number == SYS_tgkill ? (int)system_call_argument(call, 2)
                                            : 0;
    return call->number == SYS_exit_group || sent == SIGKILL || sent == SIGTERM;
}

void crash_handlers_note_call(struct crash_handlers *handlers, int tid)
{
    struct followed_fault *fault = find(handlers, tid);
    struct stopped_call stopped;
    if (!fault || fault->state == REPORTED || !stopped_call_read(tid, &stopped))
        return;
    if (fault->state == RETURNING &&
        stopped.call.registers.value[REGISTER_PC] == fault->registers.value[REGISTER_PC])
        fault->state = BACK_AT_FAULT;
    else if (fault->state != IN_HANDLER)
        crash_handlers_forget(handlers, tid);
    else if (stopped.is_starting && stopped.call.number == SYS_rt_sigreturn)
        fault->state = RETURNING;
    else if (stopped.is_starting && ends_process(&stopped.call))
        report(handlers, fault, HANDLING_EXITS);
}

void crash_handlers_check(struct crash_handlers *handlers)
{
    vector_each (fault, &handlers->followed)
        if (fault->state == IN_HANDLER && process_now_ms() - fault->last_time >= HANDLING_MS)
            report(handlers, fault, HANDLING_STUCK);
}
