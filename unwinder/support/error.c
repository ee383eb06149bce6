#include "unwinder/support/error.h"

#include <stdio.h>

#include "unwinder/support/text.h"

struct error *error_create(const char *format, ...)
{
    struct error *error = memory_zeroed(sizeof(*error));
    error->message = MEMORY_FORMAT(format);
    return error;
}

struct error *error_advise(struct error *error, const char *format, ...)
{
    free(error->advice);
    error->advice = MEMORY_FORMAT(format);
    return error;
}

void error_format(const struct error *error, struct buffer *out)
{
    buffer_puts(out, "pyframes: ");
    text_append_escaped(out, error->message);
    if (error->advice) {
        buffer_puts(out, "\n  try: ");
        text_append_escaped(out, error->advice);
    }
    buffer_putc(out, '\n');
}

void error_report(struct error *error)
{
    AUTO_BUFFER struct buffer text = {0};
    error_format(error, &text);
    fputs(text.data, stderr);
    error_destroy(error);
}

void error_destroy(struct error *error)
{
    if (!error)
        return;
    free(error->message);
    free(error->advice);
    free(error);
}
