/** A line on a terminal that says how far long work has come. */
#pragma once

#include "unwinder/support/memory.h"

/** Shown only once the work has taken a moment. */
void progress_show(const char *format, ...) PRINTF_LIKE(1);

/** Never show it: the terminal is another program's. */
void progress_disable(void);

/** Call before anything else is printed. */
void progress_clear(void);
