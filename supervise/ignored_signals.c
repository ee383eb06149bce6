#include "supervise/ignored_signals.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "unwinder/support/process.h"
#include "unwinder/target/live/resumed_call.h"
#include "unwinder/target/proc/procfs.h"

/** A timeout that such a signal interrupts ends up to this much late, and never early. */
enum { SAMPLE_MS = 50 };

struct signalled_thread {
    int tid;
    bool is_listed; // in `threads`
    bool is_gone;
    bool is_interrupted;       // by ignored_signals_stop_woken()
    long sleeps;               // how often it had blocked, at the last sample that found it asleep
    int64_t asleep_since;      // the first sample with that count; 0 before any
    struct resumed_call *call; // NULL unless it is being resumed
};

static struct signalled_thread *thread_of(struct ignored_signals *signals, int tid)
{
    struct signalled_thread *thread = address_map_get(&signals->by_tid, tid);
    if (!thread)
        address_map_put(&signals->arena, &signals->by_tid, tid,
                        thread = arena_alloc(&signals->arena, sizeof(*thread)));
    if (!thread->is_listed)
        *vector_push(&signals->arena, &signals->threads) = thread;
    if (!thread->is_listed || thread->is_gone)
        *thread = (struct signalled_thread){.tid = tid, .is_listed = true};
    return thread;
}

void ignored_signals_expect(struct ignored_signals *signals, int tid)
{
    thread_of(signals, tid);
}

static void end_call(struct signalled_thread *thread)
{
    free(thread->call);
    thread->call = NULL;
}

void ignored_signals_forget(struct ignored_signals *signals, int tid)
{
    struct signalled_thread *thread = address_map_get(&signals->by_tid, tid);
    if (thread) {
        end_call(thread);
        thread->is_gone = true;
    }
}

static long sleeps_in(const struct buffer *status)
{
    return strtol(procfs_status_field(status, "voluntary_ctxt_switches"), NULL, 10);
}

/** Whether the signal, or a handler that has just returned, rightly interrupts the thread's call.
 */
static bool is_rightly_interrupted(struct ignored_signals *signals, int tid, bool is_handled)
{
    uint64_t hash = stopped_call_hash(tid);
    bool follows_handler = address_map_get(&signals->handled, hash) == signals;
    if (hash && (is_handled || follows_handler))
        address_map_put(&signals->arena, &signals->handled, hash,
                        is_handled ? (void *)signals : "");
    return is_handled || follows_handler;
}

bool ignored_signals_note_stop(struct ignored_signals *signals, int tid, int number,
                               bool is_dropped)
{
    struct signalled_thread *thread = address_map_get(&signals->by_tid, tid);
    if (thread && thread->call) {
        enum resumed_state state = resumed_call_follow(tid, thread->call);
        // The signal that interrupted the call may go to another thread, so no stop need follow.
        // If one does, it comes before the call has begun again, and can still end it.
        if (state == RESUMED_RUNS ||
            (state == RESUMED_INTERRUPTED && !number && resumed_call_begin(tid, 0, thread->call)))
            return true;
        if (state == RESUMED_ENDED || !number)
            end_call(thread);
    }
    AUTO_BUFFER struct buffer status = {0};
    if (!number || !procfs_read(tid, "status", &status))
        return false;
    // Where /proc does not show the handlers, the kernel is left to decide on a restart.
    if (!is_dropped && !*procfs_status_field(&status, "SigCgt")) {
        stopped_call_undo_stop(tid, true);
        return false;
    }
    // SIGPIPE comes from the call itself, which has ended as it would have anyway.
    if (is_rightly_interrupted(
            signals, tid,
            !is_dropped && (number == SIGPIPE || !procfs_ignores_signal(&status, number)))) {
        if (thread)
            end_call(thread);
        return false;
    }
    // The kernel does not say when a call began. If the thread has blocked only for this stop since
    // a sample, it was in the call then.
    thread = thread_of(signals, tid);
    int64_t start = thread->call ? 0
                    : thread->asleep_since && sleeps_in(&status) == thread->sleeps + 1
                        ? thread->asleep_since
                        : process_now_ms() + 1;
    thread->call = thread->call ? thread->call : memory_zeroed(sizeof(*thread->call));
    if (!resumed_call_begin(tid, start, thread->call))
        end_call(thread);
    return thread->call;
}

/** Whether the thread could take a signal that was sent to its process, and that has no handler. */
static bool may_take_signal(int tid)
{
    enum { PEEK_SIGNALS = 0x4209, PEEK_SHARED = 1 }; // glibc 2.17 lacks PTRACE_PEEKSIGINFO
    struct {
        uint64_t first;
        uint32_t flags, count;
    } which = {.flags = PEEK_SHARED, .count = 1};
    AUTO_BUFFER struct buffer status = {0};
    if (syscall(SYS_ptrace, PEEK_SIGNALS, tid, &which, &(siginfo_t){0}) <= 0 ||
        !procfs_read(tid, "status", &status))
        return false;
    return procfs_signals(&status, "ShdPnd") & ~procfs_signals(&status, "SigBlk") &
           ~procfs_signals(&status, "SigCgt");
}

void ignored_signals_stop_woken(struct ignored_signals *signals, int tid)
{
    struct signalled_thread *thread = address_map_get(&signals->by_tid, tid);
    // Two threads could otherwise stop each other for ever, with neither taking the signal.
    if (thread && thread->is_interrupted) {
        thread->is_interrupted = false;
    } else if (may_take_signal(tid)) {
        procfs_each (other, "/proc/%d/task", tid)
            if (strchr("RD", procfs_state(other.number)))
                thread_of(signals, other.number)->is_interrupted =
                    syscall(SYS_ptrace, PTRACE_INTERRUPT, other.number, 0, 0) == 0;
    }
}

static void sample(struct signalled_thread *thread)
{
    AUTO_BUFFER struct buffer status = {0};
    procfs_read(thread->tid, "status", &status);
    // A thread that is awake may be on its way to its stop at a signal.
    if (*procfs_status_field(&status, "State") == 'S' &&
        (!thread->asleep_since || sleeps_in(&status) != thread->sleeps)) {
        thread->asleep_since = process_now_ms() + 1;
        thread->sleeps = sleeps_in(&status);
    }
}

int64_t ignored_signals_check(struct ignored_signals *signals)
{
    int64_t now = process_now_ms();
    if (now < signals->next_sample)
        return signals->next_sample;
    size_t kept = 0;
    // A sample costs some 20 microseconds, so this takes about 2% of a processor at the most.
    signals->next_sample = now + MAX(SAMPLE_MS, (int64_t)signals->threads.count);
    vector_each (entry, &signals->threads) {
        struct signalled_thread *thread = *entry;
        if (!(thread->is_listed = !thread->is_gone))
            continue;
        signals->threads.items[kept++] = thread;
        int64_t deadline = thread->call ? thread->call->deadline : 0;
        if (!thread->call)
            sample(thread);
        else if (deadline && now >= deadline)
            syscall(SYS_ptrace, PTRACE_INTERRUPT, thread->tid, 0, 0);
        else if (deadline)
            signals->next_sample = MIN(signals->next_sample, deadline);
    }
    signals->threads.count = kept;
    return signals->next_sample;
}
