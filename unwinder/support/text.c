#include "unwinder/support/text.h"

#include <ctype.h>
#include <string.h>

bool text_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text), suffix_length = strlen(suffix);
    return length >= suffix_length && strcmp(text + length - suffix_length, suffix) == 0;
}

bool text_matches_any(const char *text, const char *patterns)
{
    while (*patterns) {
        size_t same = 0;
        while (text[same] && text[same] == patterns[same] && text[same] != '*' && text[same] != ' ')
            same++;
        if (patterns[same] == '*' || (!text[same] && (!patterns[same] || patterns[same] == ' ')))
            return true;
        patterns = strchrnul(patterns + same, ' ');
        while (*patterns == ' ')
            patterns++;
    }
    return false;
}

const char *text_basename(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

int32_t text_next_character(const char **text)
{
    static const int32_t smallest[] = {0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)(*text)++;
    if (bytes[0] < 0x80)
        return bytes[0];
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
        return -1;
    int extra = 1 + (bytes[0] >= 0xe0) + (bytes[0] >= 0xf0);
    int32_t character = bytes[0] & (0x3f >> extra);
    for (int i = 1; i <= extra; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return -1;
        character = character << 6 | (bytes[i] & 0x3f);
    }
    if (character < smallest[extra] || character > 0x10ffff || (character & ~0x7ff) == 0xd800)
        return -1;
    *text += extra;
    return character;
}

void text_append_utf8(struct buffer *out, uint32_t character)
{
    static const int lead[] = {0, 0xc0, 0xe0, 0xf0};
    int extra = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
    buffer_putc(out, lead[extra] | (int)(character >> 6 * extra));
    while (extra--)
        buffer_putc(out, 0x80 | (int)(character >> 6 * extra & 0x3f));
}

void text_append_code_point(struct buffer *out, uint32_t character)
{
    if (character < 0x100)
        buffer_printf(out, "\\x%02x", character);
    else if (character < 0x10000)
        buffer_printf(out, "\\u%04x", character);
    else
        buffer_printf(out, "\\U%08x", character);
}

static bool is_control(int32_t c)
{
    return c < 0x20 || (c >= 0x7f && c < 0xa0) || (c >= 0x2028 && c <= 0x202e) ||
           (c >= 0x2066 && c <= 0x2069);
}

void text_append_escaped(struct buffer *out, const char *text)
{
    while (*text) {
        const char *start = text;
        while (*text >= ' ' && *text <= '~')
            text++;
        if (text > start) {
            buffer_append(out, start, text - start);
            continue;
        }
        int32_t character = text_next_character(&text);
        if (character < 0)
            text_append_code_point(out, (unsigned char)*start);
        else if (is_control(character))
            text_append_code_point(out, character);
        else
            buffer_append(out, start, text - start);
    }
}

const char *text_setting(const struct strings *settings, const char *name)
{
    vector_each (setting, settings)
        if (text_starts_with(*setting, name) && (*setting)[strlen(name)] == '=')
            return *setting + strlen(name) + 1;
    return NULL;
}

const char *text_shell_word(struct arena *arena, const char *text)
{
    AUTO_BUFFER struct buffer word = {0};
    bool is_plain = *text;
    for (const char *c = text; *c; c++) {
        is_plain &= isalnum((unsigned char)*c) || strchr("/._-+:", *c);
        buffer_putc(&word, *c);
        buffer_puts(&word, *c == '\'' ? "\\''" : "");
    }
    return is_plain ? text : arena_printf(arena, "'%s'", buffer_text(&word));
}
