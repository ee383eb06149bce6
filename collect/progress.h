/** A line on a terminal that says how far long work has come. */
#pragma once

#include "unwinder/support/memory.h"

/** Shown only once the work has taken a moment. */
void progress_show(const char *format, ...) PRINTF_LIKE(1);

/** Never show it: the terminal is another program's. */
void progress_disable(void);

/** From now on, a child of ours may give the line, in the place of progress_show()'s. */
void progress_listen_to_children(void);

/** In such a child, which has no terminal. An empty text gives the line back. */
void progress_tell_parent(const char *text);

/** Call before anything else is printed. */
void progress_clear(void);
