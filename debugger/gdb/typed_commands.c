#include "debugger/gdb/typed_commands.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "debugger/gdb/channel.h"
#include "unwinder/support/text.h"

void typed_commands_parse(struct arena *arena, const struct buffer *payload,
                          struct typed_commands *ret)
{
    *ret = (struct typed_commands){0};
    if (payload->size < sizeof(ret->pc))
        return;
    memcpy(&ret->pc, payload->data, sizeof(ret->pc));
    const char *end = payload->data + payload->size;
    for (const char *name = payload->data + sizeof(ret->pc), *arguments;
         name < end && (arguments = name + strlen(name) + 1) < end;
         name = arguments + strlen(arguments) + 1) {
        char *rest;
        size_t room = *name ? strtoul(name, &rest, 10) : SIZE_MAX;
        struct typed_command command = {*name ? rest : name, arguments, ret->list.count, room};
        *vector_push(arena, &ret->list) = command;
    }
}

bool typed_commands_replace(const struct typed_command *command, const char *start, const char *end,
                            const char *text)
{
    AUTO_FREE char *whole =
        memory_printf("%.*s%s%s", (int)(start - command->arguments), command->arguments, text, end);
    bool fits = strlen(whole) <= command->room;
    if (fits)
        channel_send(WIRE_REPLACE, command->number, whole, strlen(whole));
    return fits;
}

const char *typed_commands_error(struct arena *arena, const struct typed_command *command,
                                 const char *message)
{
    enum { LONGEST_NAME = 400 };
    AUTO_BUFFER struct buffer text = {0};
    text_append_escaped(&text, message);
    // From gdb 17 the complaint keeps its own words, so the symbol says as much as it can.
    char *symbol = arena_printf(arena, "%.*s", LONGEST_NAME, text.data);
    for (char *at = symbol; *at; at++)
        *at = (char)(*at == '\''                                                          ? '`'
                     : strchr("\\()<", *at) || *at & 0x80 || (*at == ':' && at[1] == ':') ? ' '
                                                                                          : *at);
    bool is_short =
        !command || command->room < strlen(command->arguments) + strlen(symbol) + strlen("''");
    if (is_short)
        symbol = arena_printf(arena, "py_print_why_%" PRIu64, command ? command->number + 1 : 0);
    AUTO_BUFFER struct buffer payload = {0};
    buffer_append(&payload, symbol, strlen(symbol) + 1);
    buffer_puts(&payload, text.data);
    channel_send(WIRE_ERROR_TEXT, 0, payload.data, payload.size);
    return is_short ? symbol : arena_printf(arena, "'%s'", symbol);
}

struct mi_words typed_commands_split(struct arena *arena, const char *line)
{
    static const char blanks[] = " \t\r\n";
    struct mi_words words = {0};
    for (const char *at = line + strspn(line, "0123456789"), *end; *(at += strspn(at, blanks));
         at = end) {
        AUTO_BUFFER struct buffer text = {0};
        end = *at == '"' ? request_unquote(at, &text) : at + strcspn(at, blanks);
        if (*at != '"')
            buffer_append(&text, at, end - at);
        *vector_push(arena, &words.list) =
            (struct mi_word){at, end, arena_strdup(arena, buffer_text(&text))};
    }
    return words;
}

const char *typed_commands_quote(struct arena *arena, const char *text)
{
    AUTO_BUFFER struct buffer out = {0};
    for (; *text; text++)
        buffer_printf(&out,
                      strchr("\"\\", *text)        ? "\\%c"
                      : (unsigned char)*text < ' ' ? "\\%03o"
                                                   : "%c",
                      *text);
    return arena_printf(arena, "\"%s\"", buffer_text(&out));
}
