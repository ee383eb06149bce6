#include "unwinder/image/guard.h"

#include <errno.h>
#include <link.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#include "unwinder/support/text.h"

/** The limit is half of what a debugger waits for the worker. */
enum {
    TICK_MS = 100,
    DEFAULT_LIMIT_S = 5,
    LONGEST_LIMIT_S = 86400,
    TICKS_IN_LIBC = 10,
    HANDLER_STACK_SIZE = 64 * 1024
};

static struct guard *volatile innermost;
static volatile sig_atomic_t ticks, is_armed, cause;
static int timer, limit_ticks;
static uintptr_t libc_start, libc_end;

static void arm(void)
{
    is_armed = true;
    syscall(SYS_timer_settime, timer, 0,
            &(struct itimerspec){.it_value.tv_nsec = TICK_MS * 1000000L}, NULL);
}

static void on_tick(int number, siginfo_t *info, void *context)
{
    (void)info;
    is_armed = false;
    if (!innermost)
        return;
    // malloc() must not be left half way, so wait a little for the C library to return.
    uintptr_t pc = ((const ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
    ticks += !innermost->module->target->is_waiting;
    if (ticks > limit_ticks + (pc - libc_start < libc_end - libc_start ? TICKS_IN_LIBC : 0) &&
        !innermost->module->target->is_waiting) {
        cause = number;
        siglongjmp(innermost->jump, 1);
    }
    int saved_errno = errno;
    arm();
    errno = saved_errno;
}

static void on_fault(int number, siginfo_t *info, void *context)
{
    (void)info, (void)context;
    cause = number;
    if (innermost)
        siglongjmp(innermost->jump, 1);
    signal(number, SIG_DFL);
    raise(number);
}

static int find_libc(struct dl_phdr_info *library, size_t size, void *context)
{
    (void)size, (void)context;
    for (int i = 0;
         text_starts_with(text_basename(library->dlpi_name), "libc.so") && i < library->dlpi_phnum;
         i++) {
        libc_start = library->dlpi_addr;
        libc_end = MAX(libc_end,
                       libc_start + library->dlpi_phdr[i].p_vaddr + library->dlpi_phdr[i].p_memsz);
    }
    return 0;
}

/** A timer is not inherited, so each process does this. */
static void install(void)
{
    static char stack[HANDLER_STACK_SIZE];
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};
    const char *setting = getenv("PYFRAMES_TIMEOUT");
    long seconds = setting ? strtol(setting, NULL, 10) : 0;
    limit_ticks =
        (seconds > 0 && seconds <= LONGEST_LIMIT_S ? (int)seconds * 500 : DEFAULT_LIMIT_S * 1000) /
        TICK_MS;
    dl_iterate_phdr(find_libc, NULL);
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof(stack)}, NULL);
    struct sigaction action = {.sa_sigaction = on_fault,
                               .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER | SA_RESTART};
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        sigaction(faults[i], &action, NULL);
    action.sa_sigaction = on_tick;
    sigaction(SIGRTMIN, &action, NULL);
    if (syscall(SYS_timer_create, CLOCK_MONOTONIC,
                &(struct sigevent){.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGRTMIN},
                &timer) != 0)
        timer = -1;
    is_armed = false;
}

void guard_enter(struct guard *guard, struct module *module, enum guard_part part)
{
    static pid_t installer;
    if (!innermost) {
        pid_t self = getpid();
        if (installer != self)
            install();
        installer = self;
        ticks = 0;
    }
    guard->module = module;
    guard->part = part;
    guard->outer = innermost;
    innermost = guard;
    if (!is_armed)
        arm();
}

void guard_leave(const struct guard *guard)
{
    innermost = guard->outer;
}

void guard_fail(const struct guard *guard)
{
    struct module *module = guard->module;
    innermost = guard->outer;
    ticks = 0;
    module->is_broken[guard->part] = true;
    const char *what =
        cause == SIGRTMIN ? "took too long (PYFRAMES_TIMEOUT gives more time)" : "crashed";
    const char *path = module->path ? module->path : "a JIT object";
    if (guard->part == GUARD_FILE)
        target_warn(module->target, "%s may be damaged: reading it %s, so its symbols are missing",
                    path, what);
    else
        target_warn(
            module->target,
            "the debug information of %s, in %s, may be damaged: reading it %s, so it is not used",
            path, module->debug_path ? module->debug_path : "that file", what);
    if (module->target->progress)
        module->target->progress();
    if (innermost && !is_armed)
        arm();
}
