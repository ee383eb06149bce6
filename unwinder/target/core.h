/** A core file as a target. */
#pragma once

#include "unwinder/target/target.h"

/** Open a core, which may be compressed, cut short or a pipe. "-" is the standard input. */
struct error *core_open(const char *path, const struct target_paths *paths, struct target **ret);
/** Whether the file is an uncompressed ELF core. */
bool core_is_core(int fd);
/** The paths of the executable and the libraries that are not at hand, for a message. */
struct strings core_list_missing_files(struct target *target);
