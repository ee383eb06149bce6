/** The files behind a target's mappings. One that differs from what was mapped is never used. */
#pragma once

#include <sys/stat.h>

#include "unwinder/support/cursor.h"
#include "unwinder/target/target.h"

/** The file behind `mapping`, which must have a path. The target owns the descriptor. */
struct mapped_file files_find(struct target *target, const struct mapping *mapping);
/** The warning for a file that was needed, and is missing or differs. */
const char *files_explain_unusable(struct target *target, const struct mapped_file *file);
/** Append up to `limit` bytes of the regular file that the target knows as `path`. */
bool files_read(const struct target *target, const char *path, size_t limit, struct buffer *ret);
/** The same from the sysroot or the live process alone: a namesake on this machine will not do. */
bool files_read_own(const struct target *target, const char *path, size_t limit,
                    struct buffer *ret);
bool files_stat(const struct target *target, const char *path, struct stat *ret);
/** A large job maps more libraries than the usual soft limit allows files. */
void files_raise_limit(void);

/** Open for reading, but only a regular file: opening a device or a FIFO can have effects. */
int files_open_regular(const char *path);
