/** What a process's environment tells the driver to do about GPU dumps. */
#pragma once

#include <stdbool.h>

#include "unwinder/support/memory.h"

#define DUMP_FLAGS_VARIABLE "CUDA_COREDUMP_GENERATION_FLAGS"

/** For a shell: dumps that are small, that can be asked for, and that leave the job running. */
#define DUMP_BEST_SETTINGS                                                                         \
    "export CUDA_ENABLE_COREDUMP_ON_EXCEPTION=1 CUDA_ENABLE_USER_TRIGGERED_COREDUMP=1 "            \
    "CUDA_COREDUMP_FILE=\"$PWD/gpu-%h-%p-%t.nvcudmp\" CUDA_COREDUMP_PIPE=/tmp/gpu-pipe-%h-%p "     \
    "CUDA_COREDUMP_GENERATION_FLAGS=skip_abort,skip_global_memory,skip_shared_memory,"             \
    "skip_local_memory,skip_constbank_memory,skip_nonrelocated_elf_images"

struct dump_settings {
    bool on_exception, on_request;
    bool aborts;              // the driver ends the process once it has written a dump
    bool has_global_memory;   // so a dump is as large as all that the process has on the GPU
    bool only_logs;           // no file is written
    const char *unknown_flag; // one that the driver ignores; NULL if there is none
    /** Templates, with %h, %p and %t for the host, the pid and the time. NULL for the default. */
    const char *file, *pipe;
    const char *program; // the shell command that dumps are piped to, in place of `file`; or NULL
};

/** The result points into `environment` and `arena`. */
struct dump_settings dump_settings_read(struct arena *arena, const struct strings *environment);
