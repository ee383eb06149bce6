/** An attach makes the driver open files, allocate memory and start a process, all in the target.
 */

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "doctor/checks.h"
#include "unwinder/support/text.h"
#include "unwinder/target/proc/procfs.h"

/** The room that an attach should have. It is an estimate, so less is a warning and no blocker. */
struct need {
    uint64_t comfortable;
    const char *unit;
    int shift;
};

static const struct need files = {64, "", 0}, memory = {512 << 20, " MiB", 20}, tasks = {32, "", 0};

static void weigh(const struct need *need, const char *what, uint64_t used, uint64_t limit,
                  const char *fix, struct check *ret)
{
    uint64_t room = limit > used ? limit - used : 0;
    enum check_status status = room < need->comfortable ? CHECK_WARNING : CHECK_OK;
    if (limit == UINT64_MAX)
        check_say(ret, CHECK_OK, NULL, "%s: %" PRIu64 "%s, with no limit", what,
                  used >> need->shift, need->unit);
    else
        check_say(ret, status, status ? fix : NULL, "%s: %" PRIu64 " of %" PRIu64 "%s%s", what,
                  used >> need->shift, limit >> need->shift, need->unit,
                  status ? ", which may be too little room for an attach" : "");
}

static void weigh_limit(const struct subject *subject, const struct need *need, const char *what,
                        const char *row, const char *option, uint64_t used, struct check *ret)
{
    uint64_t hard, limit = subject_limit(subject, row, &hard),
                   wanted = used + 16 * need->comfortable;
    const char *pid = subject->pid ? arena_printf(subject->arena, "%d", subject->pid) : "$$";
    const char *fix = hard >= used + need->comfortable
                          ? arena_printf(subject->arena, "prlimit --pid %s --%s=%" PRIu64 ":", pid,
                                         option, MIN(wanted, hard))
                          : arena_printf(subject->arena, "sudo prlimit --pid %s --%s=%" PRIu64, pid,
                                         option, wanted);
    weigh(need, what, used, limit, fix, ret);
}

/** The folder of its cgroup, in version 1 for that controller, else in version 2. `*top` is the
 * mount's length. */
static char *cgroup_of(const struct subject *subject, const char *controller, size_t *top,
                       bool *is_unified)
{
    char *rest = (char *)subject_read(subject, "%s/cgroup", subject->folder), *found = NULL;
    for (char *line; (line = strsep(&rest, "\n"));) {
        strsep(&line, ":");
        const char *controllers = strsep(&line, ":");
        if (!line || (*controllers ? strcmp(controllers, controller) != 0 : found != NULL))
            continue;
        *is_unified = !*controllers;
        found = arena_printf(subject->arena, "%s/sys/fs/cgroup%s%s%s", subject->prefix,
                             *controllers ? "/" : "", controllers, line);
        *top = strlen(found) - strlen(line);
    }
    return found;
}

static uint64_t number_in(const char *text, uint64_t fallback)
{
    return text && isdigit((unsigned char)*text) ? strtoull(text, NULL, 10) : fallback;
}

/** A cgroup's usage includes its page cache, which the kernel frees when memory is needed. */
static uint64_t reclaimable(const struct subject *subject, const char *folder, bool is_unified)
{
    const char *statistics = subject_read(subject, "%s/memory.stat", folder);
    const char *key = is_unified ? "\ninactive_file " : "\ntotal_inactive_file ";
    const char *row =
        statistics ? strstr(arena_printf(subject->arena, "\n%s", statistics), key) : NULL;
    return row ? number_in(row + strlen(key), 0) : 0;
}

/** Any cgroup above its own may have the tightest limit. */
static void weigh_cgroup(const struct subject *subject, const struct need *need,
                         const char *controller, struct check *ret)
{
    size_t top = 0;
    bool is_unified = false, is_memory = need == &memory;
    char *folder = cgroup_of(subject, controller, &top, &is_unified);
    const char *limit_name = is_memory && !is_unified ? "limit_in_bytes" : "max",
               *use_name = is_memory && !is_unified ? "usage_in_bytes" : "current";
    const char *tightest = NULL;
    uint64_t least_room = UINT64_MAX, its_use = 0, its_limit = 0;
    for (char *end = folder ? folder + strlen(folder) : NULL; end;
         end = strrchr(folder + top, '/')) {
        *end = '\0';
        const char *path = arena_printf(subject->arena, "%s/%s.%s", folder, controller, limit_name);
        uint64_t limit = number_in(subject_read(subject, "%s", path), UINT64_MAX);
        uint64_t used =
            number_in(subject_read(subject, "%s/%s.%s", folder, controller, use_name), 0);
        uint64_t spare = is_memory ? reclaimable(subject, folder, is_unified) : 0;
        used -= MIN(used, spare);
        if (limit < 1UL << 62 && limit - MIN(used, limit) < least_room) {
            least_room = limit - MIN(used, limit);
            tightest = path, its_use = used, its_limit = limit;
        }
    }
    if (!tightest) {
        check_say(ret, CHECK_OK, NULL, "Its cgroup sets no limit");
        return;
    }
    weigh(need, arena_printf(subject->arena, "Under %s", tightest), its_use, its_limit,

          arena_printf(subject->arena, "echo %" PRIu64 " | sudo tee %s",
                       its_use + 4 * need->comfortable, text_shell_word(subject->arena, tightest)),
          ret);
}

void check_open_files(const struct subject *subject, struct check *ret)
{
    struct open_files open;
    if (subject_open_files(subject, &open))
        weigh_limit(subject, &files, "Open files", "Max open files", "nofile", open.list.count,
                    ret);
    else
        check_say(ret, CHECK_SKIPPED, NULL, "Its open files cannot be listed: %s", strerror(errno));
}

void check_memory(const struct subject *subject, struct check *ret)
{
    weigh_limit(subject, &memory, "Address space", "Max address space", "as",
                subject_status(subject, "VmSize", 10) << 10, ret);
    weigh_limit(subject, &memory, "Data", "Max data size", "data",
                subject_status(subject, "VmData", 10) << 10, ret);
    weigh_cgroup(subject, &memory, "memory", ret);
}

void check_processes(const struct subject *subject, struct check *ret)
{
    uint64_t count = 0, uid = subject_status(subject, "Uid", 10);
    procfs_each (process, "%s/proc", subject->prefix) {
        struct subject other = {.status.data = (char *)subject_read(
                                    subject, "%s/proc/%d/status", subject->prefix, process.number)};
        count +=
            subject_status(&other, "Uid", 10) == uid ? subject_status(&other, "Threads", 10) : 0;
    }
    weigh_limit(subject, &tasks, "Its user's threads", "Max processes", "nproc", count, ret);
    weigh_cgroup(subject, &tasks, "pids", ret);
}
