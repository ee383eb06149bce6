#include "unwinder/support/quarantine.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "unwinder/support/memory.h"

/** A file may take half of what a debugger waits for the worker. */
enum { DEFAULT_TIMEOUT_S = 10, LONGEST_TIMEOUT_S = 86400, HANDLER_STACK_SIZE = 64 * 1024 };

static struct quarantine *watched;
static void (*restart_reader)(void);
static const struct quarantine_scope *volatile innermost;
static struct itimerval limit, paused;

static void set_timer(const struct itimerval *time, struct itimerval *old)
{
    if (watched)
        setitimer(ITIMER_REAL, time, old);
}

static void on_signal(int number)
{
    if (!innermost || watched->count == QUARANTINE_MAX_FILES) {
        signal(number, SIG_DFL);
        raise(number);
        return;
    }
    alarm(0);
    struct quarantined_file *file = &watched->files[watched->count++];
    file->key = innermost->key;
    file->has_stalled = number == SIGALRM;
    if (*innermost->detail)
        strncpy(file->detail, *innermost->detail, sizeof(file->detail) - 1);
    restart_reader();
}

void quarantine_watch(struct quarantine *quarantine, void (*restart)(void))
{
    static char stack[HANDLER_STACK_SIZE];
    static const int numbers[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGALRM};
    const char *setting = getenv("PYFRAMES_TIMEOUT");
    long seconds = setting ? strtol(setting, NULL, 10) : 0;
    if (seconds <= 0 || seconds > LONGEST_TIMEOUT_S)
        seconds = DEFAULT_TIMEOUT_S;
    limit.it_value = (struct timeval){seconds / 2, seconds % 2 * 500000};
    watched = quarantine;
    restart_reader = restart;
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof(stack)}, NULL);
    sigset_t handled;
    sigemptyset(&handled);
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        sigaction(numbers[i], &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_ONSTACK},
                  NULL);
        sigaddset(&handled, numbers[i]);
    }
    sigprocmask(SIG_UNBLOCK, &handled, NULL);
}

static void end_reader(void)
{
    _exit(EXIT_FAILURE);
}

struct quarantine *quarantine_share(void)
{
    struct quarantine *shared =
        mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    return shared == MAP_FAILED ? NULL : shared;
}

void quarantine_unshare(struct quarantine *shared)
{
    if (shared)
        munmap(shared, sizeof(*shared));
}

void quarantine_watch_child(struct quarantine *shared)
{
    if (shared)
        quarantine_watch(shared, end_reader);
}

void quarantine_fork_reader(void)
{
    struct quarantine *shared = quarantine_share();
    pid_t parent = getpid();
    // Where no process can be made, the work is still done, unwatched.
    while (shared) {
        size_t known = shared->count;
        pid_t reader = fork();
        if (reader < 0)
            return;
        if (reader == 0) {
            prctl(PR_SET_PDEATHSIG, SIGKILL);
            if (getppid() != parent)
                end_reader();
            quarantine_watch_child(shared);
            return;
        }
        int status = -1;
        while (waitpid(reader, &status, 0) < 0 && errno == EINTR)
            continue;
        if (shared->count == known)
            _exit(WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_FAILURE);
    }
}

const struct quarantined_file *quarantine_find(uint64_t key)
{
    for (size_t i = 0; watched && i < watched->count; i++)
        if (watched->files[i].key == key)
            return &watched->files[i];
    return NULL;
}

void quarantine_enter(struct quarantine_scope *scope, uint64_t key, const char *const *detail)
{
    *scope = (struct quarantine_scope){key, detail, innermost};
    innermost = scope;
    if (!scope->outer)
        set_timer(&limit, NULL);
}

void quarantine_leave(const struct quarantine_scope *scope)
{
    if (!scope->outer)
        set_timer(&(struct itimerval){0}, NULL);
    innermost = scope->outer;
}

void quarantine_pause(void)
{
    if (innermost)
        set_timer(&(struct itimerval){0}, &paused);
}

void quarantine_resume(void)
{
    if (innermost)
        set_timer(&paused, NULL);
}
