#include "doctor/trial_load.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "doctor/checks.h"
#include "unwinder/support/process.h"
#include "unwinder/support/scratch_run.h"
#include "unwinder/support/text.h"

enum { MAX_GROUPS = 1024 };

static const char not_tried[] = "not tried: ", loading[] = "loading\n",
                  failed[] = "\nfailed: ", loaded[] = "\nloaded\n";

struct trial {
    const struct subject *subject;
    const char *first, *path;
};

static bool enter_namespaces(const struct subject *subject)
{
    static const char *const names[] = {"ipc", "uts", "net", "pid", "mnt"};
    int namespaces[COUNT_OF(names)];
    AUTO_FD int root = open(arena_printf(subject->arena, "%s/", subject->root), O_PATH | O_CLOEXEC);
    AUTO_FD int directory = open(subject->directory, O_PATH | O_CLOEXEC);
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        bool is_apart = subject_is_apart(subject, names[i]);
        namespaces[i] =
            is_apart ? open(arena_printf(subject->arena, "%s/ns/%s", subject->folder, names[i]),
                            O_RDONLY | O_CLOEXEC)
                     : -1;
        if (is_apart && namespaces[i] < 0)
            return false;
    }
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (namespaces[i] >= 0 && (setns(namespaces[i], 0) != 0 || close(namespaces[i]) != 0))
            return false;
    if (*subject->root && (fchdir(root) != 0 || chroot(".") != 0))
        return false;
    return directory < 0 || fchdir(directory) == 0;
}

/** Take on the subject's user, groups and capabilities, and give up all other privilege. */
static bool take_credentials(const struct subject *subject)
{
    gid_t groups[MAX_GROUPS], own[MAX_GROUPS];
    size_t count = subject_groups(subject, groups, MAX_GROUPS);
    bool has_its_groups =
        getgroups(MAX_GROUPS, own) == (int)count && memcmp(own, groups, count * sizeof(gid_t)) == 0;
    if ((!has_its_groups && setgroups(count, groups) != 0) ||
        setresgid(subject->gid, subject->gid, subject->gid) != 0 ||
        setresuid(subject->uid, subject->uid, subject->uid) != 0 ||
        prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0)
        return false;
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[2];
    if (syscall(SYS_capget, &header, sets) != 0)
        return false;
    for (size_t i = 0; i < COUNT_OF(sets); i++) {
        uint32_t kept =
            sets[i].permitted & (uint32_t)(subject_status(subject, "CapEff", 16) >> 32 * i);
        sets[i] = (struct __user_cap_data_struct){.effective = kept, .permitted = kept};
    }
    return syscall(SYS_capset, &header, sets) == 0;
}

/** A pid namespace takes in only the children of one who enters it. */
static void continue_in_child(void)
{
    int status = 0;
    pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        return;
    }
    if (child > 0 && waitpid(child, &status, 0) == child && WIFSIGNALED(status)) {
        signal(WTERMSIG(status), SIG_DFL);
        raise(WTERMSIG(status));
    }
    _exit(WEXITSTATUS(status));
}

static void load(const void *context)
{
    const struct trial *trial = context;
    const struct subject *subject = trial->subject;
    // The subject decides which library is loaded, so that code must not see our environment.
    for (char **setting = environ; *setting; setting++)
        memset(*setting, 0, strlen(*setting));
    clearenv();
    vector_each (setting, &subject->process->environment)
        putenv((char *)*setting);
    if (!enter_namespaces(subject) || !take_credentials(subject)) {
        dprintf(STDOUT_FILENO, "%swe cannot take its user and its namespaces", not_tried);
        return;
    }
    continue_in_child();
    if (trial->first)
        dlopen(trial->first, RTLD_NOW | RTLD_GLOBAL);
    dprintf(STDOUT_FILENO, "%s", loading);
    if (dlopen(trial->path, RTLD_NOW))
        dprintf(STDOUT_FILENO, "%s", loaded);
    else
        dprintf(STDOUT_FILENO, "%s%s", failed, dlerror());
}

/** What confines the subject that a scratch process cannot be given; or NULL. */
static const char *confinement_of(const struct subject *subject)
{
    struct subject self = {.status.data = (char *)subject_read(subject, "/proc/self/status")};
    const char *own_label = subject_read(subject, "/proc/self/attr/current"),
               *label = subject_read(subject, "%s/attr/current", subject->folder);
    if (subject_is_apart(subject, "user"))
        return "it is in another user namespace";
    if (subject_status(subject, "Seccomp", 10) > subject_status(&self, "Seccomp", 10))
        return "it is under a seccomp filter, and we are not";
    return label && own_label && strcmp(label, own_label) != 0 ? "it has another security label"
                                                               : NULL;
}

enum trial_result trial_load(const struct subject *subject, const char *first, const char *path,
                             const char **why)
{
    *why = confinement_of(subject);
    if (*why)
        return TRIAL_NOT_TRIED;
    struct scratch_run run;
    scratch_run_start(&run, load, &(struct trial){subject, first, path});
    scratch_run_finish(&run, process_now_ms() + CHECK_TIME_MS);
    const char *output = arena_strdup(subject->arena, buffer_text(&run.output)),
               *failure = strstr(output, failed);
    buffer_deinit(&run.output);
    if (strstr(output, loaded))
        return TRIAL_LOADED;
    if (failure) {
        *why = failure + strlen(failed);
        return TRIAL_FAILED;
    }
    if (run.timed_out || !strstr(output, loading)) {
        *why = text_starts_with(output, not_tried) ? output + strlen(not_tried)
               : run.timed_out                     ? "it was still loading when the time ran out"
                               : "the scratch process ended before it got there";
        return TRIAL_NOT_TRIED;
    }
    *why = WIFSIGNALED(run.status)
               ? strsignal(WTERMSIG(run.status))
               : arena_printf(subject->arena, "exit status %d", WEXITSTATUS(run.status));
    return TRIAL_KILLED;
}
