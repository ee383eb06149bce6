#include "cli/tracer.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/output.h"
#include "cli/reading.h"
#include "report/json.h"
#include "unwinder/support/process.h"
#include "unwinder/target/files.h"
#include "unwinder/target/live.h"
#include "unwinder/target/procfs.h"

enum { REPORT_TIMEOUT_S = 120 };

int tracer_seize(pid_t command)
{
    long events = PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK;
    return syscall(SYS_ptrace, PTRACE_SEIZE, command, 0, events) == 0 ? 0 : errno;
}

/** The kernel has already reset the action of a trap that is blocked or ignored. */
static bool is_fatal_fault(int tid, int number)
{
    if (number != SIGSEGV && number != SIGBUS && number != SIGILL && number != SIGFPE &&
        number != SIGABRT && number != SIGTRAP && number != SIGSYS)
        return false;
    AUTO_BUFFER struct buffer status = {0};
    procfs_read(tid, "status", &status);
    uint64_t survived = strtoull(procfs_status_field(&status, "SigCgt"), NULL, 16) |
                        strtoull(procfs_status_field(&status, "SigIgn"), NULL, 16);
    return !(survived >> (number - 1) & 1);
}

static void print_report(struct target *target, const struct options *options)
{
    struct reading reading = {0};
    error_destroy(
        reading_make(target, NULL, options, reading_wants_colour(STDERR_FILENO), &reading));
    if (options->format == FORMAT_TEXT)
        fputs("pyframes: a process has crashed\n", stderr);
    struct output output = {.options = options, .fd = STDERR_FILENO};
    output_add(&output,
               (struct json_span){reading.report.data, reading.report.data + reading.report.size});
    output_finish(&output);
    buffer_write_fd(&reading.messages, STDERR_FILENO);
    reading_deinit(&reading);
}

static void report(int tid, const struct options *options)
{
    siginfo_t info = {0};
    struct target *target;
    syscall(SYS_ptrace, PTRACE_GETSIGINFO, tid, 0, &info);
    struct error *error = live_open_traced(tid, &options->paths, &target);
    if (error) {
        error_report(error);
        return;
    }
    target_note_signal(target, tid, info.si_signo, info.si_code, (uintptr_t)info.si_addr);
    // In a child, so that nothing in the target can take the tracer down.
    pid_t reader = fork();
    if (reader == 0) {
        alarm(options->timeout > 0 ? (unsigned)options->timeout + 1 : REPORT_TIMEOUT_S);
        print_report(target, options);
        _exit(EXIT_SUCCESS);
    }
    int status = 1;
    if (reader < 0 || waitpid(reader, &status, 0) != reader || status)
        error_report(error_create("process %d has crashed, and could not be read", target->pid));
    target_destroy(target);
}

static bool stops_the_group(int number)
{
    return number == SIGSTOP || number == SIGTSTP || number == SIGTTIN || number == SIGTTOU;
}

static void resume(int tid, int status, const struct options *options)
{
    int number = status & 0xff, event = status >> 8;
    if (!event && is_fatal_fault(tid, number))
        report(tid, options);
    if (event == PTRACE_EVENT_STOP && stops_the_group(number))
        syscall(SYS_ptrace, PTRACE_LISTEN, tid, 0, 0);
    else
        syscall(SYS_ptrace, PTRACE_CONT, tid, 0, event ? 0L : (long)number);
}

void tracer_serve(pid_t command, const struct options *options)
{
    // Whoever reads the command's output must see its end when the command closes it.
    process_keep_only(STDERR_FILENO);
    prctl(PR_SET_NAME, LIVE_TRACER_NAME);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
    // A batch system signals all of a job's processes, and the job may outlive that.
    const int spared[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
    for (size_t i = 0; i < COUNT_OF(spared); i++)
        signal(spared[i], SIG_IGN);
    files_raise_limit();

    // WNOWAIT leaves a signal with the kernel, which delivers it even if we are killed.
    siginfo_t event;
    while (waitid(P_ALL, 0, &event, WEXITED | WSTOPPED | WNOWAIT | __WALL) == 0) {
        if (event.si_code == CLD_TRAPPED || event.si_code == CLD_STOPPED) {
            resume(event.si_pid, event.si_status, options);
            continue;
        }
        waitpid(event.si_pid, NULL, __WALL);
        if (event.si_pid == command)
            return;
    }
}
