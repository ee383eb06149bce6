#include "unwinder/jit/numba_signature.h"

#include <ctype.h>
#include <string.h>

#include "unwinder/jit/numba_word.h"
#include "unwinder/support/text.h"

enum { MAX_NESTING = 32, MAX_MANGLED_SIZE = 64 * 1024 };

static bool parse_types(struct arena *arena, const char **text, int depth,
                        struct numba_signature *ret);

static const char *parse_builtin(const char **text)
{
    static const char *const names[][2] = {
        {"v", "none"},     {"b", "bool"},    {"h", "uint8"},   {"a", "int8"},   {"t", "uint16"},
        {"s", "int16"},    {"j", "uint32"},  {"i", "int32"},   {"y", "uint64"}, {"x", "int64"},
        {"Dh", "float16"}, {"f", "float32"}, {"d", "float64"}, {"n", "int128"}, {"o", "uint128"},
    };
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (numba_word_skip(text, names[i][0]))
            return names[i][1];
    return NULL;
}

/** A name with dots in it, as in a float or a module's path, is nested. */
static bool parse_name(const char **text, bool is_nested, struct buffer *out)
{
    AUTO_BUFFER struct buffer word = {0};
    while ((is_nested || !out->size) && numba_word_next(text, &word)) {
        // A word that would start with a digit has "_" before it.
        bool is_padded = word.data[0] == '_' && isdigit((unsigned char)word.data[1]) &&
                         (!out->size || isdigit((unsigned char)out->data[out->size - 1]));
        buffer_puts(out, out->size ? "." : "");
        numba_word_append_type(word.data + is_padded, out);
    }
    return out->size > 0;
}

static const char *with_parameters(struct arena *arena, const char *name,
                                   const struct numba_signature *parameters)
{
    const char *const *items = parameters->types.items;
    size_t count = parameters->types.count;
    if (count == 5 && text_matches_any(items[3], "mutable readonly"))
        return arena_printf(
            arena, "%s%s%s(%s, %sd, %s)", strcmp(items[4], "aligned") == 0 ? "" : "unaligned ",
            strcmp(items[3], "mutable") == 0 ? "" : "readonly ",
            strcmp(name, "Array") == 0 ? "array" : name, items[0], items[1], items[2]);
    if (count == 2 && text_ends_with(name, "UniTuple"))
        return arena_printf(arena, "%s(%s x %s)", name, items[0], items[1]);
    if (count || strcmp(name, "Tuple") == 0)
        return arena_printf(arena, "%s%s", name, count ? parameters->text : "()");
    return arena_strdup(arena, name);
}

static const char *parse_type(struct arena *arena, const char **text, int depth)
{
    const char *builtin = parse_builtin(text);
    if (builtin)
        return builtin;
    if (numba_word_skip(text, "Li")) {
        const char *digits = *text;
        *text += strspn(digits, "-0123456789");
        const char *number = arena_copy(arena, digits, *text - digits);
        return numba_word_skip(text, "E") ? number : NULL;
    }
    bool is_nested = numba_word_skip(text, "N");
    AUTO_BUFFER struct buffer name = {0};
    struct numba_signature parameters = {0};
    if (!parse_name(text, is_nested, &name))
        return NULL;
    if (numba_word_skip(text, "I") &&
        !(parse_types(arena, text, depth + 1, &parameters) && numba_word_skip(text, "E")))
        return NULL;
    return is_nested && !numba_word_skip(text, "E")
               ? NULL
               : with_parameters(arena, name.data, &parameters);
}

/** LLVM may add ".1" or the like to a name. */
static bool parse_types(struct arena *arena, const char **text, int depth,
                        struct numba_signature *ret)
{
    AUTO_BUFFER struct buffer list = {0};
    while (**text && **text != 'E' && **text != '.') {
        const char *type = depth < MAX_NESTING ? parse_type(arena, text, depth) : NULL;
        if (!type)
            return false;
        *vector_push(arena, &ret->types) = type;
        buffer_printf(&list, "%s%s", list.size ? ", " : "", type);
    }
    ret->text = arena_printf(arena, "(%s)", buffer_text(&list));
    return true;
}

void numba_signature_parse(struct arena *arena, const char *mangled, struct numba_signature *ret)
{
    *ret = (struct numba_signature){0};
    if (strlen(mangled) > MAX_MANGLED_SIZE || !parse_types(arena, &mangled, 0, ret) ||
        *mangled == 'E')
        *ret = (struct numba_signature){0};
}
