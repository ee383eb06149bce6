#include <inttypes.h>
#include <limits.h>
#include <string.h>

#include "cuda/dump_settings.h"
#include "doctor/checks.h"
#include "doctor/libraries.h"
#include "unwinder/support/text.h"

static const char next_run[] = "ulimit -c unlimited; " DUMP_BEST_SETTINGS "  # before the next run";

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

static void check_gpu_destination(const struct subject *subject,
                                  const struct dump_settings *settings, struct check *ret)
{
    const char *program = settings->program;
    struct stat status;
    if (settings->only_logs) {
        check_say(ret, CHECK_WARNING, next_run, "With the flag log_only, no GPU dump is written");
    } else if (program) {
        check_say(ret, CHECK_OK, NULL, "A GPU dump would be piped to `%s`", program);
        if (strstr(program, "%p") || strstr(program, "%h") || strstr(program, "%t"))
            check_say(ret, CHECK_WARNING, next_run,
                      "In a command, %%h, %%p and %%t stay as they are");
    } else if (settings->file && stat(subject_path(subject, settings->file), &status) == 0 &&
               S_ISFIFO(status.st_mode)) {
        check_say(ret, CHECK_OK, NULL, "A GPU dump would be streamed to the reader of the FIFO %s",
                  settings->file);
    } else {
        check_destination(subject, "GPU dump",
                          settings->file ? settings->file : "core_TIME_HOST_PID.nvcudmp", next_run,
                          ret);
    }
}

static void check_gpu_dumps(const struct subject *subject, struct check *ret)
{
    struct dump_settings settings =
        dump_settings_read(subject->arena, &subject->process->environment);
    struct libraries drivers = {0};
    libraries_mapped(subject, "libcuda.so", &drivers);
    enum check_status lack = drivers.list.count ? CHECK_WARNING : CHECK_OK;
    if (!settings.on_exception)
        check_say(ret, lack, next_run,
                  "GPU dumps are off: CUDA_ENABLE_COREDUMP_ON_EXCEPTION is not 1");
    if (!settings.on_request)
        check_say(ret, lack, next_run,
                  "`dump --gpu` cannot ask for one: CUDA_ENABLE_USER_TRIGGERED_COREDUMP is not 1");
    if (!settings.on_exception && !settings.on_request)
        return;
    check_gpu_destination(subject, &settings, ret);
    if (settings.on_request)
        check_say(ret, settings.aborts ? CHECK_WARNING : CHECK_OK,
                  settings.aborts ? next_run : NULL,
                  settings.aborts
                      ? "`dump --gpu` would end it, as its flags lack skip_abort"
                      : "It would outlive `dump --gpu --force`, but its CUDA calls would fail");
    if (settings.has_global_memory)
        check_say(ret, CHECK_OK, next_run,
                  "Without the flag skip_global_memory, a dump has all its memory on the GPU");
    if (settings.unknown_flag)
        check_say(ret, CHECK_WARNING, next_run, "The driver ignores the unknown flag \"%s\"",
                  settings.unknown_flag);
}

void check_core_dumps(const struct subject *subject, struct check *ret)
{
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
        check_say(ret, CHECK_WARNING, next_run, "Its limit on cores is 0, so none is written");
    else if (limit < subject_status(subject, "VmRSS", 10) << 10)
        check_say(ret, CHECK_WARNING, next_run,
                  "Its limit on cores, %" PRIu64 " KiB, would cut one short", limit >> 10);
    check_gpu_dumps(subject, ret);
}
