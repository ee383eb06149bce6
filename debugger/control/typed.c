#include "debugger/control/typed.h"

#include <ctype.h>
#include <string.h>

#include "debugger/frame_symbols.h"
#include "unwinder/support/text.h"

enum { MAX_NUMBERS = 8 };

/** Line numbers, or distances from the selected frame's line. */
static struct {
    long number;
    bool is_distance;
} numbers[MAX_NUMBERS];
static size_t number_count;

/** What follows the name of a command that sets a breakpoint, or NULL. */
static const char *argument_of(const char *text)
{
    static const char *const commands[] = {"break", "tbreak", "dprintf"};
    text += strspn(text, " \t");
    size_t length = strcspn(text, " \t");
    for (size_t i = 0; length && i < COUNT_OF(commands); i++)
        // Its first letter may have become a `#`: see script_lines.h.
        if ((*text == *commands[i] || *text == '#') &&
            strncmp(text + 1, commands[i] + 1, length - 1) == 0 && (i == 0 || length > 1))
            return text + length + strspn(text + length, " \t");
    return NULL;
}

bool typed_note(struct control *control, const struct buffer *texts)
{
    bool has_site = false;
    typed_forget(control);
    for (const char *text = texts->data; text && text < texts->data + texts->size;
         text += strlen(text) + 1) {
        const char *argument = argument_of(text);
        struct site *site = argument ? sites_add_location(&control->sites, argument) : NULL;
        if (site)
            has_site = site->is_typed = true;
        if (!argument || site || number_count == MAX_NUMBERS)
            continue;
        char *end;
        numbers[number_count].number = strtol(argument, &end, 10);
        numbers[number_count].is_distance = !isdigit((unsigned char)*argument);
        number_count += end != argument && strchr(" \t,", *end);
    }
    const struct capture *capture = control->session->capture;
    return has_site || (number_count && capture && capture->python.state == CPYTHON_RUNNING);
}

void typed_resolve(struct control *control, struct request *request)
{
    const struct session *session = control->session;
    uint64_t pc = strtoull(request_section(request, "selected"), NULL, 16);
    size_t index = 0;
    for (size_t i = 0; session->capture && i < session->capture->threads.count; i++) {
        vector_each (frame, &session->capture->threads.items[i].stack.frames) {
            if (!frame_has_virtual(frame) || virtual_frames_pc(&session->frames, index++) != pc ||
                !frame->python)
                continue;
            for (size_t n = 0; n < number_count; n++) {
                long line =
                    numbers[n].number % INT32_MAX + (numbers[n].is_distance ? frame->line : 0);
                struct site *site = sites_add_location(
                    &control->sites, arena_printf(&request->arena, "%s:%ld", frame->file, line));
                if (site)
                    site->is_typed = true;
            }
        }
    }
    number_count = 0;
}

void typed_forget(struct control *control)
{
    vector_each (site, &control->sites.list)
        (*site)->is_typed = false;
    number_count = 0;
}
