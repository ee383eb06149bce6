#include "supervise/crash_report.h"

#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "collect/output.h"
#include "collect/reading.h"
#include "supervise/report_file.h"
#include "unwinder/support/quarantine.h"
#include "unwinder/target/live/live.h"
#include "unwinder/target/proc/sandbox.h"

enum { REPORT_TIMEOUT_S = 120, EXIT_NO_CRASH = 3 };

static bool has_seen_crash;

static int64_t microseconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

/** Fails if the process turns out not to have crashed. */
static bool print_report(struct target *target, const struct options *options)
{
    int pid = target->pid;
    struct reading reading = {0};
    bool has_colour = !options->watch.output && reading_wants_colour(STDERR_FILENO);
    struct snapshot *snapshot;
    struct error *error = reading_take(target, NULL, options, &snapshot, &reading.messages);
    if (error)
        error_format(error, &reading.messages);
    error_destroy(error);
    if (!snapshot->evidence.signal.number)
        return false;
    reading_report(snapshot, options, has_colour, &reading);
    struct report_file file;
    report_file_open(&file, options, pid, "a process has crashed");
    struct output output = {.options = options, .fd = file.fd};
    output_set_source(&output, NULL, false);
    output_add(&output, &reading.report);
    output_finish(&output);
    report_file_close(&file);
    buffer_write_fd(&reading.messages, STDERR_FILENO);
    reading_deinit(&reading);
    return true;
}

/** In a child, so that nothing in the target can take the tracer down. */
static void read_in_child(struct target *target, const struct options *options)
{
    pid_t reader = fork();
    if (reader == 0) {
        alarm(options->timeout > 0 ? (unsigned)options->timeout + 1 : REPORT_TIMEOUT_S);
        quarantine_fork_reader();
        _exit(print_report(target, options) ? EXIT_SUCCESS : EXIT_NO_CRASH);
    }
    int status = 1;
    if (reader > 0)
        waitpid(reader, &status, 0);
    bool has_crashed = !WIFEXITED(status) || WEXITSTATUS(status) != EXIT_NO_CRASH;
    has_seen_crash |= has_crashed;
    if (has_crashed && status)
        error_report(error_create("process %d has crashed, and could not be read", target->pid));
    target_destroy(target);
}

void crash_report(const struct options *options, int tid, const siginfo_t *info)
{
    struct target *target;
    int64_t time = microseconds_now();
    has_seen_crash = true;
    struct error *error = live_open_traced(tid, &options->paths, &target);
    if (error) {
        error_report(error);
        syscall(SYS_ptrace, PTRACE_DETACH, tid, 0, (long)info->si_signo);
        return;
    }
    target_note_signal(target, tid, info->si_signo, info->si_code, (uintptr_t)info->si_addr);
    target->signal.time = time;
    if (sandbox_hides_calls())
        target_warn(target, "this kernel does not say whether the program handles that signal: if "
                            "it does, it may go on, and is no longer watched");
    read_in_child(target, options);
}

void crash_report_handled(const struct options *options, int tid, const siginfo_t *info,
                          enum handling handling, uint64_t pc)
{
    struct target *target;
    struct error *error = live_open_watched(tid, &options->paths, &target);
    if (error) {
        error_report(error);
        return;
    }
    target_note_signal(target, tid, info->si_signo, info->si_code, (uintptr_t)info->si_addr);
    target->signal.handling = handling;
    target->signal.pc = pc;
    target->signal.time = microseconds_now();
    read_in_child(target, options);
}

bool crash_report_has_seen_any(void)
{
    return has_seen_crash;
}
