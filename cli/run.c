/**
 * `pyframes run`. This process becomes the command, so its pid, terminal, signals and exit status
 * need no forwarding. The tracer is a process apart, which the command does not know as a child.
 */
#include <errno.h>
#include <getopt.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/arguments/usage.h"
#include "cli/commands.h"
#include "cli/launch/preload.h"
#include "collect/small_core.h"
#include "supervise/guard_tally.h"
#include "supervise/report_file.h"
#include "supervise/tracer.h"
#include "unwinder/target/proc/sandbox.h"

enum { EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127, TRACER_STACK_SIZE = 8 << 20 };

struct tracer_start {
    int ends[2];
    pid_t command;
    const struct options *options;
};

static int become_tracer(void *context)
{
    const struct tracer_start *start = context;
    int link = start->ends[1];
    close(start->ends[0]);
    setsid();
    pid_t own = getpid();
    char go;
    if (write(link, &own, sizeof(own)) != sizeof(own) || read(link, &go, 1) != 1)
        _exit(EXIT_FAILURE);
    int code = tracer_seize(start->command) ? 0 : errno;
    if (write(link, &code, sizeof(code)) == sizeof(code) && !code)
        tracer_serve(start->command, start->options);
    _exit(EXIT_SUCCESS);
}

static void spawn_tracer(struct tracer_start *start)
{
    int adopts_orphans = 0;
    prctl(PR_GET_CHILD_SUBREAPER, &adopts_orphans, 0, 0, 0);
    if (adopts_orphans || start->command == 1) {
        // An orphan would come back to the command. wait() passes over a child that was made with
        // no exit signal.
        char *stack = memory_resize(NULL, TRACER_STACK_SIZE);
        clone(become_tracer, stack + TRACER_STACK_SIZE, 0, start);
        free(stack);
        return;
    }
    pid_t middle = fork();
    if (middle == 0)
        _exit(fork() == 0 ? become_tracer(start) : EXIT_SUCCESS);
    if (middle > 0)
        waitpid(middle, NULL, 0);
}

static struct error *cannot_trace(int code)
{
    if (sandbox_forbids(SYS_ptrace))
        return error_advise(
            error_create("warning: the command runs unwatched, as a seccomp filter forbids ptrace"),
            SANDBOX_FIX("it"));
    return error_advise(
        error_create("warning: the command runs unwatched, as it cannot be traced: %s",
                     strerror(code)),
        "`pyframes doctor` says why; with `ulimit -c unlimited` a crash leaves a core to dump");
}

static struct error *start_tracer(const struct options *options)
{
    struct tracer_start start = {.command = getpid(), .options = options};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, start.ends) != 0)
        return cannot_trace(errno);
    spawn_tracer(&start);
    close(start.ends[1]);
    AUTO_FD int link = start.ends[0];
    pid_t tracer;
    int code;
    if (read(link, &tracer, sizeof(tracer)) != sizeof(tracer))
        return cannot_trace(ECHILD);
    if (options->watch.guard)
        guard_tally_announce(tracer);
    // Yama lets a process trace only its descendants, and one that has named it so.
    prctl(PR_SET_PTRACER, tracer, 0, 0, 0);
    if (send(link, "", 1, MSG_NOSIGNAL) != 1 || read(link, &code, sizeof(code)) != sizeof(code))
        code = ECHILD;
    return code ? cannot_trace(code) : NULL;
}

int run_main(int argc, char **argv)
{
    struct options options = {.core_naming = NAMING_IF_FREE, .tells_of_secrets = true};
    int status = options_parse(argc, argv, true, &options);
    if (status >= 0)
        return status;
    if (optind == argc)
        return usage_error("run needs a command");
    struct error *error = options.watch.output ? report_file_check(options.watch.output) : NULL;
    if (!error && options.core)
        error = small_core_check(options.core);
    if (!error && options.watch.guard)
        error = preload_guard(options.watch.guard);
    if (error) {
        error_report(error);
        return EXIT_USAGE;
    }
    error = start_tracer(&options);
    if (error)
        error_report(error);
    execvp(argv[optind], argv + optind);
    int code = errno;
    error_report(error_advise(error_create("cannot run %s: %s", argv[optind], strerror(code)),
                              "name a program, as in `pyframes run -- python train.py`"));
    return code == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}
