#include "debugger/control/breakpoints/rows.h"

#include <string.h>

#include "debugger/control/breakpoints/notices.h"
#include "debugger/control/breakpoints/rows_file.h"
#include "debugger/session/added_slots.h"
#include "unwinder/arch/processors.h"

enum { MAX_FILLED_LINES = 100000, SPARE_SLOTS = 16 };

/** Only `finish` shows the frame at a landing, as the one that it starts from. */
#define LANDING_FUNCTION "the call from Python"
#define LANDING_FILE "<native code>"

struct rows {
    VECTOR(struct row) list;
    struct stand_ins *stand_ins; // in the arena of the sites
};

const struct arch *rows_arch(const struct control *control)
{
    const struct capture *capture = control->session->capture;
    if (control->inferior.target)
        return control->inferior.target->arch;
    return capture ? capture->target->arch : processors_host();
}

uint64_t rows_virtual_address(struct control *control)
{
    uint64_t *used = &control->session->record.virtual_size;
    return rows_arch(control)->virtual_code_start + (*used += SYMBOL_FUNCTION_STRIDE) -
           SYMBOL_FUNCTION_STRIDE;
}

void rows_load(struct control *control, struct request *request, uint64_t name,
               const struct buffer *file)
{
    if (!added_slots_load(
            control->session, request, "_pyframes-add-symbols",
            (struct added_object){.inferior = request->inferior, .has_rows = true, .hash = name},
            file))
        notices_say(control, request,
                    "the debugger has too many files of ours for another Python "
                    "breakpoint; `run` or a new attach frees them.");
}

void rows_unload_file(struct control *control, struct request *request, uint64_t name)
{
    struct added_object *added = control->session->record.added;
    for (size_t i = 0; name && i < COUNT_OF(control->session->record.added); i++)
        if (added[i].inferior == request->inferior && added[i].has_rows && added[i].hash == name)
            added_slots_unload(control->session, request, &added[i]);
}

void rows_unload(struct control *control, struct request *request)
{
    struct added_object *added = control->session->record.added;
    for (size_t i = 0; i < COUNT_OF(control->session->record.added); i++)
        if (added[i].inferior == request->inferior && added[i].has_rows)
            added_slots_unload(control->session, request, &added[i]);
    vector_each (site, &control->sites.list)
        (*site)->address = 0;
    control->rows.has_trampolines = control->rows.is_filled = false;
    control->step.native_set = control->rows.places = 0;
}

static void add_site(struct control *control, struct request *request, struct site *site,
                     struct rows *rows)
{
    struct inferior *inferior = &control->inferior;
    if (control->parking->pid && inferior->program)
        site->address = site->trampoline =
            site->trampoline ? site->trampoline
                             : parking_add_trampoline(control->parking, &inferior->program->modules,
                                                      inferior->thread.tid);
    if (!site->address)
        site->address = rows_virtual_address(control);
    site->row_line = sites_first_code_line(site, inferior);
    // The debugger finds macros by way of a line.
    const char *file = site->file                 ? site->file
                       : site->bindings.count     ? site->bindings.items->code->file
                       : site->needed.known.count ? site->function
                                                  : NULL;
    AUTO_BUFFER struct buffer source = {0};
    if (file && sites_read_source(inferior, file, &source))
        stand_ins_add_source(&control->sites.arena, rows->stand_ins, buffer_text(&source));
    stand_ins_add_all(&control->sites.arena, rows->stand_ins, &site->needed);
    static const struct stand_ins none;
    site->offered = file ? rows->stand_ins : &none;
    *vector_push(&request->arena, &rows->list) =
        (struct row){.address = site->address,
                     .function = site->symbol,
                     .file = file,
                     .line = site->row_line ? site->row_line : 1,
                     .takes_breakpoints = !site->symbol};
}

/** Whether `break` finds the site's line. */
static bool has_location(const struct site *site)
{
    return (site->address || site->is_left_to_native) && !site->symbol;
}

static bool has_row_for(const struct sites *sites, const char *file, int line)
{
    vector_each (site, &sites->list)
        if (has_location(*site) && strcmp((*site)->file, file) == 0 && (*site)->line <= line &&
            line <= (*site)->row_line)
            return true;
    return false;
}

