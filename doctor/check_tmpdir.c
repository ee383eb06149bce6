/** cuda-gdb and the driver meet in $TMPDIR/cuda-dbg, each by its own environment. */

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "doctor/checks.h"
#include "unwinder/support/text.h"

enum { AMPLE_BYTES = 1 << 20, AMPLE_FILES = 16 };

static const char *folder_from(const char *setting)
{
    return setting && *setting ? setting : "/tmp";
}

static bool is_same(const char *path, const struct stat *wanted)
{
    struct stat status;
    return stat(path, &status) == 0 && status.st_dev == wanted->st_dev &&
           status.st_ino == wanted->st_ino;
}

static void check_file_system(const struct subject *subject, const char *path, struct check *ret)
{
    struct arena *arena = subject->arena;
    const char *word = text_shell_word(subject->arena, path);
    struct statvfs system;
    if (statvfs(path, &system) != 0)
        return;
    const char *enter = subject_is_apart(subject, "mnt")
                            ? arena_printf(arena, "nsenter -t %d -m ", subject->pid)
                            : "";
    const char *own_word = text_shell_word(
        subject->arena,
        text_starts_with(path, subject->root) && *enter ? path + strlen(subject->root) : path);
    const char *remount = "sudo %ssh -c 'mount -o remount,%s \"$(stat -c %%m \"$0\")\"' %s";
    bool is_full = (system.f_blocks && !system.f_bfree) || (system.f_files && !system.f_ffree);
    if (system.f_flag & ST_RDONLY)
        check_say(ret, CHECK_BLOCKER, arena_printf(arena, remount, enter, "rw", own_word),
                  "It is not writable: it is mounted read-only");
    else if ((system.f_blocks && system.f_bavail * system.f_frsize < AMPLE_BYTES) ||
             (system.f_files && system.f_favail < AMPLE_FILES))
        check_say(
            ret, is_full ? CHECK_BLOCKER : CHECK_WARNING,
            arena_printf(arena, "du -sh %s/* | sort -h  # and delete what is not needed", word),
            "It is %s: %" PRIu64 " KiB and %" PRIu64 " files are free",
            is_full ? "full" : "nearly full", (uint64_t)system.f_bavail * system.f_frsize >> 10,
            (uint64_t)system.f_favail);
    // cuda-gdb keeps only pipes and cubins there. Whether a driver runs something is not known.
    if (system.f_flag & ST_NOEXEC)
        check_say(ret, CHECK_WARNING, arena_printf(arena, remount, enter, "exec", own_word),
                  "It is mounted noexec. cuda-gdb runs nothing from it, but NVIDIA's manual asks "
                  "for execute permission");
}

/** All users share this folder, so one that another made is sound, and may be in use. */
static void check_meeting_place(const struct subject *subject, const char *path, struct check *ret)
{
    const char *place = arena_printf(subject->arena, "%s/cuda-dbg", path);
    struct stat entry, status;
    if (lstat(place, &entry) != 0 || (stat(place, &status) == 0 && S_ISDIR(status.st_mode) &&
                                      subject_may(subject, &status, W_OK | X_OK) &&
                                      (access(place, W_OK | X_OK) == 0 || errno == EROFS)))
        return;
    check_say(ret, CHECK_BLOCKER,
              S_ISDIR(entry.st_mode) ? arena_printf(subject->arena, "sudo chmod 1777 %s",
                                                    text_shell_word(subject->arena, place))
                                     : "export TMPDIR=$(mktemp -d)  # and start the job again",
              "%s is owned by user %u, with mode %04o, and is no folder that both may write to",
              place, entry.st_uid, entry.st_mode & 07777);
}

void check_tmpdir(const struct subject *subject, struct check *ret)
{
    struct arena *arena = subject->arena;
    if (!subject->has_environment) {
        check_say(ret, CHECK_SKIPPED, arena_printf(arena, "sudo pyframes doctor %d", subject->pid),
                  "Its environment cannot be read");
        return;
    }
    const char *setting = getenv("TMPDIR"), *ours = folder_from(setting),
               *theirs = folder_from(text_setting(&subject->process->environment, "TMPDIR"));
    const char *path = subject_path(subject, theirs);
    if (subject->pid)
        check_say(ret, CHECK_OK, NULL, "Its TMPDIR is %s, and ours is %s", theirs, ours);
    else
        check_say(ret, CHECK_OK, NULL, "TMPDIR is %s", ours);

    if (setting && !*setting)
        check_say(ret, CHECK_WARNING, "unset TMPDIR",
                  "Ours is set and empty, which cuda-gdb takes for the root folder");

    struct stat status;
    bool exists = stat(path, &status) == 0 && S_ISDIR(status.st_mode);
    if (!exists)
        check_say(ret, CHECK_BLOCKER,
                  arena_printf(arena, "mkdir -p -m 1777 %s", text_shell_word(subject->arena, path)),
                  "%s is missing", theirs);
    else if (!subject_may(subject, &status, W_OK | X_OK) ||
             (access(path, W_OK | X_OK) != 0 && errno != EROFS))
        check_say(ret, CHECK_BLOCKER,
                  arena_printf(arena, "sudo chmod 1777 %s", text_shell_word(subject->arena, path)),
                  "It is not writable for both: it is owned by user %u, with mode %04o",
                  status.st_uid, status.st_mode & 07777);
    if (exists) {
        check_file_system(subject, path, ret);
        check_meeting_place(subject, path, ret);
    }
    if (exists ? is_same(ours, &status) : strcmp(ours, path) == 0)
        return;
    ret->tmpdir = *theirs == '/' && exists && is_same(theirs, &status) ? theirs : path;
    const char *adopt = arena_printf(arena, "TMPDIR=%s cuda-gdb -p %d",
                                     text_shell_word(subject->arena, ret->tmpdir), subject->pid);
    if (ret->status == CHECK_BLOCKER)
        ret->fix = arena_printf(arena, strstr(ret->fix, "  #") ? "%2$s  # after: %1$s" : "%s && %s",
                                ret->fix, adopt);
    check_say(ret, CHECK_BLOCKER, adopt,
              "They are different folders%s, so the driver would not find the debugger: the attach "
              "fails with CUDBG_ERROR_OS_RESOURCES, "
              "\"could not allocate operating system resources\"",
              *subject->root ? ", as it has a mount namespace or a root of its own" : "");
}
