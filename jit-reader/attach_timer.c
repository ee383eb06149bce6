#include "jit-reader/attach_timer.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { WAIT_S = 5, TICK_NS = 100000000 };

// The kernel's timers are called directly, as old systems keep the wrappers in librt.
static int timer = -1;
static volatile sig_atomic_t real_stdin = -1, silent_end = -1, ticks;

static void set_timer(struct itimerspec when)
{
    syscall(SYS_timer_settime, timer, 0, &when, NULL);
}

static void on_tick(int number)
{
    (void)number;
    int saved_errno = errno;
    // Hold typed input back for one more tick, by when cuda-gdb has left its attach loop.
    bool has_input = real_stdin >= 0 && poll(&(struct pollfd){real_stdin, POLLIN, 0}, 1, 0) > 0;
    if (ticks++ || !has_input) {
        set_timer((struct itimerspec){0});
        if (real_stdin >= 0) {
            dup2(real_stdin, STDIN_FILENO);
            close(real_stdin);
            close(silent_end);
            real_stdin = -1;
        }
    }
    kill(getpid(), SIGCHLD);
    errno = saved_errno;
}

static void silence_stdin(void)
{
    int ends[2];
    if (real_stdin >= 0 || pipe2(ends, O_CLOEXEC) != 0)
        return;
    real_stdin = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    if (real_stdin >= 0) {
        dup2(ends[0], STDIN_FILENO);
        silent_end = ends[1];
    } else {
        close(ends[1]);
    }
    close(ends[0]);
}

void attach_timer_start(bool hold_stdin)
{
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGRTMAX - 3};
    struct sigaction action = {.sa_handler = on_tick, .sa_flags = SA_RESTART};
    if (timer < 0 && (sigaction(event.sigev_signo, &action, NULL) != 0 ||
                      syscall(SYS_timer_create, CLOCK_MONOTONIC, &event, &timer) != 0))
        return;
    ticks = 0;
    if (hold_stdin)
        silence_stdin();
    set_timer((struct itimerspec){.it_value = {WAIT_S, TICK_NS / 4}, .it_interval = {0, TICK_NS}});
}
