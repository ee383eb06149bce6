/** A core file as a target. */
#pragma once

#include "unwinder/target/target.h"

/** Open a core, which may be compressed, cut short or a pipe. "-" is the standard input. */
struct error *core_open(const char *path, const struct target_paths *paths, struct target **ret);
/** Whether the file is an uncompressed ELF core. */
bool core_is_core(int fd);
