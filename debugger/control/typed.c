#include "debugger/control/typed.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "debugger/control/breakpoints/if_conditions.h"
#include "debugger/control/breakpoints/internal_breakpoints.h"
#include "debugger/expressions/expressions.h"
#include "unwinder/support/text.h"

/** A command that sets a breakpoint or its condition. */
struct typed {
    struct typed_command command;
    const char *place;       // a location, or a breakpoint's number
    const char *condition;   // may be NULL
    const char *start, *end; // of the condition, in the command's arguments
    bool is_new;             // it makes the breakpoint
};

/** The commands whose place starts with a number, which only the debugger's state explains. */
static struct {
    struct arena arena;
    VECTOR(struct typed) list;
} numbered;

static enum { JUMP_TO_NATIVE, JUMP_IN_CURRENT_FILE, JUMP_TO_PYTHON } jump;

/**
 * The commands that have a location. A stray word on the debugger's stack can pass for one, so each
 * hook asks for its own by name.
 */
static VECTOR(struct typed_command) destinations;

static void note_jump(const char *place)
{
    // The name of a Python function has its module's before it.
    if (strstr(place, ".py") || strstr(place, SITE_SYMBOL_PREFIX) ||
        (strchr(place, '.') && !strpbrk(place, ":* ")))
        jump = JUMP_TO_PYTHON;
    else if (jump == JUMP_TO_NATIVE && *place && strchr("0123456789+-$", *place))
        jump = JUMP_IN_CURRENT_FILE;
}

void typed_handle_jump(struct session *session, struct request *request)
{
    (void)session;
    const char *source = request_section(request, "source");
    request_set(request, "refused",
                jump == JUMP_TO_PYTHON || (jump == JUMP_IN_CURRENT_FILE &&
                                           (strstr(source, ".py\n") || strstr(source, "is <"))));
}

void typed_handle_until(struct session *session, struct request *request)
{
    (void)session;
    const char *place = request_section(request, "place");
    if (typed_destination("until") || !strstr(place, "No line number") ||
        !strstr(place, "No symbol matches"))
        return;
    request_echo(request, "pyframes: this code has no lines, so `until` needs a location; try "
                          "`finish` or `nexti`.\n");
    request_set(request, "refused", true);
}

static void take_condition(struct control *control, struct site *site, const struct typed *typed)
{
    const char *quoted =
        typed->condition ? if_conditions_quote(&numbered.arena, typed->condition) : NULL;
    if (site && typed->condition)
        sites_note_condition(&control->sites, site, quoted ? quoted : typed->condition);
    if (quoted)
        typed_commands_replace(&typed->command, typed->start, typed->end,
                               *typed->command.name
                                   ? arena_printf(&numbered.arena, " %s", quoted)
                                   : typed_commands_quote(&numbered.arena, quoted));
}

static struct typed read_mi(struct typed typed)
{
    struct mi_words words = typed_commands_split(&numbered.arena, typed.command.arguments);
    const struct mi_word *last = &words.list.items[words.list.count - 1];
    typed.is_new = strcmp(words.list.items->text, "-break-condition") != 0;
    for (size_t i = 1; i + 1 < words.list.count; i++) {
        const struct mi_word *word = &words.list.items[i];
        if (typed.is_new ? strcmp(word->text, "-c") != 0
                         : !isdigit((unsigned char)*word->text) ||
                               text_matches_any(word[-1].text, "--thread --frame"))
            continue;
        // The condition of -break-condition may be several words.
        typed.place = word->text;
        typed.start = word[1].start;
        typed.end = typed.is_new ? word[1].end : last->end;
        typed.condition = typed.end == word[1].end
                              ? word[1].text
                              : arena_copy(&numbered.arena, typed.start, typed.end - typed.start);
        break;
    }
    return typed;
}

static struct typed read_command(struct typed_command command)
{
    command.name = arena_strdup(&numbered.arena, command.name);
    const char *text = command.arguments = arena_strdup(&numbered.arena, command.arguments),
               *word = strstr(text, " if");
    struct typed typed = {command, text, .end = "",
                          .is_new = strcmp(command.name, "condition") != 0};
    if (!*command.name)
        return read_mi(typed);
    if (!typed.is_new)
        typed.condition = typed.start = strchr(text, ' ');
    else if (word && strchr(" (", word[strlen(" if")]) && *command.name != 'd')
        typed.condition = typed.start = word + strlen(" if");
    return typed;
}

