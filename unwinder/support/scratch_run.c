#include "unwinder/support/scratch_run.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "unwinder/support/process.h"

enum { MAX_OUTPUT = 1 << 20 };

void scratch_run_start(struct scratch_run *run, void (*body)(const void *context),
                       const void *context)
{
    int ends[2];
    *run = (struct scratch_run){.child = -1, .fd = -1, .timed_out = true};
    if (pipe2(ends, O_CLOEXEC) != 0)
        return;
    run->child = fork();
    if (run->child == 0) {
        setsid();
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        setrlimit(RLIMIT_CORE, &(struct rlimit){0});
        int out = fcntl(ends[1], F_DUPFD, STDERR_FILENO + 1);
        process_keep_only(out);
        dup2(out, STDOUT_FILENO);
        dup2(out, STDERR_FILENO);
        close(out);
        body(context);
        _exit(EXIT_SUCCESS);
    }
    close(ends[1]);
    run->fd = ends[0];
}

void scratch_run_finish(struct scratch_run *run, int64_t deadline)
{
    while (run->child > 0 && run->timed_out &&
           TEMP_FAILURE_RETRY(poll(&(struct pollfd){run->fd, POLLIN, 0}, 1,
                                   (int)MAX(deadline - process_now_ms(), 0))) > 0) {
        char block[4096];
        ssize_t size = read(run->fd, block, sizeof(block));
        run->timed_out = size > 0;
        if (size > 0)
            buffer_append(&run->output, block, size);
        if (run->output.size > MAX_OUTPUT)
            break;
    }
    memory_close_fd(&run->fd);
    if (run->child <= 0)
        return;
    // The pipe closes just before the exit.
    pid_t ended = 0;
    for (int64_t end = MAX(deadline, process_now_ms() + 50);
         !run->timed_out && !ended && process_now_ms() < end; poll(NULL, 0, !ended))
        ended = waitpid(run->child, &run->status, WNOHANG);
    if (ended)
        return;
    run->timed_out = true;
    kill(-run->child, SIGKILL);
    waitpid(run->child, NULL, WNOHANG);
}
