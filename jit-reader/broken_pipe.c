#include "jit-reader/broken_pipe.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>

static void on_broken_pipe(int number)
{
    int saved_errno = errno;
    struct pollfd outputs[] = {{.fd = STDOUT_FILENO}, {.fd = STDERR_FILENO}};
    if (poll(outputs, 2, 0) > 0 &&
        (outputs[0].revents | outputs[1].revents) & (POLLERR | POLLHUP)) {
        signal(number, SIG_DFL);
        raise(number);
    }
    errno = saved_errno;
}

void broken_pipe_survive(void)
{
    struct sigaction action;
    if (sigaction(SIGPIPE, NULL, &action) == 0 && action.sa_handler == SIG_DFL)
        sigaction(SIGPIPE,
                  &(struct sigaction){.sa_handler = on_broken_pipe, .sa_flags = SA_RESTART}, NULL);
}
