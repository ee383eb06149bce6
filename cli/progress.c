#include "cli/progress.h"

#include <stdbool.h>
#include <stdio.h>
#include <unistd.h>

#include "unwinder/support/process.h"

enum { DELAY_MS = 500, INTERVAL_MS = 100 };

static int64_t next_time;
static bool is_shown;

void progress_show(const char *format, ...)
{
    int64_t now = process_now_ms();
    if (!next_time)
        next_time = isatty(STDERR_FILENO) ? now + DELAY_MS : INT64_MAX;
    if (now < next_time)
        return;
    next_time = now + INTERVAL_MS;
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = memory_vprintf(format, arguments);
    va_end(arguments);
    fprintf(stderr, "\rpyframes: %-50s", text);
    is_shown = true;
}

void progress_disable(void)
{
    next_time = INT64_MAX;
}

void progress_clear(void)
{
    if (is_shown)
        fprintf(stderr, "\r%60s\r", "");
    is_shown = false;
}
