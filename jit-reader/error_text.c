#include "jit-reader/error_text.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "jit-reader/imports.h"

enum { MAX_ERRORS = 32 };

static struct error_text {
    char *symbol, *message;
} errors[MAX_ERRORS];
static size_t next;

/** NULL unless the text is the complaint about one of those symbols. */
static const char *message_for(const char *format, va_list arguments)
{
    if (strcmp(format, "No symbol \"%s\" in current context.") != 0)
        return NULL;
    va_list copy;
    va_copy(copy, arguments);
    const char *symbol = va_arg(copy, const char *);
    va_end(copy);
    for (size_t age = 1; age <= MAX_ERRORS; age++) {
        const struct error_text *error = &errors[(next - age) % MAX_ERRORS];
        if (error->symbol && strcmp(error->symbol, symbol) == 0)
            return error->message;
    }
    return NULL;
}

/** The debugger measures a text with vsnprintf(). This leaves room for either wording. */
static int measure(char *out, size_t room, const char *format, va_list arguments)
{
    const char *message = room ? NULL : message_for(format, arguments);
    int size = vsnprintf(out, room, format, arguments);
    return message && (int)strlen(message) > size ? (int)strlen(message) : size;
}

/** Having measured it, gdb writes the text with vsprintf(). */
static int write_text(char *out, const char *format, va_list arguments)
{
    const char *message = message_for(format, arguments);
    return message ? (int)(stpcpy(out, message) - out) : vsprintf(out, format, arguments);
}

// The next two functions are what _FORTIFY_SOURCE makes of those calls.
static int measure_checked(char *out, size_t room, int flag, size_t size, const char *format,
                           va_list arguments)
{
    (void)flag;
    return measure(out, room < size ? room : size, format, arguments);
}

static int write_checked(char *out, int flag, size_t size, const char *format, va_list arguments)
{
    (void)flag, (void)size;
    return write_text(out, format, arguments);
}

void error_text_set(const char *symbol, const char *message)
{
    if (!next && imports_replace("vsnprintf", (void (*)(void))measure) +
                     imports_replace("__vsnprintf_chk", (void (*)(void))measure_checked)) {
        imports_replace("vsprintf", (void (*)(void))write_text);
        imports_replace("__vsprintf_chk", (void (*)(void))write_checked);
    }
    struct error_text *error = &errors[next++ % MAX_ERRORS];
    free(error->symbol);
    free(error->message);
    *error = (struct error_text){strdup(symbol), strdup(message)};
}
