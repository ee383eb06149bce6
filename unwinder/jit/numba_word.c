#include "unwinder/jit/numba_word.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "unwinder/support/text.h"

bool numba_word_next(const char **text, struct buffer *ret)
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
void numba_word_append_name(const char *word, struct buffer *out)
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

bool numba_word_skip(const char **text, const char *prefix)
{
    if (!text_starts_with(*text, prefix))
        return false;
    *text += strlen(prefix);
    return true;
}

/** "_2d" and "_3d" are more often part of a name, as in `grid_2d`, than a minus or an equals sign.
 */
static bool is_punctuation(int byte, const struct buffer *before)
{
    const char *text = buffer_text(before);
    if (byte == '-')
        return before->size && strchr("(=[ e", text[before->size - 1]) &&
               (text[before->size - 1] != 'e' ||
                (before->size > 1 && isdigit((unsigned char)text[before->size - 2])));
    if (byte == '=')
        return text_ends_with(text, "<iv") || text_ends_with(text, "(default") ||
               text_ends_with(text, "[type") || text_ends_with(text, ";offset");
    return byte >= ' ' && byte < 0x7f && !isalnum(byte) && byte != '_';
}

void numba_word_append_type(const char *word, struct buffer *out)
{
    while (*word) {
        size_t used = unescape_character(word, out);
        if (!used) {
            used = is_punctuation(escaped_byte(word), out) ? 3 : 1;
            buffer_putc(out, used == 1 ? *word : escaped_byte(word));
        }
        word += used;
    }
}
