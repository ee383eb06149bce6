/** The target's source files. */
#pragma once

#include "unwinder/target/target.h"

/** Read the file that the target knows as `path`. */
bool source_read(const struct target *target, const char *path, struct buffer *ret);
/** Append line `number`, escaped and without its end; stripped, if asked. Fails past the last. */
bool source_append_line(const struct buffer *source, int number, bool strip, struct buffer *out);
