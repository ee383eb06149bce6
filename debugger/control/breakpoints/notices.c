#include "debugger/control/breakpoints/notices.h"

#include <string.h>
#include <unistd.h>

#include "debugger/gdb/channel.h"
#include "debugger/session/source.h"
#include "unwinder/support/text.h"

void notices_print(const struct control *control, const char *line)
{
    AUTO_BUFFER struct buffer record = {0};
    buffer_puts(&record, control->session->record.prints_mi ? "~\"" : line);
    for (const char *at = line; control->session->record.prints_mi && *at; at++)
        buffer_printf(&record, *at == '\n' ? "\\n" : strchr("\"\\", *at) ? "\\%c" : "%c", *at);
    buffer_puts(&record, control->session->record.prints_mi ? "\"\n" : "");
    channel_send(WIRE_SAY, 0, record.data, record.size);
}

char *notices_format(const char *format, ...)
{
    AUTO_FREE char *text = MEMORY_FORMAT(format);
    AUTO_BUFFER struct buffer escaped = {0};
    text_append_escaped(&escaped, text);
    return memory_printf("pyframes: %s\n", buffer_text(&escaped));
}

void notices_say(const struct control *control, struct request *request, const char *format, ...)
{
    AUTO_FREE char *text = MEMORY_FORMAT(format);
    AUTO_FREE char *line = notices_format("%s", text);
    if (request)
        request_echo(request, line);
    else
        notices_print(control, line);
}

void notices_tell_of_monitor(const struct control *control, struct request *request)
{
    if (!control->session->record.has_told_of_monitor)
        notices_say(control, request,
                    "watchpoints cannot do what is asked, so sys.monitoring is used.");
    control->session->record.has_told_of_monitor = true;
}

bool notices_await_child(const struct control *control)
{
    vector_each (site, &control->sites.list)
        if ((*site)->numbers.count && !(*site)->is_watchpoint)
            return !control->keeps_children && !control->follows_child &&
                   !control->session->record.has_told_of_child;
    return false;
}

void notices_tell_of_child(const struct control *control)
{
    if (!notices_await_child(control))
        return;
    control->session->record.has_told_of_child = true;
    notices_say(control, NULL,
                "breakpoints will not stop in this program's child processes. To follow one, `set "
                "follow-fork-mode child`; for all, `set detach-on-fork off` and `set "
                "schedule-multiple on`.");
}

/** The line that decorates the site's function, if that names a compiler; else NULL. */
static const char *compiling_decorator(const struct control *control, const struct site *site,
                                       struct arena *arena)
{
    AUTO_BUFFER struct buffer source = {0}, line = {0};
    const struct known_code *code = site->bindings.count ? site->bindings.items->code : NULL;
    if (!code || !control->inferior.target ||
        !source_read(control->inferior.target, code->file, &source) ||
        !source_append_line(&source, code->first_line, true, &line) || *buffer_text(&line) != '@')
        return NULL;
    char *name = arena_copy(arena, line.data, strcspn(line.data, "( #"));
    const char *last = strrchr(name, '.') ? strrchr(name, '.') + 1 : name + 1;
    return text_matches_any(last, "jit njit vectorize guvectorize cfunc") ? name : NULL;
}

/** What follows "breakpoint N ", or NULL if all is as the user would expect. */
static const char *news_of(const struct control *control, const struct site *site,
                           struct arena *arena)
{
    int line = site->bound_line ? site->bound_line : site->row_line;
    if (site->is_native)
        return NULL;
    // What holds of a child's code has been said of its parent's.
    if (site->obstacle || site->exception || site->is_watchpoint ||
        (control->index && !site->is_typed))
        return site->obstacle;
    const char *decorator = compiling_decorator(control, site, arena);
    if (decorator)
        return arena_printf(arena,
                            "is under %s: once compiled, the line stops only if it has debug "
                            "information, as with debug=True",
                            decorator);
    if (site->is_cython && site->has_file && !site->was_bound)
        return "has no code to stop in: that needs a build with -g, and the C that Cython made for "
               "it";
    if (site->file && site->has_file && !site->was_bound)
        return arena_printf(arena,
                            "has no code to stop in: line %d of %s is past the end, or is outside "
                            "any function and has already run",
                            site->line, site->file);
    if (site->file && line != site->line)
        return arena_printf(arena, "is at line %d, since line %d has no code", line, site->line);
    if (site->is_sought && !site->was_bound)
        return arena_printf(arena, "waits for %s to be loaded",
                            site->file ? site->file : site->function);
    return NULL;
}

void notices_update(struct control *control, struct request *request)
{
    AUTO_ARENA struct arena arena = {0};
    vector_each (pointer, &control->sites.list) {
        struct site *site = *pointer;
        if (!site->numbers.count)
            continue;
        const char *news = news_of(control, site, &arena);
        bool was_blocked = site->told & 1;
        int newest = site->numbers.items[site->numbers.count - 1];
        uint64_t told = news ? (address_map_text(news) + newest) << 1 | !!site->obstacle : 0;
        // Before a program has started, it goes without saying that its files are yet to come.
        if (news && told != site->told &&
            (site->obstacle || site->has_file || site->is_typed || site->row_line != site->line))
            notices_say(control, request, "breakpoint %d %s.", newest, news);
        else if (was_blocked && !news && !control->step.kind && site->bindings.count)
            notices_say(control, request, "breakpoint %d is now armed.", newest);
        site->told = told;
    }
}

void notices_name_unbound(struct control *control, struct request *request)
{
    vector_each (site, &control->sites.list)
        if ((*site)->numbers.count && (*site)->exception && !(*site)->was_bound &&
            !(*site)->obstacle && *(*site)->exception &&
            strcmp((*site)->exception, SITE_UNCAUGHT) != 0)
            notices_say(control, request, "breakpoint %d never stopped: your code met no %s.",
                        (*site)->numbers.items[0], (*site)->exception);
        else if ((*site)->numbers.count && !(*site)->is_native &&
                 ((*site)->is_sought || (*site)->is_cython) && !(*site)->has_file &&
                 !(*site)->obstacle)
            notices_say(
                control, request, "breakpoint %d was never armed: the program loaded no %s.",
                (*site)->numbers.items[0], (*site)->file ? (*site)->file : (*site)->function);
}
