#include "debugger/control/breakpoints/listing.h"

#include <ctype.h>
#include <string.h>

#include "unwinder/support/text.h"

struct parser {
    struct arena *arena;
    struct listing *listing;
    bool is_location; // the row is N.M, or one of MI's locations
    bool is_enabled;
};

/** Both forms give a row's fields in one order, and this takes them by MI's names. */
static void take_field(struct parser *parser, const char *name, const char *value)
{
    if (strcmp(name, "number") == 0 && !(parser->is_location = strchr(value, '.')))
        *vector_push(parser->arena, &parser->listing->list) =
            (struct listed){.number = (int)strtol(value, NULL, 10), .type = "", .condition = ""};
    if (!parser->listing->list.count)
        return;
    struct listed *listed = vector_end(&parser->listing->list) - 1;
    if (strcmp(name, "enabled") == 0) {
        parser->is_enabled = *value == 'y';
        listed->is_enabled |= parser->is_enabled && !parser->is_location;
    } else if (strcmp(name, "addr") == 0 && text_starts_with(value, "0x") &&
               (parser->is_enabled || !parser->is_location)) {
        *vector_push(parser->arena, &listed->addresses) = strtoull(value, NULL, 16);
    } else if (strcmp(name, "type") == 0) {
        listed->type = arena_strdup(parser->arena, value);
    } else if (strcmp(name, "pending") == 0 && !parser->is_location) {
        listed->pending = arena_strdup(parser->arena, value);
    } else if (!listed->command && text_starts_with(value, "printf ")) {
        listed->command = arena_strdup(parser->arena, value);
    } else if (strcmp(name, "cond") == 0) {
        listed->condition = arena_strdup(parser->arena, value);
    }
}

static void parse_fields(struct parser *parser, const char *text)
{
    for (const char *quote; (quote = strchr(text, '"'));) {
        const char *name = quote - (quote > text && quote[-1] == '=');
        size_t length = 0;
        for (; name > text && (isalpha((unsigned char)name[-1]) || strchr("-_", name[-1])); name--)
            length++;
        AUTO_BUFFER struct buffer value = {0};
        text = request_unquote(quote, &value);
        take_field(parser, arena_copy(parser->arena, name, length), buffer_text(&value));
    }
}

/** "NUMBER [TYPE... DISPOSITION] ENABLED [ADDRESS] WHAT" */
static void parse_row(struct parser *parser, char *line)
{
    char *rest;
    take_field(parser, "number", strtok_r(line, " ", &rest));
    AUTO_BUFFER struct buffer type = {0};
    const char *word = "";
    while (!parser->is_location && (word = strtok_r(NULL, " ", &rest)) &&
           !text_matches_any(word, "keep del dis dstp"))
        buffer_printf(&type, type.size ? " %s" : "%s", word);
    if (type.size)
        take_field(parser, "type", type.data);
    if (word && (word = strtok_r(NULL, " ", &rest)))
        take_field(parser, "enabled", word);
    if (word && (word = strtok_r(NULL, " ", &rest)))
        take_field(parser, "addr", word);
    if (word && strcmp(word, "<PENDING>") == 0)
        take_field(parser, "pending", rest + strspn(rest, " "));
}

void listing_parse(struct request *request, struct listing *ret)
{
    static const char condition[] = "\tstop only if ";
    struct parser parser = {.arena = &request->arena, .listing = ret};
    char *rest = request_section(request, "breakpoints");
    *ret = (struct listing){0};
    if (strstr(rest, ",hdr=[")) {
        parse_fields(&parser, rest);
        return;
    }
    for (char *line; (line = strsep(&rest, "\n"));) {
        char *where = strstr(line, " (host evals)");
        if (where)
            *where = '\0';
        if (isdigit((unsigned char)*line))
            parse_row(&parser, line);
        else if (text_starts_with(line, condition))
            take_field(&parser, "cond", line + strlen(condition));
        else
            take_field(&parser, "script", line + strspn(line, " "));
    }
}

const struct listed *listing_find(const struct listing *listing, int number)
{
    vector_each (listed, &listing->list)
        if (listed->number == number)
            return listed;
    return NULL;
}

const char *listing_own_condition(struct arena *arena, const struct listed *listed)
{
    const char *whole = listed->condition, *ours = strstr(whole, LISTING_QUESTION);
    if (!ours)
        return whole;
    size_t size = ours - whole, around = strlen("(" LISTING_JOINT);
    return size > around ? arena_copy(arena, whole + 1, size - around) : "";
}

bool listing_takes_register(const struct listed *listed)
{
    return listed->is_enabled &&
           (text_starts_with(listed->type, "hw ") || text_starts_with(listed->type, "read ") ||
            text_starts_with(listed->type, "acc "));
}
