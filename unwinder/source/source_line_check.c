#include "unwinder/source/source_line_check.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "unwinder/cpython/line_table.h"
#include "unwinder/cpython/object.h"
#include "unwinder/source/source_line_files.h"
#include "unwinder/support/text.h"

enum { MAX_DECORATOR_LINES = 200, MAX_STEPS = 20000, MAX_NESTING = 4 };

static const char keywords[] =
    "and as assert async await case del elif else except exec for from if import in is lambda "
    "match not or print raise return while with yield None True False _";

/** NULL unless the constant is a code object. */
static const char *name_of_code(struct cpython *py, uint64_t constant)
{
    return object_is_a(py, constant, "code")
               ? object_text(py, cpython_field(py, constant, py->at.code_name))
               : NULL;
}

/** An int, a short string such as a keyword argument's name, or a tuple of those. */
static void add_constant(struct cpython *py, uint64_t constant, int depth, int *steps,
                         struct code_outline *ret)
{
    int64_t number;
    uint64_t items, count;
    const char *text = object_integer(py, constant, &number)
                           ? arena_printf(py->arena, "%" PRId64, number)
                           : object_text(py, constant);
    if (text)
        address_map_put(py->arena, &ret->names, address_map_text(text), ret);
    else if (depth < MAX_NESTING && object_items(py, constant, &items, &count))
        for (uint64_t i = 0; i < count && ++*steps < MAX_STEPS; i++)
            add_constant(py, target_pointer(py->target, items + 8 * i), depth + 1, steps, ret);
}

/** Fails at a limit. */
static bool add_names(struct cpython *py, uint64_t code, int depth, int *steps,
                      struct code_outline *ret)
{
    const struct offsets *at = &py->at;
    const int lists[] = {at->code_names, at->code_varnames, at->code_cellvars, at->code_freevars};
    uint64_t items, count;
    for (size_t list = 0; list < COUNT_OF(lists); list++) {
        object_items(py, cpython_field(py, code, lists[list]), &items, &count);
        for (uint64_t i = 0; i < count && ++*steps < MAX_STEPS; i++) {
            const char *name = object_text(py, target_pointer(py->target, items + 8 * i));
            if (name)
                address_map_put(py->arena, &ret->names, address_map_text(name), ret);
        }
    }
    object_items(py, cpython_field(py, code, at->code_constants), &items, &count);
    for (uint64_t i = 0; i < count && ++*steps < MAX_STEPS; i++) {
        uint64_t constant = target_pointer(py->target, items + 8 * i);
        const char *name = name_of_code(py, constant);
        if (!name && ret->checks_words)
            add_constant(py, constant, 0, steps, ret);
        if (name && *name == '<' &&
            (depth == MAX_NESTING || !add_names(py, constant, depth + 1, steps, ret)))
            return false;
    }
    return *steps < MAX_STEPS;
}

struct code_outline *source_line_outline(struct cpython *py, const struct code *code)
{
    struct code_outline *outline = arena_alloc(py->arena, sizeof(*outline));
    *outline = (struct code_outline){.code = code, .version = py->version};
    outline->checks_words = !source_files_know_start(py->target);
    outline->has_all_names = add_names(py, code->address, 0, &(int){0}, outline);
    uint64_t constants, count = 0;
    if (strcmp(code->name, "<module>") == 0)
        object_items(py, cpython_field(py, code->address, py->at.code_constants), &constants,
                     &count);
    for (uint64_t i = MIN(count, MAX_STEPS); i-- && outline->member_count < OUTLINE_MAX_MEMBERS;) {
        uint64_t constant = target_pointer(py->target, constants + 8 * i);
        const struct code *member = name_of_code(py, constant) ? code_at(py, constant) : NULL;
        if (member)
            outline->members[outline->member_count++] = member;
    }
    return outline;
}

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

static const char *after_string(const char *text)
{
    char quote = *text++;
    while (*text && *text != quote)
        text += *text == '\\' && text[1] ? 2 : 1;
    return *text ? text + 1 : text;
}

/** Whether the compiler keeps the word that is at `start` of the line, by the text around it. */
static bool is_kept(const struct code_outline *outline, const char *line, const char *start,
                    const char *end)
{
    enum { MAX_SMALL_INT = 255 }; // from 3.14, these are in the instruction
    if (!isdigit((unsigned char)*start))
        return *end == '(' || (outline->checks_words && *end != '"' && *end != '\'' &&
                               (start - line < 2 || start[-1] != '.' || !isdigit(start[-2])));
    // Arithmetic on constants is done by the compiler.
    const char *before = start;
    while (before > line && before[-1] == ' ')
        before--;
    return outline->checks_words && before > line && strchr("(,=", before[-1]) &&
           strchr(",)", *end) && start + strspn(start, "0123456789") == end && end - start < 18 &&
           (*start != '0' || end == start + 1) && !memchr(line, '{', start - line) &&
           (outline->version < PYTHON_VERSION(3, 14) || strtol(start, NULL, 10) > MAX_SMALL_INT);
}

static bool has_words_of(const struct code_outline *outline, const char *text)
{
    // An annotation of a local is not compiled, and a long string may end on this line.
    const char *start = skip_blanks(text), *after = skip_blanks(start + word_length(start));
    bool is_plain = *after != ':' && !strstr(text, "\"\"\"") && !strstr(text, "'''");
    for (const char *line = text; *line && *line != '#';) {
        size_t length = word_length(line);
        if (!length) {
            line = *line == '"' || *line == '\'' ? after_string(line) : line + 1;
            continue;
        }
        AUTO_FREE char *word = memory_printf("%.*s", (int)length, line);
        line += length;
        // In a class, the compiler renames what begins with two underscores.
        if ((is_plain || *line == '(') && is_kept(outline, text, line - length, line) &&
            !text_matches_any(word, keywords) && !text_starts_with(word, "__") &&
            !address_map_get(&outline->names, address_map_text(word)))
            return false;
    }
    return true;
}

static bool splits_word(const char *line, size_t column)
{
    return column && is_word_character(line[column - 1]) && is_word_character(line[column]);
}

static bool columns_fit(const struct code_outline *outline, int64_t offset, const char *line)
{
    struct columns columns;
    if (offset < 0 ||
        !line_table_columns(outline->version, outline->code->line_table, offset, &columns))
        return true;
    size_t length = strlen(line);
    if (columns.start >= length || line[columns.start] == ' ' || splits_word(line, columns.start))
        return false;
    return !columns.end || (columns.end <= length && line[columns.end - 1] != ' ' &&
                            !splits_word(line, columns.end));
}

bool source_line_fits(const struct code_outline *outline, int line, int64_t offset,
                      const struct strings *source)
{
    const struct code *code = outline->code;
    if (line < 1 || (size_t)line > source->count || !is_defined_in_place(code, source))
        return false;
    for (size_t i = 0; i < outline->member_count; i++)
        if (!is_defined_in_place(outline->members[i], source))
            return false;
    const char *text = source->items[line - 1], *start = skip_blanks(text);
    if (!*start || *start == '#' || !columns_fit(outline, offset, text))
        return false;
    // A lambda shares its line with the code around it, as a function does its first.
    bool is_module = strcmp(code->name, "<module>") == 0;
    bool shares_line = *start == '@' || defined_name(text) ||
                       (!is_module && (code->name[0] == '<' || line == code->first_line));
    return shares_line || !outline->has_all_names || has_words_of(outline, text);
}
