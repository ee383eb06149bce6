/** A test holds these rules to what a real driver makes of the same variables. */
#include "cuda/dump_settings.h"

#include <string.h>

#include "unwinder/support/text.h"

static const char known_flags[] =
    "skip_nonrelocated_elf_images skip_global_memory skip_shared_memory skip_local_memory "
    "skip_abort skip_constbank_memory gzip_compress faulted_contexts_only no_errbar_at_exit "
    "log_only";

static long number_of(const struct strings *environment, const char *name, long fallback)
{
    const char *value = text_setting(environment, name);
    return value ? strtol(value, NULL, 10) : fallback;
}

static const char *text_of(const struct strings *environment, const char *name)
{
    const char *value = text_setting(environment, name);
    return value && *value ? value : NULL;
}

/** The flags override the older CUDA_ENABLE_CPU_COREDUMP_ON_EXCEPTION, and allow no spaces. */
static void read_flags(char *flags, struct dump_settings *settings)
{
    settings->aborts = true;
    for (const char *flag; (flag = strsep(&flags, ","));) {
        settings->aborts &= strcmp(flag, "skip_abort") != 0;
        settings->has_global_memory &= strcmp(flag, "skip_global_memory") != 0;
        settings->only_logs |= strcmp(flag, "log_only") == 0;
        if (*flag && !text_matches_any(flag, known_flags))
            settings->unknown_flag = flag;
    }
}

struct dump_settings dump_settings_read(struct arena *arena, const struct strings *environment)
{
    const char *flags = text_setting(environment, DUMP_FLAGS_VARIABLE),
               *file = text_of(environment, "CUDA_COREDUMP_FILE");
    bool on_request = number_of(environment, "CUDA_ENABLE_USER_TRIGGERED_COREDUMP", 0) == 1,
         is_piped = file && *file == '|';
    struct dump_settings settings = {
        .on_request = on_request,
        .on_exception =
            number_of(environment, "CUDA_ENABLE_COREDUMP_ON_EXCEPTION", on_request) == 1,
        .aborts = number_of(environment, "CUDA_ENABLE_CPU_COREDUMP_ON_EXCEPTION", 1) != 0,
        .has_global_memory = true,
        .file = is_piped ? NULL : file,
        .program = is_piped ? file + 1 + strspn(file + 1, " ") : NULL,
        .pipe = text_of(environment, "CUDA_COREDUMP_PIPE")};
    if (flags)
        read_flags(arena_strdup(arena, flags), &settings);
    return settings;
}
