#include "collect/progress.h"

#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "unwinder/support/process.h"

enum { DELAY_MS = 500, INTERVAL_MS = 100, LINE_SIZE = 51 };

static int64_t next_time;
static bool is_shown;
static char *childs_line; // shared memory, whose last byte stays NUL

void progress_listen_to_children(void)
{
    if (childs_line)
        return;
    char *line = mmap(NULL, LINE_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    childs_line = line == MAP_FAILED ? NULL : line;
}

void progress_tell_parent(const char *text)
{
    if (childs_line)
        memcpy(childs_line, text, strnlen(text, LINE_SIZE - 2) + 1);
}

void progress_show(const char *format, ...)
{
    int64_t now = process_now_ms();
    if (!next_time)
        next_time = isatty(STDERR_FILENO) ? now + DELAY_MS : INT64_MAX;
    if (now < next_time)
        return;
    next_time = now + INTERVAL_MS;
    AUTO_FREE char *text = MEMORY_FORMAT(format);
    fprintf(stderr, "\rpyframes: %-50s", childs_line && *childs_line ? childs_line : text);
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
