/**
 * `pyframes run`. This process becomes the command, so its pid, terminal, signals and exit status
 * need no forwarding. The tracer is a process apart, which the command does not know as a child.
 */
#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/tracer.h"

enum { EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127 };

static void become_tracer(int link, pid_t command, const struct options *options)
{
    setsid();
    pid_t own = getpid();
    char go;
    if (write(link, &own, sizeof(own)) != sizeof(own) || read(link, &go, 1) != 1)
        _exit(EXIT_FAILURE);
    int code = tracer_seize(command);
    if (write(link, &code, sizeof(code)) == sizeof(code) && !code)
        tracer_serve(command, options);
    _exit(EXIT_SUCCESS);
}

/** Returns 0 or an errno value. */
static int start_tracer(const struct options *options)
{
    int ends[2], code = ECHILD;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return errno;
    pid_t command = getpid(), middle = fork(), tracer;
    if (middle == 0) {
        close(ends[0]);
        if (fork() == 0)
            become_tracer(ends[1], command, options);
        _exit(EXIT_SUCCESS);
    }
    close(ends[1]);
    if (middle > 0)
        waitpid(middle, NULL, 0);
    if (read(ends[0], &tracer, sizeof(tracer)) == sizeof(tracer)) {
        // Yama lets a process trace only its descendants, and one that has named it so.
        prctl(PR_SET_PTRACER, tracer, 0, 0, 0);
        if (send(ends[0], "", 1, MSG_NOSIGNAL) != 1 ||
            read(ends[0], &code, sizeof(code)) != sizeof(code))
            code = ECHILD;
    }
    close(ends[0]);
    return code;
}

int run_main(int argc, char **argv)
{
    struct options options = {0};
    int status = options_parse(argc, argv, true, &options);
    if (status >= 0)
        return status;
    if (optind == argc)
        return usage_error("run needs a command");
    int code = start_tracer(&options);
    if (code)
        error_report(error_advise(
            error_create("warning: the command runs unwatched, as it cannot be traced: %s",
                         strerror(code)),
            "`pyframes doctor` says why; with `ulimit -c unlimited` a crash leaves a core to "
            "dump"));
    execvp(argv[optind], argv + optind);
    code = errno;
    error_report(error_advise(error_create("cannot run %s: %s", argv[optind], strerror(code)),
                              "name a program, as in `pyframes run -- python train.py`"));
    return code == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}
