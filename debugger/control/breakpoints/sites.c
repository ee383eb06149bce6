#include "debugger/control/breakpoints/sites.h"

#include <ctype.h>
#include <limits.h>
#include <string.h>

#include "debugger/control/breakpoints/python_names.h"
#include "debugger/session/source.h"
#include "debugger/trampoline/parking.h"
#include "unwinder/support/text.h"

enum { MAX_SITES = 1000, MAX_LINE = 10000000, MAX_ARGUMENT_SIZE = 1000 };

static bool is_cython_file(const char *file)
{
    return strrchr(file, '.') && text_matches_any(strrchr(file, '.'), ".pyx .pxi .pxd");
}

static struct site *add(struct sites *sites, struct site site)
{
    if (sites->list.count == MAX_SITES)
        return NULL;
    site.is_cython = site.file && is_cython_file(site.file);
    return *vector_push(&sites->arena, &sites->list) =
               arena_copy(&sites->arena, &site, sizeof(site));
}

static struct site *sites_add_line(struct sites *sites, const char *file, int line)
{
    vector_each (site, &sites->list)
        if (!(*site)->symbol && (*site)->line == line && strcmp((*site)->file, file) == 0)
            return *site;
    return add(sites, (struct site){.file = arena_strdup(&sites->arena, file), .line = line});
}

static int parse_line(const char *text)
{
    char *end;
    long line = isdigit((unsigned char)*text) ? strtol(text, &end, 10) : 0;
    return line > 0 && line <= MAX_LINE && strchr(" \t,'\"", *end) ? (int)line : 0;
}

/** Cut `text` down to the file of FILE:LINE or of "-source FILE -line LINE", and give the line. */
static int split_location(char **text)
{
    char *file = *text + strspn(*text, " \t"), *end = NULL, *number = NULL;
    if (text_starts_with(file, "-source ") && (end = strstr(file, " -line "))) {
        file += strlen("-source ");
        number = end + strlen(" -line ");
    }
    for (char *colon = file; !number && (colon = strchr(colon, ':')); colon++)
        if (parse_line(colon + 1 + strspn(colon + 1, " ")))
            number = (end = colon) + 1;
    if (!number)
        return 0;
    int line = parse_line(number + strspn(number, " "));
    file += strspn(file, " '\"");
    while (end > file && strchr(" '\"", end[-1]))
        end--;
    *end = '\0';
    *text = file;
    return end > file ? line : 0;
}

/**
 * The debugger looks for pairs of quotes and of `<>` in a symbol. `save breakpoints` writes it with
 * no quotes, so nothing in it may look like an option, a keyword or a second argument either.
 */
static const char *respell(struct arena *arena, const char *text, bool is_symbol)
{
    static const char *const spellings[][2] = {{"'", "`"},          {"\"", "`"},
                                               {"<=", ".le."},      {"<", ".lt."},
                                               {"-", ".dash."},     {",", ".comma."},
                                               {" if ", " when "},  {" thread", " .thread"},
                                               {" task", " .task"}, {" inferior", " .inferior"}};
    AUTO_BUFFER struct buffer out = {0};
    while (*text) {
        size_t i = 0;
        while (i < COUNT_OF(spellings) && !text_starts_with(text, spellings[i][is_symbol]))
            i++;
        bool is_found = i < COUNT_OF(spellings);
        buffer_puts(&out, is_found ? spellings[i][!is_symbol] : (char[]){*text, '\0'});
        text += is_found ? strlen(spellings[i][is_symbol]) : 1;
    }
    return arena_strdup(arena, buffer_text(&out));
}

