#include "report/json_writer.h"

#include <inttypes.h>
#include <stdio.h>

#include "unwinder/support/text.h"

static void put_escape(struct buffer *out, int32_t character)
{
    if (character == '"' || character == '\\')
        buffer_printf(out, "\\%c", character);
    else if (character < 0x10000)
        buffer_printf(out, "\\u%04X", character);
    else
        buffer_printf(out, "\\u%04X\\u%04X", 0xd800 + ((character - 0x10000) >> 10),
                      0xdc00 + (character & 0x3ff));
}

static void put_quoted(struct buffer *out, const char *text)
{
    buffer_putc(out, '"');
    while (*text) {
        const char *start = text;
        while (*text >= ' ' && *text < 0x7f && *text != '"' && *text != '\\')
            text++;
        buffer_append(out, start, text - start);
        if (!*text)
            break;
        unsigned char first = *text;
        int32_t character = text_next_character(&text);
        if (character < 0)
            buffer_printf(out, "\\\\x%02x", first);
        else
            put_escape(out, character);
    }
    buffer_putc(out, '"');
}

static void start_value(struct buffer *out, const char *key)
{
    if (out->size && out->data[out->size - 1] != '{' && out->data[out->size - 1] != '[')
        buffer_puts(out, ", ");
    if (key) {
        put_quoted(out, key);
        buffer_puts(out, ": ");
    }
}

void json_put_open(struct buffer *out, const char *key, char bracket)
{
    start_value(out, key);
    buffer_putc(out, bracket);
}

void json_put_close(struct buffer *out, char bracket)
{
    buffer_putc(out, bracket);
}

void json_put_raw(struct buffer *out, const char *key, const char *json)
{
    start_value(out, key);
    buffer_puts(out, json);
}

void json_put_integer(struct buffer *out, const char *key, int64_t number)
{
    char text[24];
    snprintf(text, sizeof(text), "%" PRId64, number);
    json_put_raw(out, key, text);
}

void json_put_address(struct buffer *out, const char *key, uint64_t address)
{
    char text[24];
    snprintf(text, sizeof(text), "\"0x%" PRIx64 "\"", address);
    json_put_raw(out, key, text);
}

void json_put_string(struct buffer *out, const char *key, const char *text)
{
    if (text) {
        start_value(out, key);
        put_quoted(out, text);
    }
}

void json_put_number(struct buffer *out, const char *key, int64_t number)
{
    if (number)
        json_put_integer(out, key, number);
}

void json_put_flag(struct buffer *out, const char *key, bool flag)
{
    if (flag)
        json_put_raw(out, key, "true");
}

void json_put_strings(struct buffer *out, const char *key, const char *const *items, size_t count)
{
    json_put_open(out, key, '[');
    for (size_t i = 0; i < count; i++)
        json_put_string(out, NULL, items[i]);
    json_put_close(out, ']');
}