bool typed_note(struct control *control, const struct typed_commands *commands)
{
    const struct capture *capture = control->session->capture;
    bool is_python = false, has_frames = capture && capture->python.state == CPYTHON_RUNNING;
    typed_forget(control);
    jump = JUMP_TO_NATIVE;
    vector_each (command, &commands->list) {
        if (text_matches_any(command->name, "jump #"))
            note_jump(command->arguments);
        if (text_matches_any(command->name, "until advance line") && *command->arguments) {
            // Once the debugger has only a copy, a later command cannot be taken for this one.
            typed_commands_replace(command, command->arguments, command->arguments, "");
            struct typed_command *copy = vector_push(&numbered.arena, &destinations);
            *copy = *command;
            copy->name = arena_strdup(&numbered.arena, command->name);
            copy->arguments = arena_strdup(&numbered.arena, command->arguments);
        }
        if (*command->name && !text_matches_any(command->name, "break tbreak dprintf condition #"))
            continue;
        struct typed typed = read_command(*command);
        struct site *site = typed.is_new && *command->name
                                ? sites_add_location(&control->sites, typed.place)
                                : NULL;
        // The module passes an IDE's new breakpoint on only if it names a Python file.
        if (site || (typed.is_new && !*command->name))
            take_condition(control, site, &typed);
        else if (*typed.place &&
                 strchr(typed.is_new ? "0123456789+-" : "0123456789$", *typed.place) &&
                 (typed.is_new ? has_frames : control->sites.list.count))
            *vector_push(&numbered.arena, &numbered.list) = typed;
        if (site)
            is_python = site->is_typed = true;
    }
    return is_python || numbered.list.count;
}

static void resolve_breakpoint(struct control *control, const struct typed *typed)
{
    const struct listed *listed =
        listing_find(&control->listing, (int)strtol(typed->place, NULL, 10));
    vector_each (other, &control->listing.list)
        if (text_starts_with(typed->place, "$bpnum") &&
            internal_breakpoints_identify(other) == INTERNAL_COUNT)
            listed = other;
    vector_each (site, &control->sites.list) {
        // Another variable may stand for any of them.
        if (!listed && typed->condition)
            sites_note_condition(&control->sites, *site, typed->condition);
        for (size_t i = 0; listed && i < listed->addresses.count; i++)
            if (listed->addresses.items[i] == (*site)->address)
                take_condition(control, *site, typed);
    }
}

/** For a location that is a line's number, or an offset, in the selected frame; else NULL. */
static struct site *line_site(struct control *control, struct request *request, const char *place)
{
    const struct frame *frame = expressions_frame_at(control->session, control->selected_pc);
    char *rest;
    long line = strtol(place, &rest, 10) % INT32_MAX;
    struct frame_source source = frame ? frame_as_written(frame) : (struct frame_source){0};
    if (!source.file || rest == place || !strchr(" \t,", *rest))
        return NULL;
    line += isdigit((unsigned char)*place) ? 0 : source.line;
    return sites_add_location(&control->sites,
                              arena_printf(&request->arena, "%s:%ld%s", source.file, line, rest));
}

static void resolve_line(struct control *control, struct request *request,
                         const struct typed *typed)
{
    struct site *site = line_site(control, request, typed->place);
    if (!site)
        return;
    site->is_typed = true;
    take_condition(control, site, typed);
}

const struct typed_command *typed_destination(const char *name)
{
    for (size_t i = destinations.count; i--;)
        if (strcmp(destinations.items[i].name, name) == 0)
            return &destinations.items[i];
    return NULL;
}

struct site *typed_destination_site(struct control *control, struct request *request)
{
    const struct typed_command *command = typed_destination(request->argument);
    const char *place = command ? command->arguments : "+0";
    struct site *site = line_site(control, request, place);
    return site ? site : sites_add_location(&control->sites, place);
}

void typed_resolve(struct control *control, struct request *request)
{
    vector_each (typed, &numbered.list) {
        if (typed->is_new)
            resolve_line(control, request, typed);
        else
            resolve_breakpoint(control, typed);
    }
    // An `until` still needs its destination: what is resolved here may be a stale command's.
    numbered.list.count = 0;
}

void typed_forget(struct control *control)
{
    vector_each (site, &control->sites.list)
        (*site)->is_typed = false;
    arena_deinit(&numbered.arena);
    memset(&numbered, 0, sizeof(numbered));
    memset(&destinations, 0, sizeof(destinations));
}