struct error *sites_add_argument(struct sites *sites, const char *argument, struct site **ret)
{
    struct arena *arena = &sites->arena;
    if (strlen(argument) > MAX_ARGUMENT_SIZE)
        return error_create("py-break takes at most %d bytes", MAX_ARGUMENT_SIZE);
    const char *symbol =
        arena_printf(arena, SITE_SYMBOL_PREFIX "%s", respell(arena, argument, false));
    vector_each (site, &sites->list) {
        *ret = *site;
        if ((*site)->symbol && strcmp((*site)->symbol, symbol) == 0)
            return NULL;
    }
    struct site site = {.symbol = symbol};
    char *place = arena_strdup(arena, argument), *condition = strstr(place, " if ");
    if (condition) {
        struct parsed parsed = parser_parse(arena, condition + strlen(" if "), PARSE_CONDITION);
        if (!(site.condition = parsed.tree))
            return error_create("%s", parsed.problem);
        *condition = '\0';
    }
    site.is_watchpoint = text_starts_with(place, SITE_WATCH);
    site.line = site.is_watchpoint ? 0 : split_location(&place);
    *(site.line ? &site.file : &site.function) = place;
    // No function has this name, so it stands for py-catch.
    bool is_catch = strcmp(place, "raise") == 0 || text_starts_with(place, "raise ");
    if (is_catch)
        site.exception = place += strlen("raise") + (place[strlen("raise")] == ' ');
    if (is_catch && (site.line || strpbrk(place, " :/()'\",*")))
        return error_create("py-catch takes the name of one class, or `" SITE_UNCAUGHT "`");
    if (!site.line && !site.is_watchpoint &&
        (strpbrk(place, " :/()'\"") || isdigit((unsigned char)*place) ||
         text_ends_with(place, ".py")))
        return error_create("%s is neither FILE:LINE nor the name of a function", place);
    *ret = add(sites, site);
    return *ret ? NULL : error_create("there are already %d Python breakpoints", MAX_SITES);
}

struct site *sites_add_location(struct sites *sites, const char *location)
{
    AUTO_FREE char *copy = memory_printf("%s", location);
    char *file = copy;
    const char *symbol = strstr(copy, SITE_SYMBOL_PREFIX);
    struct site *site = NULL;
    if (symbol) {
        copy[strlen(copy) - text_ends_with(copy, "'")] = '\0';
        struct arena arena = {0};
        struct error *error = sites_add_argument(
            sites, respell(&arena, symbol + strlen(SITE_SYMBOL_PREFIX), true), &site);
        arena_deinit(&arena);
        site = error ? NULL : site;
        error_destroy(error);
        return site;
    }
    int line = split_location(&file);
    site = line && (text_ends_with(file, ".py") || is_cython_file(file))
               ? sites_add_line(sites, file, line)
               : NULL;
    const char *condition = strstr(location, " if");
    if (site && condition)
        sites_note_condition(sites, site, condition + strlen(" if"));
    return site;
}

void sites_note_condition(struct sites *sites, struct site *site, const char *condition)
{
    stand_ins_add_condition(&sites->arena, &site->needed, condition);
}

bool sites_have_trampoline(const struct sites *sites, uint64_t address)
{
    vector_each (site, &sites->list)
        if ((*site)->trampoline == address)
            return true;
    return false;
}

struct wish {
    const struct sites *sites;
    const struct target *target;
};

static bool site_matches(const struct site *site, const struct target *target, const char *file,
                         const char *qualified_name)
{
    if (site->file)
        return python_names_file_is(target, site->file, file);
    return !qualified_name || python_names_function_is(site->function, file, qualified_name);
}

static bool is_wanted(const char *file, const char *qualified_name, void *context)
{
    const struct wish *wish = context;
    vector_each (site, &wish->sites->list)
        if ((*site)->is_sought && site_matches(*site, wish->target, file, qualified_name))
            return true;
    return false;
}

const char *sites_seek(struct sites *sites, struct inferior *inferior)
{
    // New code is noted only while a site is active, so only then does an earlier search hold.
    bool is_needed = false;
    vector_each (site, &sites->list)
        (*site)->is_sought &= site_is_active(*site);
    vector_each (site, &sites->list) {
        bool is_covered = (*site)->is_sought || !site_is_active(*site);
        vector_each (other, &sites->list)
            is_covered |= (*other)->is_sought && (*other)->file && (*site)->file &&
                          strcmp((*other)->file, (*site)->file) == 0;
        is_needed |= !is_covered;
        (*site)->is_sought = site_is_active(*site);
    }
    return !is_needed ? NULL
                      : known_code_add_all(&sites->codes, inferior, is_wanted,
                                           &(struct wish){sites, inferior->target});
}

bool sites_note_code(struct sites *sites, struct inferior *inferior, uint64_t code)
{
    return known_code_add_tree(&sites->codes, &inferior->py, code, is_wanted,
                               &(struct wish){sites, inferior->target});
}

