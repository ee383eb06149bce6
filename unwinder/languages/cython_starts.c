#include "unwinder/languages/cython_starts.h"

#include <limits.h>
#include <string.h>

#include "unwinder/image/module_files.h"
#include "unwinder/languages/cython_lines.h"
#include "unwinder/support/text.h"

enum { MAX_STARTS = 100000 };

/** A statement of the generated C. */
struct row {
    uint64_t address;
    int c_line, column;
    const struct cython_marker *marker;
};

struct rows {
    VECTOR(struct row) list;
};

/** The rows at which the marker changes. Those of headers and of Cython's own code do not count. */
static void list_rows(struct program *program, struct module *module, Dwarf_Die *unit,
                      bool wants_statements, struct arena *arena, struct rows *ret)
{
    Dwarf_Lines *lines;
    size_t count = 0;
    const struct cython_marker *last = NULL;
    if (dwarf_getsrclines(unit, &lines, &count) != 0)
        return;
    const char *name = dwarf_diename(unit), *path = NULL;
    for (size_t i = 0; name && i < count && ret->list.count < MAX_STARTS; i++) {
        Dwarf_Line *line = dwarf_onesrcline(lines, i);
        const char *file = dwarf_linesrc(line, NULL, NULL);
        struct row row = {0};
        bool is_statement, is_end;
        if (!file || dwarf_lineaddr(line, &row.address) != 0 ||
            dwarf_lineno(line, &row.c_line) != 0 ||
            dwarf_linebeginstatement(line, &is_statement) != 0 ||
            dwarf_lineendsequence(line, &is_end) != 0 || is_statement != wants_statements ||
            is_end || strcmp(text_basename(file), text_basename(name)) != 0)
            continue;
        row.address += module->bias;
        dwarf_linecol(line, &row.column);
        // The unit may name its file from the compiler's folder.
        struct source_position positions[LINES_MAX_INLINE_DEPTH];
        if (!path && lines_at(module, row.address, positions) && positions->file &&
            strcmp(text_basename(positions->file), text_basename(name)) == 0)
            path = positions->file;
        row.marker = cython_lines_marker(program, module, path, row.c_line);
        if (!row.marker || !row.marker->file)
            continue;
        if (row.marker != last && row.marker->has_work)
            *vector_push(arena, &ret->list) = row;
        last = row.marker;
    }
}

static bool is_wished(const struct row *row, const struct cython_wish *wish)
{
    return (!wish->high || (row->address >= wish->low && row->address < wish->high)) &&
           (!wish->file ||
            (row->marker->line >= wish->line &&
             strcmp(text_basename(row->marker->file), text_basename(wish->file)) == 0));
}

/** Fails for the code of a `def` line itself, which takes the arguments and cleans up. */
static bool describe(struct program *program, struct module *module, const struct row *row,
                     bool takes_module, struct cython_start *ret)
{
    struct source_position positions[LINES_MAX_INLINE_DEPTH];
    size_t count = lines_at(module, row->address, positions);
    // Several statements may start at one address, and the innermost may be a helper's.
    for (size_t i = 0; i < count; i++) {
        struct cython_name name;
        struct source_position position = positions[i];
        position.line = row->c_line;
        if (!position.function || !cython_name_parse(module, position.function, &name) ||
            name.layer < CYTHON_DEF ||
            !cython_lines_find(program, module, &name, &position, &ret->file, &ret->line))
            continue;
        const struct cython_marker *heading =
            cython_lines_marker(program, module, position.file, position.definition_line);
        ret->address = row->address;
        ret->function = name.function;
        ret->depth = (int)(count - i);
        return name.layer == CYTHON_MODULE ? takes_module : !heading || heading->line != ret->line;
    }
    return false;
}

static void list_all_rows(struct program *program, struct module *module, bool wants_statements,
                          struct arena *arena, struct rows *ret)
{
    MODULE_READING(module, MODULE_DEBUG, );
    Dwarf *dwarf = module_dwarf(module);
    Dwarf_Die die;
    for (Dwarf_CU *unit = NULL;
         dwarf && dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &die, NULL) == 0;)
        list_rows(program, module, &die, wants_statements, arena, ret);
}

void cython_starts_find(struct program *program, struct module *module, struct cython_wish wish,
                        struct arena *arena, struct cython_starts *ret)
{
    AUTO_ARENA struct arena scratch = {0};
    struct address_map served = {0};
    size_t first = ret->list.count;
    int nearest = INT_MAX;
    // An inlined statement may start among another function's instructions. Its own must then do.
    for (int wants_statements = 1; wants_statements >= 0; wants_statements--) {
        struct rows rows = {0};
        struct address_map lowest = {
            0}; // the first statement of C that has code, under each marker
        list_all_rows(program, module, wants_statements, &scratch, &rows);
        vector_each (row, &rows.list) {
            const struct row *known = address_map_get(&lowest, (uintptr_t)row->marker);
            if (!known || row->c_line < known->c_line ||
                (row->c_line == known->c_line && row->column < known->column))
                address_map_put(&scratch, &lowest, (uintptr_t)row->marker, row);
        }
        vector_each (row, &rows.list) {
            const struct cython_marker *marker = row->marker;
            uint64_t key = address_map_mix((uintptr_t)marker->file, marker->line);
            const struct row *head = address_map_get(&lowest, (uintptr_t)marker);
            struct cython_start start = {.is_first = !marker->is_turn &&
                                                     row->c_line == head->c_line &&
                                                     row->column == head->column};
            if (!is_wished(row, &wish) || (wish.file && marker->line > nearest) ||
                (!wants_statements && address_map_get(&served, key)) ||
                !describe(program, module, row, !wish.file || marker->line == wish.line, &start))
                continue;
            if (wants_statements)
                address_map_put(&scratch, &served, key, ret);
            if (wish.file && start.line < nearest)
                ret->list.count = first;
            nearest = start.line;
            *vector_push(arena, &ret->list) = start;
        }
    }
}
