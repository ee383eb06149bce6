#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "doctor/checks.h"
#include "unwinder/target/proc/sandbox.h"

static void check_yama(const struct subject *subject, bool is_capable, bool is_allowed,
                       struct check *ret)
{
    const char *text =
        subject_read(subject, "%s/proc/sys/kernel/yama/ptrace_scope", subject->prefix);
    long scope = text ? strtol(text, NULL, 10) : 0;
    const char *fix = "sudo sysctl kernel.yama.ptrace_scope=0";
    if (!text)
        check_say(ret, CHECK_OK, NULL, "This kernel has no Yama");
    else if (scope >= 3)
        check_say(ret, CHECK_BLOCKER,
                  "sudo sed -i '/ptrace_scope/d' /etc/sysctl.conf /etc/sysctl.d/*.conf  # and then "
                  "reboot",
                  "kernel.yama.ptrace_scope is 3, which forbids all tracing until a reboot");
    else if (!scope || is_capable || is_allowed)
        check_say(ret, CHECK_OK, NULL, "kernel.yama.ptrace_scope is %ld", scope);
    else
        check_say(ret, subject->pid || scope == 2 ? CHECK_BLOCKER : CHECK_WARNING, fix,
                  "kernel.yama.ptrace_scope is %ld, so a debugger may trace %s", scope,
                  scope == 1 ? "only what it starts" : "nothing");
}

static void check_sandbox(struct check *ret)
{
    if (sandbox_forbids(SYS_ptrace))
        check_say(ret, CHECK_BLOCKER, "# " SANDBOX_FIX("ptrace"),
                  "A seccomp filter forbids ptrace: no debugger and no `run` can work, and `dump` "
                  "has no native frames for a thread that is running");
    if (sandbox_hides_calls())
        check_say(ret, CHECK_WARNING, NULL,
                  "This kernel, like gVisor, does not show a thread's system call, so `dump` stops "
                  "every thread, which can cut a blocked write short");
    // Without a filter, a null argument is a fault.
    else if (sandbox_forbids(SYS_perf_event_open))
        check_say(
            ret, CHECK_OK, NULL,
            "perf_event_open is forbidden, so `why --for` cannot prove that a thread spins in "
            "one call; for that, " SANDBOX_FIX("it"));
}

void check_ptrace(const struct subject *subject, struct check *ret)
{
    struct arena *arena = subject->arena;
    const char *own = subject_read(subject, "%s/proc/self/status", subject->prefix);
    struct subject self = {.status.data = (char *)own};
    bool is_capable = subject_status(&self, "CapEff", 16) >> CAP_SYS_PTRACE & 1;
    uid_t uid = own ? subject_status(&self, "Uid", 10) : getuid();
    check_say(ret, CHECK_OK, NULL, "We are user %u, %s CAP_SYS_PTRACE", uid,
              is_capable ? "with" : "without");

    // The kernel lets this file be opened exactly when it would permit an attach.
    const char *memory = arena_printf(arena, "%s/mem", subject->folder);
    AUTO_FD int fd = subject->pid && !*subject->prefix ? open(memory, O_RDONLY | O_CLOEXEC) : -1;
    bool is_refused =
        subject->pid && !*subject->prefix && fd < 0 && (errno == EACCES || errno == EPERM);
    check_yama(subject, is_capable, fd >= 0, ret);
    check_sandbox(ret);
    if (!subject->pid)
        return;

    const char *as_root = arena_printf(
        arena, "sudo pyframes cuda-gdb -p %d  # in a container, start it with --cap-add=SYS_PTRACE",
        subject->pid);
    int tracer = (int)subject_status(subject, "TracerPid", 10);
    struct stat status;
    if (tracer) {
        const char *name = subject_read(subject, "%s/proc/%d/comm", subject->prefix, tracer);
        check_say(ret, CHECK_BLOCKER, arena_printf(arena, "kill %d  # or `detach` in it", tracer),
                  "Process %d (%s) is already tracing it, and there can be only one", tracer,
                  name ? name : "unknown");
    }
    if (subject->uid != uid)
        check_say(ret, is_capable || fd >= 0 ? CHECK_OK : CHECK_BLOCKER,
                  is_capable || fd >= 0 ? NULL : as_root, "It belongs to another user, %u",
                  subject->uid);
    else if (!is_capable && fd < 0 && stat(memory, &status) == 0 && status.st_uid != uid)
        check_say(
            ret, CHECK_BLOCKER, as_root,
            "It is not dumpable: it has changed its user, or called prctl(PR_SET_DUMPABLE, 0)");
    if (is_refused && ret->status != CHECK_BLOCKER)
        check_say(ret, CHECK_BLOCKER, as_root,
                  "The kernel refuses us: it is not dumpable, has capabilities that we lack, or a "
                  "security module forbids it");
}
