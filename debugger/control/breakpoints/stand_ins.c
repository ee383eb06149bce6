#include "debugger/control/breakpoints/stand_ins.h"

#include <ctype.h>
#include <string.h>

#include "debugger/symfile/dwarf_writer.h"
#include "unwinder/support/text.h"

enum { MAX_SOURCE_NAMES = 4096 };

#define TRUTH STAND_IN_SYMBOL "." STAND_IN_SYMBOL

static const char *const operators[][2] = {
    {"and", "&&"}, {"or", "||"}, {"is", "=="}, {"in", "=="}, {"not", ""}};

static uint64_t key_of(const char *text, size_t size, bool is_quoted)
{
    return address_map_hash(text, size) + is_quoted;
}

static void add(struct arena *arena, struct stand_ins *set, const char *text, size_t size,
                bool is_quoted)
{
    uint64_t key = key_of(text, size, is_quoted);
    if (!size || size > STAND_IN_MAX_NAME_SIZE || address_map_get(&set->known, key))
        return;
    char *copy = arena_copy(arena, text, size);
    address_map_put(arena, &set->known, key, copy);
    if (is_quoted)
        *vector_push(arena, &set->quoted) = copy;
    else
        *vector_push(arena, &set->names) = copy;
}

static size_t word_size(const char *text)
{
    size_t size = 0;
    while (isalnum((unsigned char)text[size]) || text[size] == '_')
        size++;
    return size;
}

/** Unless the word is a number, an attribute or one of the debugger's own variables. */
static bool is_name(const char *word, const char *text)
{
    return !isdigit((unsigned char)*word) && (word == text || !strchr(".$", word[-1]));
}

bool stand_ins_add_condition(struct arena *arena, struct stand_ins *set, const char *condition)
{
    bool has_name = false;
    for (const char *at = condition; *at;) {
        size_t size = word_size(at);
        if (size && is_name(at, condition)) {
            add(arena, set, at, size, false);
            has_name = true;
        } else if (*at == '"' || *at == '\'') {
            for (size = 1; at[size] && at[size] != *at; size++)
                size += at[size] == '\\' && at[size + 1];
            if (*at == '\'')
                add(arena, set, at + 1, size - 1, true);
            size += at[size] != '\0';
        }
        at += size ? size : 1;
    }
    return has_name;
}

void stand_ins_add_source(struct arena *arena, struct stand_ins *set, const char *source)
{
    for (const char *at = source; *at && set->names.count < MAX_SOURCE_NAMES;) {
        size_t size = word_size(at);
        if (size && is_name(at, source))
            add(arena, set, at, size, false);
        at += size ? size : 1;
    }
}

void stand_ins_add_all(struct arena *arena, struct stand_ins *set, const struct stand_ins *others)
{
    vector_each (name, &others->names)
        add(arena, set, *name, strlen(*name), false);
    vector_each (text, &others->quoted)
        add(arena, set, *text, strlen(*text), true);
}

bool stand_ins_include(const struct stand_ins *set, const struct stand_ins *others)
{
    for (size_t i = 0; i < others->known.capacity; i++)
        if (others->known.entries[i].value &&
            !address_map_get(&set->known, others->known.entries[i].key))
            return false;
    return true;
}

void stand_ins_put_macros(const struct stand_ins *set, struct buffer *out)
{
    // What follows the first name is in a branch that is not taken. This may also follow a dot.
    static const char body[] = TRUTH " ? " TRUTH " : " STAND_IN_SYMBOL;
    for (size_t i = 0; i < COUNT_OF(operators); i++)
        dwarf_writer_macro(out, operators[i][0], operators[i][1]);
    dwarf_writer_macro(out, STAND_IN_QUOTE "(text)", "1");
    // `if` and `thread` are parts of the command.
    vector_each (name, &set->names)
        if (!text_matches_any(*name,
                              "and or is in not if thread " STAND_IN_QUOTE " " STAND_IN_SYMBOL))
            dwarf_writer_macro(out, *name, body);
    dwarf_writer_end_macros(out);
}
