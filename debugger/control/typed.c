#include "debugger/control/typed.h"

#include <ctype.h>
#include <string.h>

#include "debugger/frame_symbols.h"
#include "unwinder/support/text.h"

enum { MAX_NUMBERS = 8 };

/** An argument that starts with a number, which only the debugger's state explains. */
struct numbered {
    long number;
    enum { NUMBER_OF_LINE, NUMBER_OF_DISTANCE, NUMBER_OF_BREAKPOINT } kind;
    const char *rest;
};

static struct {
    struct arena arena;
    VECTOR(struct numbered) list;
} numbers;

static enum { JUMP_TO_NATIVE, JUMP_IN_CURRENT_FILE, JUMP_TO_PYTHON } jump;

/** What follows the command's name, of which `least` letters will do, or NULL. */
static const char *argument_of(const char *text, const char *command, size_t least)
{
    text += strspn(text, " \t");
    size_t length = strcspn(text, " \t");
    // Its first letter may have become a `#`: see script_lines.h.
    return length >= least && (*text == *command || *text == '#') &&
                   strncmp(text + 1, command + 1, length - 1) == 0
               ? text + length + strspn(text + length, " \t")
               : NULL;
}

static void note_number(const char *argument, bool is_breakpoint)
{
    char *end;
    long number = strtol(argument, &end, 10) % INT32_MAX;
    if (end != argument && strchr(" \t,", *end) && numbers.list.count < MAX_NUMBERS)
        *vector_push(&numbers.arena, &numbers.list) =
            (struct numbered){number,
                              is_breakpoint                       ? NUMBER_OF_BREAKPOINT
                              : isdigit((unsigned char)*argument) ? NUMBER_OF_LINE
                                                                  : NUMBER_OF_DISTANCE,
                              arena_strdup(&numbers.arena, end)};
}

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

bool typed_note(struct control *control, const struct buffer *texts)
{
    bool has_site = false;
    typed_forget(control);
    jump = JUMP_TO_NATIVE;
    for (const char *text = texts->data; text && text < texts->data + texts->size;
         text += strlen(text) + 1) {
        const char *argument;
        if ((argument = argument_of(text, "break", 1)) ||
            (argument = argument_of(text, "tbreak", 2)) ||
            (argument = argument_of(text, "dprintf", 2))) {
            struct site *site = sites_add_location(&control->sites, argument);
            if (site)
                has_site = site->is_typed = true;
            else
                note_number(argument, false);
        } else if ((argument = argument_of(text, "jump", 1))) {
            note_jump(argument);
        } else if (control->sites.list.count && (argument = argument_of(text, "condition", 4))) {
            has_site = true;
            note_number(argument, true);
            // A variable such as $bpnum may stand for any of them.
            for (size_t i = 0; *argument == '$' && i < control->sites.list.count; i++)
                sites_note_condition(&control->sites, control->sites.list.items[i], argument);
        }
    }
    const struct capture *capture = control->session->capture;
    return has_site || (numbers.list.count && capture && capture->python.state == CPYTHON_RUNNING);
}

static void resolve_breakpoint(struct control *control, const struct numbered *typed)
{
    const struct listed *listed = listing_find(&control->listing, (int)typed->number);
    vector_each (site, &control->sites.list)
        for (size_t i = 0; listed && i < listed->addresses.count; i++)
            if (listed->addresses.items[i] == (*site)->address)
                sites_note_condition(&control->sites, *site, typed->rest);
}

static void resolve_line(struct control *control, struct request *request,
                         const struct numbered *typed)
{
    const struct session *session = control->session;
    uint64_t pc = strtoull(request_section(request, "selected"), NULL, 16);
    size_t index = 0;
    for (size_t i = 0; session->capture && i < session->capture->threads.count; i++) {
        vector_each (frame, &session->capture->threads.items[i].stack.frames) {
            if (!frame_has_virtual(frame) || virtual_frames_pc(&session->frames, index++) != pc ||
                !frame->python)
                continue;
            long line = typed->number + (typed->kind == NUMBER_OF_DISTANCE ? frame->line : 0);
            struct site *site =
                sites_add_location(&control->sites, arena_printf(&request->arena, "%s:%ld%s",
                                                                 frame->file, line, typed->rest));
            if (site)
                site->is_typed = true;
        }
    }
}

static void forget_numbers(void)
{
    arena_deinit(&numbers.arena);
    memset(&numbers, 0, sizeof(numbers));
}

void typed_resolve(struct control *control, struct request *request)
{
    vector_each (typed, &numbers.list) {
        if (typed->kind == NUMBER_OF_BREAKPOINT)
            resolve_breakpoint(control, typed);
        else
            resolve_line(control, request, typed);
    }
    forget_numbers();
}

void typed_forget(struct control *control)
{
    vector_each (site, &control->sites.list)
        (*site)->is_typed = false;
    forget_numbers();
}
