#include "unwinder/jit/numba_name.h"

#include <ctype.h>
#include <string.h>

#include "unwinder/support/text.h"

/** Take a length-prefixed word. */
static bool next_word(const char **text, struct buffer *ret)
{
    char *start;
    size_t length = isdigit((unsigned char)**text) ? strtoul(*text, &start, 10) : 0;
    if (!length || strnlen(start, length) < length)
        return false;
    buffer_truncate(ret, 0);
    buffer_append(ret, start, length);
    *text = start + length;
    return true;
}

/** The byte that "_xx" stands for, or -1. */
static int escaped_byte(const char *text)
{
    static const char digits[] = "0123456789abcdef";
    const char *high = text[0] == '_' && text[1] ? strchr(digits, text[1]) : NULL;
    const char *low = high && text[2] ? strchr(digits, text[2]) : NULL;
    return low ? (int)((high - digits) * 16 + (low - digits)) : -1;
}

/** Decode one escaped non-ASCII character, and return the length of its escapes; 0 if none. */
static size_t unescape_character(const char *text, struct buffer *out)
{
    char bytes[5] = {0};
    for (size_t i = 0; i < 4 && escaped_byte(text + 3 * i) >= 0x80; i++)
        bytes[i] = (char)escaped_byte(text + 3 * i);
    const char *end = bytes;
    if (text_next_character(&end) < 0xa0)
        return 0;
    buffer_append(out, bytes, end - bytes);
    return 3 * (end - bytes);
}

/**
 * Numba writes other bytes than letters, digits and "_" as "_xx", which is also ordinary text, as
 * in `conv_3d`. So undo only what cannot be: whole UTF-8 characters, and the brackets of
 * `<locals>`.
 */
static void unescape(const char *word, struct buffer *out)
{
    size_t length = strlen(word);
    if (length > 6 && text_starts_with(word, "_3c") && text_ends_with(word, "_3e")) {
        buffer_printf(out, "<%.*s>", (int)length - 6, word + 3);
        return;
    }
    while (*word) {
        size_t used = unescape_character(word, out);
        if (!used)
            buffer_putc(out, *word);
        word += used ? used : 1;
    }
}

static bool skip_prefix(const char **text, const char *prefix)
{
    if (!text_starts_with(*text, prefix))
        return false;
    *text += strlen(prefix);
    return true;
}

bool numba_name_parse(struct arena *arena, const char *mangled, const char *main_module,
                      struct numba_name *ret)
{
    static const char *const labels[] = {"", "cpython::", "cfunc::", "gufunc::"};
    *ret = (struct numba_name){0};
    if (skip_prefix(&mangled, "cfunc."))
        ret->wrapper = NUMBA_CFUNC_WRAPPER;
    else if (skip_prefix(&mangled, "__gufunc__.") || skip_prefix(&mangled, "__ufunc__."))
        ret->wrapper = NUMBA_GUFUNC_WRAPPER;
    if (!skip_prefix(&mangled, "_ZN"))
        return false;
    if (skip_prefix(&mangled, "7cpython"))
        ret->wrapper = NUMBA_CPYTHON_WRAPPER;

    AUTO_BUFFER struct buffer word = {0};
    AUTO_BUFFER struct buffer name = {0};
    while (next_word(&mangled, &word)) {
        bool is_main = !name.size && strcmp(word.data, "__main__") == 0;
        ret->in_main |= is_main;
        if (name.size)
            buffer_putc(&name, '.');
        if (is_main && main_module)
            text_append_escaped(&name, main_module);
        else
            unescape(word.data, &name);
    }
    // The first ABI tag is Numba's serial number for the function, which no C++ name has.
    if (!name.size || !skip_prefix(&mangled, "B") || !next_word(&mangled, &word) ||
        word.data[0] != 'v' || word.size < 2 ||
        strspn(word.data + 1, "0123456789") != word.size - 1)
        return false;
    ret->function = arena_strdup(arena, name.data);
    ret->symbol = arena_printf(arena, "%s%s", labels[ret->wrapper], name.data);
    return true;
}
