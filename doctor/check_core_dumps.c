#include <inttypes.h>
#include <limits.h>
#include <string.h>

#include "doctor/checks.h"
#include "doctor/libraries.h"
#include "unwinder/support/text.h"

static const char *setting_of(const struct subject *subject, const char *name)
{
    const char *value = text_setting(&subject->process->environment, name);
    return value && *value && strcmp(value, "0") != 0 ? value : NULL;
}

static void check_destination(const struct subject *subject, const char *whose, const char *pattern,
                              const char *fix, struct check *ret)
{
    char directory[PATH_MAX] = {0};
    bool is_relative =
        *pattern != '/' && readlink(subject->directory, directory, sizeof(directory) - 1) > 0;
    check_say(ret, CHECK_OK, NULL, "A %s would go to %s%s%s", whose, directory,
              is_relative ? "/" : "", pattern);
    const char *folder =
        arena_printf(subject->arena, "%.*s.", (int)(text_basename(pattern) - pattern), pattern);
    struct stat status;
    if (!strchr(folder, '%') && (stat(subject_path(subject, folder), &status) != 0 ||
                                 !subject_may(subject, &status, W_OK | X_OK)))
        check_say(ret, CHECK_WARNING, fix, "That folder is missing, or it may not write there");
}

void check_core_dumps(const struct subject *subject, struct check *ret)
{
    static const char fix[] =
        "ulimit -c unlimited; export CUDA_ENABLE_COREDUMP_ON_EXCEPTION=1 "
        "CUDA_COREDUMP_FILE=\"$PWD/gpu-%h-%p.nvcudmp\"  # before the next run";
    const char *pattern = subject_read(subject, "%s/proc/sys/kernel/core_pattern", subject->prefix);
    uint64_t limit = subject_limit(subject, "Max core file size", NULL);
    if (!pattern)
        check_say(ret, CHECK_OK, NULL, "kernel.core_pattern cannot be read");
    else if (*pattern == '|')
        check_say(ret, CHECK_OK, NULL, "A host core would be piped to %s%s", pattern + 1,
                  strstr(pattern, "systemd") ? "; `coredumpctl dump` fetches it" : "");
    else
        check_destination(subject, "host core", pattern,
                          "sudo sysctl kernel.core_pattern=/var/tmp/core.%p", ret);
    if (!limit)
        check_say(ret, CHECK_WARNING, fix, "Its limit on cores is 0, so none is written");
    else if (limit < subject_status(subject, "VmRSS", 10) << 10)
        check_say(ret, CHECK_WARNING, fix,
                  "Its limit on cores, %" PRIu64 " KiB, would cut one short", limit >> 10);

    struct libraries drivers = {0};
    libraries_mapped(subject, "libcuda.so", &drivers);
    const char *file = setting_of(subject, "CUDA_COREDUMP_FILE");
    if (setting_of(subject, "CUDA_ENABLE_COREDUMP_ON_EXCEPTION"))
        check_destination(subject, "GPU dump", file ? file : "core_TIME_HOST_PID.nvcudmp", fix,
                          ret);
    else
        check_say(ret, drivers.list.count ? CHECK_WARNING : CHECK_OK, fix,
                  "GPU dumps are off: CUDA_ENABLE_COREDUMP_ON_EXCEPTION is not set");
}
