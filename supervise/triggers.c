#include "supervise/triggers.h"

#include <sys/param.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/arguments/signal_names.h"
#include "supervise/traced.h"
#include "unwinder/support/process.h"
#include "unwinder/target/proc/procfs.h"

enum { VOLLEY_MS = 1000, SHUTDOWN_MS = 60000 };

static const struct watch_options *options_of(const struct triggers *triggers)
{
    return &triggers->report.options->watch;
}

static bool is_wanted(const struct triggers *triggers, int number)
{
    return number > 0 && number <= 64 && options_of(triggers)->signals >> (number - 1) & 1;
}

/** The signals that the tracer waits for itself. Its readers need SIGALRM for their time limits. */
static sigset_t wanted_signals(const struct triggers *triggers)
{
    sigset_t set;
    sigemptyset(&set);
    for (int number = 1; number < NSIG; number++)
        if (is_wanted(triggers, number) && number != SIGALRM)
            sigaddset(&set, number);
    return set;
}

void triggers_start(struct triggers *triggers)
{
    const struct watch_options *options = options_of(triggers);
    if (options->after > 0)
        triggers->due_time = process_now_ms() + (int64_t)(options->after * 1000);
    if (options->silence > 0)
        silence_start(&triggers->silence, triggers->report.command, options->silence);
    sigset_t wanted = wanted_signals(triggers);
    sigprocmask(SIG_BLOCK, &wanted, NULL);
}

static void report(struct triggers *triggers, const char *reason, bool may_end)
{
    if (options_of(triggers)->silence > 0 && !triggers->writer)
        silence_pause(&triggers->silence);
    pid_t writer = tree_report_start(&triggers->report, reason, may_end);
    triggers->writer = MAX(writer, 0);
}

static void report_on_time(struct triggers *triggers, const char *what, double seconds)
{
    AUTO_FREE char *reason =
        memory_printf("%s %g second%s", what, seconds, seconds == 1 ? "" : "s");
    report(triggers, reason, false);
}

void triggers_check(struct triggers *triggers)
{
    const struct watch_options *options = options_of(triggers);
    if (triggers->writer)
        return;
    if (triggers->due_time && process_now_ms() >= triggers->due_time) {
        triggers->due_time = 0;
        report_on_time(triggers, "the command is still running after", options->after);
    } else if (options->silence > 0 && silence_is_due(&triggers->silence)) {
        report_on_time(triggers, "the command has printed nothing for", options->silence);
    }
}

/** Whether the signal means nothing of itself, and so may be sent only to ask for a report. */
static bool is_request(int number)
{
    return number == SIGUSR1 || number == SIGUSR2 || number >= SIGRTMIN;
}

static void report_on_signal(struct triggers *triggers, int number, pid_t receiver)
{
    struct volley *volley = &triggers->volleys[number];
    if (process_now_ms() >= volley->end ||
        (is_request(number) && address_map_get(&volley->receivers, receiver))) {
        AUTO_FREE char *name = signal_names_print(number);
        AUTO_FREE char *reason = memory_printf("the job was sent %s", name);
        report(triggers, reason, true);
        arena_deinit(&volley->arena);
        *volley = (struct volley){.end = process_now_ms() +
                                         (is_request(number) ? VOLLEY_MS : SHUTDOWN_MS)};
    }
    address_map_put(&volley->arena, &volley->receivers, receiver, volley);
}

void triggers_wait(struct triggers *triggers, int64_t end)
{
    int64_t now = process_now_ms();
    if (!triggers->writer && triggers->due_time)
        end = MIN(end, triggers->due_time);
    if (!triggers->writer && options_of(triggers)->silence > 0)
        end = MIN(end, triggers->silence.next_check);
    int64_t left = MAX(end - now, 0);
    sigset_t signals = wanted_signals(triggers);
    sigaddset(&signals, SIGCHLD);
    int number =
        sigtimedwait(&signals, NULL, &(struct timespec){left / 1000, left % 1000 * 1000000});
    if (is_wanted(triggers, number))
        report_on_signal(triggers, number, getpid());
}

bool triggers_note_signal(struct triggers *triggers, int tid, const siginfo_t *info)
{
    int number = info->si_signo;
    if (!is_wanted(triggers, number))
        return false;
    pid_t receiver = (pid_t)procfs_status_number(tid, "Tgid");
    // A job ends its own workers with SIGTERM.
    if (info->si_code <= 0 && traced_includes(info->si_pid) && receiver != triggers->report.command)
        return false;
    report_on_signal(triggers, number, receiver);
    return is_request(number);
}

void triggers_note_exit(struct triggers *triggers, pid_t pid)
{
    if (pid != triggers->writer)
        return;
    triggers->writer = 0;
    if (options_of(triggers)->silence > 0)
        silence_resume(&triggers->silence);
}

void triggers_deinit(struct triggers *triggers)
{
    for (int number = 0; number < NSIG; number++)
        arena_deinit(&triggers->volleys[number].arena);
}