/**
 * An IDE's breakpoint comes unannounced, and the debugger would move it to the next line that has a
 * row. So the lines before each site get a row that leads nowhere, until the target is resumed.
 */
static void add_fillers(struct control *control, struct request *request, struct rows *rows)
{
    uint64_t address = rows_virtual_address(control);
    vector_each (pointer, &control->sites.list) {
        const struct site *site = *pointer;
        for (int line = site->line - 1;
             has_location(site) && line > 0 && site->line - line < MAX_FILLED_LINES &&
             !has_row_for(&control->sites, site->file, line);
             line--)
            *vector_push(&request->arena, &rows->list) = (struct row){
                .address = address, .file = site->file, .line = line, .takes_breakpoints = true};
    }
    control->rows.is_filled = true;
}

static bool needs_row(const struct site *site)
{
    return !site->address && !site->is_left_to_native && (site->is_listed || site->is_typed);
}

/** One file can then take the place of all that have rows. */
static bool is_short_of_slots(const struct session *session)
{
    size_t used = 0, with_rows = 0;
    for (size_t i = 0; i < COUNT_OF(session->record.added); i++) {
        used += session->record.added[i].inferior != 0;
        with_rows += session->record.added[i].inferior && session->record.added[i].has_rows;
    }
    return used + SPARE_SLOTS >= COUNT_OF(session->record.added) && with_rows > SPARE_SLOTS;
}

bool rows_update(struct control *control, struct request *request)
{
    bool has_new = false, lacks_names = false, has_trampolines = control->parking->pid;
    vector_each (site, &control->sites.list) {
        has_new |= needs_row(*site);
        lacks_names |= (*site)->address && ((*site)->is_listed || (*site)->is_typed) &&
                       !stand_ins_include((*site)->offered, &(*site)->needed);
    }
    if (!has_new && !lacks_names && has_trampolines <= control->rows.has_trampolines)
        return false;
    // Loading and unloading are slow, so on the CLI new sites only add a file.
    if (has_trampolines != control->rows.has_trampolines || control->rows.is_filled ||
        lacks_names || is_short_of_slots(control->session))
        rows_unload(control, request);
    struct rows rows = {.stand_ins = arena_alloc(&control->sites.arena, sizeof(*rows.stand_ins))};
    for (int i = 0; has_trampolines && !control->rows.has_trampolines && i < 2; i++)
        *vector_push(&request->arena, &rows.list) = (struct row){
            control->parking->landings[i], LANDING_FUNCTION, LANDING_FILE, i + 1, true};
    control->rows.has_trampolines = has_trampolines;
    vector_each (site, &control->sites.list)
        if (needs_row(*site))
            add_site(control, request, *site, &rows);
    if (request->is_eager)
        add_fillers(control, request, &rows);
    AUTO_BUFFER struct buffer file = {0};
    rows_file_write(rows_arch(control), rows.list.items, rows.list.count, rows.stand_ins, &file);
    if (rows.list.count)
        rows_load(control, request, 0, &file);
    return true;
}

static bool has_native_location(const struct control *control, const struct listed *listed)
{
    vector_each (address, &listed->addresses)
        if (*address < WIRE_VIRTUAL_START && !sites_have_trampoline(&control->sites, *address))
            return true;
    return false;
}

void rows_match_breakpoints(struct control *control)
{
    vector_each (pointer, &control->sites.list) {
        struct site *site = *pointer;
        site->numbers.count = 0;
        site->is_native = false;
        vector_each (listed, &control->listing.list)
            vector_each (address, &listed->addresses)
                if (listed->is_enabled && site->address && *address == site->address) {
                    *vector_push(&control->sites.arena, &site->numbers) = listed->number;
                    site->is_native |= has_native_location(control, listed);
                }
    }
}

void rows_leave_to_native(struct control *control, struct request *request)
{
    bool has_any = false;
    rows_match_breakpoints(control);
    vector_each (site, &control->sites.list) {
        (*site)->is_left_to_native |= (*site)->is_native;
        has_any |= (*site)->is_native;
    }
    if (has_any) {
        rows_unload(control, request);
        rows_update(control, request);
    }
}