static int first_entry_line(const struct known_code *code, int least)
{
    int found = INT_MAX;
    for (const struct code_unit *unit = code->bytecode->units;
         unit < code->bytecode->units + code->bytecode->count; unit++)
        if (unit->is_entry && unit->line >= least && unit->line < found)
            found = unit->line;
    return found;
}

/** A module's own code is freed once it has run, so between its functions nothing can be told. */
static int find_line(const struct sites *sites, const struct target *target, const char *file,
                     int line)
{
    int found = INT_MAX;
    bool is_covered = false;
    vector_each (code, &sites->codes.wanted) {
        if (!python_names_file_is(target, file, (*code)->file))
            continue;
        int first = first_entry_line(*code, line);
        found = first < found ? first : found;
        is_covered |= strcmp((*code)->qualified_name, "<module>") == 0 ||
                      ((*code)->first_line <= line && line <= (*code)->last_line);
    }
    return is_covered && found < INT_MAX ? found : 0;
}

static void bind_site(struct sites *sites, struct site *site, const struct inferior *inferior)
{
    vector_each (known, &sites->codes.wanted) {
        const struct known_code *code = *known;
        if (!site_matches(site, inferior->target, code->file, code->qualified_name))
            continue;
        site->has_file = true;
        int entry = bytecode_first_entry(code->bytecode),
            line = site->file
                       ? find_line(sites, inferior->target, code->file,
                                   site->bound_line && strcmp(site->bound_file, code->file) == 0
                                       ? site->bound_line
                                       : site->line)
                   : entry < 0 ? 0
                               : code->bytecode->units[entry].line;
        if (line && first_entry_line(code, line) == line)
            *vector_push(&sites->arena, &site->bindings) = (struct binding){code, line};
    }
}

/** As in the debugger, a breakpoint moves only if none of its files has code at its own line. */
static void drop_moved(struct site *site)
{
    size_t kept = 0;
    bool is_exact = site->bound_line == site->line;
    vector_each (binding, &site->bindings)
        is_exact |= binding->line == site->line;
    vector_each (binding, &site->bindings)
        if (!site->file || !is_exact || binding->line == site->line)
            site->bindings.items[kept++] = *binding;
    site->bindings.count = kept;
}

void sites_bind(struct sites *sites, struct inferior *inferior)
{
    known_code_drop_dead(&sites->codes, &inferior->py);
    vector_each (pointer, &sites->list) {
        struct site *site = *pointer;
        site->bindings.count = 0;
        if (site_is_active(site))
            bind_site(sites, site, inferior);
        drop_moved(site);
        if (site->bindings.count) {
            const char *file = site->bindings.items->code->file;
            if (!site->bound_file || strcmp(site->bound_file, file) != 0)
                site->bound_file = arena_strdup(&sites->arena, file);
            site->bound_line = site->bindings.items->line;
            site->was_bound = true;
        }
    }
}

void sites_unbind(struct sites *sites)
{
    known_code_forget(&sites->codes);
    vector_each (site, &sites->list) {
        (*site)->bindings.count = (*site)->starts.list.count = 0;
        (*site)->bound_line = 0;
        (*site)->trampoline = 0;
        if ((*site)->rebinding && !(*site)->rebinding->has_ended)
            (*site)->rebinding = NULL;
        (*site)->is_sought = (*site)->has_file = (*site)->was_bound = false;
        (*site)->is_left_to_native = false;
    }
}

bool sites_read_source(const struct inferior *inferior, const char *file, struct buffer *ret)
{
    struct target *nowhere = inferior->target ? NULL : target_create_empty();
    bool has_source = source_read(nowhere ? nowhere : inferior->target, file, ret);
    target_destroy(nowhere);
    return has_source;
}

int sites_first_code_line(const struct site *site, const struct inferior *inferior)
{
    if (site->bound_line)
        return site->bound_line;
    AUTO_BUFFER struct buffer source = {0};
    bool has_source = site->file && sites_read_source(inferior, site->file, &source);
    for (int line = site->line; has_source && line < site->line + 1000; line++) {
        AUTO_BUFFER struct buffer text = {0};
        if (!source_append_line(&source, line, true, &text))
            break;
        if (text.size && *text.data != '#')
            return line;
    }
    return site->line;
}
