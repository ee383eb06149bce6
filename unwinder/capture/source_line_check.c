#include "unwinder/capture/source_line_check.h"

#include <ctype.h>
#include <string.h>
#include <sys/param.h>

#include "unwinder/cpython/line_table.h"
#include "unwinder/cpython/object.h"
#include "unwinder/support/text.h"

enum { MAX_DECORATOR_LINES = 200, MAX_CHECKED_DEFINITIONS = 4, MAX_STEPS = 20000, MAX_NESTING = 4 };

/** The keywords that a bracket can follow. */
static const char keywords[] =
    "and as assert await case del elif else except exec for from if in is "
    "lambda match not or print raise return while with yield";

static bool is_word_character(char character)
{
    return isalnum((unsigned char)character) || character == '_' || character & 0x80;
}

static size_t word_length(const char *text)
{
    size_t length = 0;
    while (is_word_character(text[length]))
        length++;
    return length;
}

static const char *skip_blanks(const char *text)
{
    return text + strspn(text, " \t\f");
}

/** What follows the word and its blanks; NULL if the text does not begin with that word. */
static const char *after_word(const char *text, const char *word)
{
    return word_length(text) == strlen(word) && text_starts_with(text, word)
               ? skip_blanks(text + strlen(word))
               : NULL;
}

/** Where the name is in a `def` or a `class` line; else NULL. */
static const char *defined_name(const char *line)
{
    line = skip_blanks(line);
    const char *rest = after_word(line, "async");
    rest = after_word(rest ? rest : line, "def");
    return rest ? rest : after_word(line, "class");
}

/** A code's first line is that of its first decorator. One without a plain name has no such line.
 */
static bool is_defined_in_place(const struct code *code, const struct strings *source)
{
    if (code->name[word_length(code->name)] || text_matches_any(code->name, "__annotate__"))
        return true;
    size_t first = (size_t)code->first_line - 1, at = first;
    if (first >= source->count)
        return false;
    bool is_decorated = *skip_blanks(source->items[first]) == '@';
    while (is_decorated && at + 1 < MIN(source->count, first + MAX_DECORATOR_LINES) &&
           !defined_name(source->items[at]))
        at++;
    // A `type` statement has a code object too.
    const char *name = defined_name(source->items[at]);
    name = name ? name : after_word(skip_blanks(source->items[at]), "type");
    return name && after_word(name, code->name);
}

/** A module has no line that defines it. But if lines have come or gone, its last functions moved.
 */
static bool are_members_in_place(struct cpython *py, const struct code *code,
                                 const struct strings *source)
{
    uint64_t constants, count;
    object_items(py, cpython_field(py, code->address, py->at.code_constants), &constants, &count);
    for (uint64_t i = MIN(count, MAX_STEPS), checked = 0;
         i-- && checked < MAX_CHECKED_DEFINITIONS;) {
        uint64_t constant = target_pointer(py->target, constants + 8 * i);
        const struct code *member =
            object_is_a(py, constant, "code") ? code_at(py, constant) : NULL;
        if (member && !is_defined_in_place(member, source))
            return false;
        checked += member != NULL;
    }
    return true;
}

/** Whether the code, or that of a lambda or the like within it, has the name. True past a limit. */
static bool has_name(struct cpython *py, uint64_t code, const char *name, int depth, int *steps)
{
    const struct offsets *at = &py->at;
    const int lists[] = {at->code_names, at->code_varnames, at->code_cellvars, at->code_freevars,
                         at->code_constants};
    for (size_t list = 0; list < COUNT_OF(lists); list++) {
        uint64_t items, count;
        object_items(py, cpython_field(py, code, lists[list]), &items, &count);
        for (uint64_t i = 0; i < count; i++) {
            uint64_t item = target_pointer(py->target, items + 8 * i);
            if (++*steps > MAX_STEPS || object_equals_text(py, item, name) ||
                (lists[list] == at->code_constants && object_is_a(py, item, "code") &&
                 (depth == MAX_NESTING || has_name(py, item, name, depth + 1, steps))))
                return true;
        }
    }
    return false;
}

static const char *after_string(const char *text)
{
    char quote = *text++;
    while (*text && *text != quote)
        text += *text == '\\' && text[1] ? 2 : 1;
    return *text ? text + 1 : text;
}

static bool makes_calls_of(struct cpython *py, const struct code *code, const char *line)
{
    int steps = 0;
    while (*line && *line != '#' && steps < MAX_STEPS) {
        size_t length = word_length(line);
        if (!length) {
            line = *line == '"' || *line == '\'' ? after_string(line) : line + 1;
            continue;
        }
        AUTO_FREE char *word = memory_printf("%.*s", (int)length, line);
        line += length;
        // In a class, the compiler renames what begins with two underscores.
        if (*line == '(' && !text_matches_any(word, keywords) && !text_starts_with(word, "__") &&
            !has_name(py, code->address, word, 0, &steps))
            return false;
    }
    return true;
}

static bool splits_word(const char *line, size_t column)
{
    return column && is_word_character(line[column - 1]) && is_word_character(line[column]);
}

static bool columns_fit(const struct cpython *py, const struct code *code, int64_t offset,
                        const char *line)
{
    struct columns columns;
    if (offset < 0 || !line_table_columns(py->version, code->line_table, offset, &columns))
        return true;
    size_t length = strlen(line);
    if (columns.start >= length || line[columns.start] == ' ' || splits_word(line, columns.start))
        return false;
    return !columns.end || (columns.end <= length && line[columns.end - 1] != ' ' &&
                            !splits_word(line, columns.end));
}

bool source_line_fits(struct cpython *py, const struct code *code, int line, int64_t offset,
                      const struct strings *source)
{
    if (line < 1 || (size_t)line > source->count || !is_defined_in_place(code, source))
        return false;
    const char *text = source->items[line - 1], *start = skip_blanks(text);
    bool is_module = strcmp(code->name, "<module>") == 0;
    if (!*start || *start == '#' || !columns_fit(py, code, offset, text) ||
        (is_module && !are_members_in_place(py, code, source)))
        return false;
    // A lambda shares its line with the code around it, as a function does its first.
    bool shares_line = (!is_module && code->name[0] == '<') || *start == '@' ||
                       defined_name(text) || (!is_module && line == code->first_line);
    return shares_line || makes_calls_of(py, code, text);
}
