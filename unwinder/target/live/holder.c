#include "unwinder/target/live/holder.h"

#include <errno.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "unwinder/support/process.h"
#include "unwinder/target/live/resumed_call.h"
#include "unwinder/target/live/trace_event.h"
#include "unwinder/target/proc/procfs.h"

enum { ORPHAN_SECONDS = 5 };

/** The tasks and their registers follow. */
struct reply {
    int refusal, rival;
    size_t tasks, register_bytes;
};

struct finishing {
    struct arena arena;
    struct address_map calls; // a `struct resumed_call` for each thread that is in one
    size_t count;
    bool gives_up;
};

/** For a thread that has stopped: make it do the rest of its call, or else let it go. */
static void finish_call(struct finishing *finishing, const struct hold *hold, struct task *task)
{
    struct resumed_call *call =
        address_map_at(&finishing->arena, &finishing->calls, task->tid, sizeof(*call));
    bool was_running = call->piece;
    enum resumed_state state =
        was_running ? resumed_call_follow(task->tid, call) : RESUMED_INTERRUPTED;
    hold_poll(hold, task);
    bool runs = task->state == TASK_STOPPED &&
                (state == RESUMED_RUNS ||
                 (state == RESUMED_INTERRUPTED && task->may_be_cut && !finishing->gives_up &&
                  resumed_call_begin(task->tid, was_running ? 0 : process_now_ms(), call)));
    syscall(SYS_ptrace, runs ? PTRACE_SYSCALL : PTRACE_DETACH, task->tid, 0, task->signal);
    if (runs && finishing->gives_up)
        syscall(SYS_ptrace, PTRACE_INTERRUPT, task->tid, 0, 0);
    call->piece = runs ? call->piece : 0;
    finishing->count += (size_t)runs - was_running;
}

/** Every thread that is still stopped has a call that may be cut, or was woken by a signal. */
static void finish_stopped(struct finishing *finishing, const struct hold *hold)
{
    for (siginfo_t event; trace_event_peek(0, &event) && event.si_pid;)
        finish_call(finishing, hold, &(struct task){.tid = event.si_pid});
}

/** On SIGTERM, each call returns the count that it has reached. */
static void stay_for_calls(struct finishing *finishing, const struct hold *hold)
{
    sigset_t awaited;
    sigemptyset(&awaited);
    sigaddset(&awaited, SIGCHLD);
    sigaddset(&awaited, SIGTERM);
    for (; finishing->count; finish_stopped(finishing, hold)) {
        if (sigwaitinfo(&awaited, NULL) != SIGTERM)
            continue;
        finishing->gives_up = true;
        vector_each (task, &hold->tasks) {
            const struct resumed_call *call = address_map_get(&finishing->calls, task->tid);
            if (call && call->piece)
                syscall(SYS_ptrace, PTRACE_INTERRUPT, task->tid, 0, 0);
        }
    }
}

static bool send_hold(const struct hold *hold, int fd)
{
    AUTO_BUFFER struct buffer bytes = {0};
    struct reply reply = {hold->refusal, hold->rival, hold->tasks.count, hold->registers.size};
    buffer_append(&bytes, &reply, sizeof(reply));
    buffer_append(&bytes, hold->tasks.items, reply.tasks * sizeof(struct task));
    buffer_append(&bytes, hold->registers.data, reply.register_bytes);
    return buffer_write_fd(&bytes, fd);
}

static void end_soon(int number)
{
    (void)number;
    alarm(ORPHAN_SECONDS);
}

/** Each byte that comes asks for hold_catch_woken(), and the end of the input for the release. */
static _Noreturn void serve(struct hold *hold, int fd)
{
    // What kills the reader must not kill us. But if we are stuck, we must not long outlive it.
    sigset_t blocked;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGALRM);
    sigdelset(&blocked, SIGUSR1);
    sigprocmask(SIG_SETMASK, &blocked, NULL);
    signal(SIGALRM, SIG_DFL);
    signal(SIGCHLD, SIG_DFL);
    signal(SIGUSR1, end_soon);
    prctl(PR_SET_PDEATHSIG, SIGUSR1);
    setpgid(0, 0);

    hold_start(hold);
    while (send_hold(hold, fd) && read(fd, &(char){0}, 1) == 1)
        hold_catch_woken(hold);
    hold_release(hold);
    sigfillset(&blocked);
    sigprocmask(SIG_SETMASK, &blocked, NULL);
    struct finishing finishing = {0};
    finish_stopped(&finishing, hold);
    if (finishing.count)
        prctl(PR_SET_NAME, HOLD_FINISHER_NAME);
    send(fd, &(bool){finishing.count}, 1, 0);
    if (finishing.count)
        process_keep_only(-1);
    stay_for_calls(&finishing, hold);
    _exit(EXIT_SUCCESS);
}

static void receive_hold(struct holder *holder)
{
    struct hold *hold = &holder->hold;
    struct reply reply;
    hold->refusal = ECHILD;
    hold->tasks.count = 0;
    if (fread(&reply, sizeof(reply), 1, holder->channel) != 1)
        return;
    vector_reserve(&hold->arena, &hold->tasks, reply.tasks);
    buffer_truncate(&hold->registers, 0);
    if (fread(hold->tasks.items, sizeof(struct task), reply.tasks, holder->channel) !=
            reply.tasks ||
        fread(buffer_extend(&hold->registers, reply.register_bytes), 1, reply.register_bytes,
              holder->channel) != reply.register_bytes)
        return;
    hold->tasks.count = reply.tasks;
    hold->refusal = reply.refusal;
    hold->rival = reply.rival;
}

static bool start_child(struct holder *holder)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return false;
    pid_t child = fork();
    close(ends[!child ? 0 : 1]);
    if (!child)
        serve(&holder->hold, ends[1]);
    if (child < 0 || !(holder->channel = fdopen(ends[0], "r"))) {
        close(ends[0]);
        return false;
    }
    holder->child = child;
    hold_block_signals(&holder->hold);
    receive_hold(holder);
    return true;
}

struct error *holder_start(struct holder *holder, int pid, enum hold_tracer tracer)
{
    struct hold *hold = &holder->hold;
    *holder = (struct holder){.hold = {.pid = pid, .tracer = tracer}};
    if (tracer == HOLD_UNTRACED && !start_child(holder))
        hold->tracer = HOLD_NO_PROCESS;
    if (!holder->channel)
        hold_start(hold);
    return hold->refusal ? procfs_explain_refusal(pid, hold->refusal, hold->rival) : NULL;
}

void holder_catch_woken(struct holder *holder)
{
    if (!holder->channel)
        hold_catch_woken(&holder->hold);
    else if (send(fileno(holder->channel), "", 1, MSG_NOSIGNAL) == 1)
        receive_hold(holder);
}

void holder_release(struct holder *holder)
{
    if (!holder->channel) {
        hold_release(&holder->hold);
        return;
    }
    shutdown(fileno(holder->channel), SHUT_WR);
    bool stays = fgetc(holder->channel) == true;
    holder->child = stays ? 0 : holder->child;
    fclose(holder->channel);
    holder->channel = NULL;
    holder->hold.is_released = true;
    sigprocmask(SIG_SETMASK, &holder->hold.old_signals, NULL);
}

void holder_deinit(struct holder *holder)
{
    holder_release(holder);
    if (holder->child)
        waitpid(holder->child, NULL, 0);
    hold_deinit(&holder->hold);
}
