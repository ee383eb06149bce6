#include "jit-reader/output_filter.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "jit-reader/imports.h"

/** Each # is a digit. Only our breakpoints have so many: see WIRE_FIRST_OWN_NUMBER. */
static const char *const unwanted[] = {
    // From gdb 13, after every command, once a file has been loaded at a stop at one of several.
    "warning: location number not found",
    "Error in re-setting breakpoint #######", // after an exec
    "=breakpoint-created,bkpt={number=\"#######", "=breakpoint-modified,bkpt={number=\"#######",
    "=breakpoint-deleted,id=\"#######",
};

/** A line comes in pieces. Its start is held for as long as it may be one of those. */
static struct filter {
    FILE *stream;
    char held[64];
    enum line_state { HOLDING, DROPPING, PASSING } state;
} filters[8];

static struct filter *filter_of(FILE *stream)
{
    for (struct filter *filter = filters; filter < filters + sizeof(filters) / sizeof(*filters);
         filter++) {
        if (!filter->stream && (stream == stdout || stream == stderr || isatty(fileno(stream))))
            filter->stream = stream;
        if (filter->stream == stream || !filter->stream)
            return filter->stream ? filter : NULL;
    }
    return NULL;
}

static enum line_state judge(const char *text)
{
    // From gdb 17, a sign and blanks may come first.
    for (bool has_sign = *text & 0x80; has_sign && (*text & 0x80 || *text == ' ');)
        text++;
    for (size_t i = 0; i < sizeof(unwanted) / sizeof(*unwanted); i++) {
        size_t at = 0;
        while (text[at] && (unwanted[i][at] == '#' ? isdigit((unsigned char)text[at])
                                                   : unwanted[i][at] == text[at]))
            at++;
        if (!text[at])
            return unwanted[i][at] ? HOLDING : DROPPING;
    }
    return PASSING;
}

static void take(struct filter *filter, char character)
{
    size_t size = strlen(filter->held);
    filter->held[size++] = character;
    filter->state = character && size < sizeof(filter->held) - 1 ? judge(filter->held) : PASSING;
    if (filter->state == PASSING)
        fwrite(filter->held, 1, size, filter->stream);
    if (filter->state != HOLDING)
        memset(filter->held, 0, sizeof(filter->held));
}

static size_t put_bytes(const void *bytes, size_t size, size_t count, FILE *stream)
{
    struct filter *filter = filter_of(stream);
    if (!filter)
        return fwrite(bytes, size, count, stream);
    for (const char *at = bytes, *end = at + size * count, *next; at < end; at = next) {
        const char *newline = filter->state == HOLDING ? at : memchr(at, '\n', end - at);
        next = newline ? newline + 1 : end;
        if (filter->state == HOLDING)
            take(filter, *at);
        else if (filter->state == PASSING)
            fwrite(at, 1, next - at, stream);
        filter->state = next[-1] == '\n' ? HOLDING : filter->state;
    }
    return count;
}

static int put_text(const char *text, FILE *stream)
{
    return !*text || put_bytes(text, strlen(text), 1, stream) ? 1 : EOF;
}

void output_filter_start(void)
{
    static bool has_tried;
    if (!has_tried) {
        imports_replace("fputs", (void (*)(void))put_text);
        imports_replace("fwrite", (void (*)(void))put_bytes);
    }
    has_tried = true;
}
