#include "debugger/values/path.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "unwinder/support/text.h"

enum { MAX_NESTING = 16 };

static bool parse_path(struct arena *arena, const char *text, int nesting, struct path *ret);

static const char *skip_blanks(const char *text)
{
    return text + strspn(text, " \t");
}

const char *path_trim(struct arena *arena, const char *start, const char *end)
{
    start = skip_blanks(start);
    while (end > start && isspace((unsigned char)end[-1]))
        end--;
    return arena_copy(arena, start, end > start ? end - start : 0);
}

static const char *skip_word(const char *text)
{
    while (isalnum((unsigned char)*text) || *text == '_' || *text & 0x80)
        text++;
    return text;
}

const char *path_find_mark(const char *text, const char *marks)
{
    int depth = 0;
    for (char quote = 0; *text && (quote || depth || !strchr(marks, *text)); text++) {
        if (quote && *text == '\\' && text[1])
            text++;
        else if (quote ? *text == quote : *text == '\'' || *text == '"')
            quote = (char)(quote ? '\0' : *text);
        else if (!quote)
            depth += !!strchr("([{", *text) - !!strchr(")]}", *text);
    }
    return text;
}

static bool parse_integer(const char *text, int64_t *ret)
{
    char *end;
    errno = 0;
    *ret = strtoll(text, &end, strpbrk(text, "xX") ? 16 : 10);
    return *text && !*end && !errno;
}

/** `*text` is after the backslash. */
static int32_t parse_escape(const char **text)
{
    static const char letters[] = "ntrabfv\\'\"", meanings[] = "\n\t\r\a\b\f\v\\'\"";
    const char *letter = **text ? strchr(letters, **text) : NULL;
    if (letter) {
        ++*text;
        return meanings[letter - letters];
    }
    size_t digits = **text == 'x' ? 2 : **text == 'u' ? 4 : **text == 'U' ? 8 : 0;
    size_t octal_digits = strspn(*text, "01234567");
    char number[9] = {0};
    if (digits ? strspn(*text + 1, "0123456789abcdefABCDEF") < digits : !octal_digits)
        return '\\';
    memcpy(number, *text + !!digits, digits ? digits : octal_digits < 3 ? octal_digits : 3);
    *text += !!digits + strlen(number);
    return (int32_t)strtol(number, NULL, digits ? 16 : 8);
}

static bool parse_string(struct arena *arena, const char *text, struct path_step *step)
{
    step->is_bytes = *text == 'b';
    text += *text == 'b' || *text == 'u';
    char quote = *text;
    if (quote != '\'' && quote != '"')
        return false;
    for (text++; *text && *text != quote;) {
        int32_t character = text_next_character(&text);
        *vector_push(arena, &step->characters) =
            character == '\\' ? parse_escape(&text) : character;
    }
    return *text && !text[1];
}

static bool parse_slice(struct arena *arena, const char *text, struct path_step *step)
{
    const char *colon = path_find_mark(text, ":");
    if (!*colon)
        return false;
    const char *start = path_trim(arena, text, colon), *stop = skip_blanks(colon + 1);
    step->start = 0;
    step->stop = INT64_MAX;
    return (!*start || parse_integer(start, &step->start)) &&
           (!*stop || parse_integer(stop, &step->stop));
}

static struct path_step parse_subscript(struct arena *arena, const char *text, int nesting)
{
    struct path_step step = {.kind = STEP_LITERAL, .text = text};
    struct path *path = arena_alloc(arena, sizeof(*path));
    if (*path_find_mark(text, ",")) {
        for (const char *end; *text; text = end + (*end == ','))
            *vector_push(arena, &step.parts) = parse_subscript(
                arena, path_trim(arena, text, end = path_find_mark(text, ",")), nesting);
    } else if (parse_integer(text, &step.start)) {
        step.kind = STEP_INDEX;
    } else if (parse_string(arena, text, &step)) {
        step.kind = STEP_STRING;
    } else if (parse_slice(arena, text, &step)) {
        step.kind = STEP_SLICE;
    } else if (!isdigit((unsigned char)*text) && !text_matches_any(text, "None True False") &&
               parse_path(arena, text, nesting + 1, path)) {
        step.kind = STEP_PATH;
        step.path = path;
    }
    return step;
}

static bool parse_path(struct arena *arena, const char *text, int nesting, struct path *ret)
{
    const char *at = skip_word(skip_blanks(text));
    *ret = (struct path){.root = path_trim(arena, text, at)};
    while (nesting < MAX_NESTING && *ret->root && *(at = skip_blanks(at))) {
        const char *start = skip_blanks(at + 1),
                   *end = *at == '.' ? skip_word(start) : path_find_mark(start, "]");
        if (end == start || (*at != '.' && (*at != '[' || !*end)))
            return false;
        const char *inside = path_trim(arena, start, end);
        *vector_push(arena, &ret->steps) =
            *at == '.' ? (struct path_step){.kind = STEP_ATTRIBUTE, .text = inside}
                       : parse_subscript(arena, inside, nesting);
        at = end + (*at == '[');
    }
    return *ret->root && !*at;
}

bool path_parse(struct arena *arena, const char *text, struct path *ret)
{
    return parse_path(arena, text, 0, ret);
}
