#include "debugger/control/processes.h"

#include <inttypes.h>
#include <string.h>

#include "debugger/control/breakpoints/mailbox.h"
#include "debugger/control/orphan.h"
#include "debugger/gdb/channel.h"
#include "debugger/gdb/debuggee.h"

static struct control controls[WIRE_MAX_MAILBOXES], *current = controls;
static size_t count = 1;

// NOLINTNEXTLINE(bugprone-macro-parentheses): `name` is declared here
#define each_control(name) for (struct control *name = controls; name < controls + count; name++)

static bool is_alive(const struct control *control)
{
    return control->inferior.program && debuggee_is_traced(control->inferior.target->pid);
}

static struct control *find(int inferior)
{
    each_control (control)
        if (control->number == inferior)
            return control;
    return NULL;
}

static void renumber_files(struct session *session, int old, int new)
{
    for (size_t i = 0; i < COUNT_OF(session->record.added); i++)
        if (session->record.added[i].inferior == old && session->record.added[i].has_rows)
            session->record.added[i].inferior = new;
}

/** The debugger drops a child's inferior, with its files, once that has ended. */
static struct control *make(struct session *session)
{
    each_control (control) {
        if (control == controls || is_alive(control))
            continue;
        renumber_files(session, control->number, 0);
        program_destroy(control->inferior.program);
        known_code_forget(&control->sites.codes);
        arena_deinit(&control->sites.arena);
        arena_deinit(&control->inferior.arena);
        free(control->news);
        return memset(control, 0, sizeof(*control));
    }
    return count < COUNT_OF(controls) ? &controls[count++] : NULL;
}

struct control *processes_current(struct session *session)
{
    current->session = session;
    current->index = (int)(current - controls);
    current->parking = current->index ? &current->own_parking : &session->record.parking;
    return current;
}

struct control *processes_select(struct session *session, struct request *request)
{
    char *settings = request_section(request, "settings");
    bool keeps_children = strstr(settings, "of a fork is off.");
    struct control *control = current->number ? find(request->inferior) : current;
    // The debugger has left a process for its child, which takes over its files.
    if (!control && !keeps_children && current->is_running &&
        (current->has_followed_fork || !is_alive(current)))
        renumber_files(session, (control = current)->number, request->inferior);
    if (!control && !(control = make(session)))
        return NULL;
    current = control;
    session->parking = processes_current(session)->parking;
    control->number = request->inferior;
    control->has_followed_fork = false;
    control->keeps_children = keeps_children;
    control->follows_child = strstr(settings, "\"child\"");
    inferior_open(&control->inferior, request);
    struct inferior *inferior = &control->inferior;
    control->selected_pc = strtoull(settings, &settings, 16);
    control->is_going_on = strtol(settings, &settings, 10);
    control->cannot_call = strtol(settings, &settings, 10);
    control->was_launched = inferior->program && debuggee_was_launched(inferior->target->pid);
    control->is_at_start = control->is_going_on && inferior_runs_python(inferior) &&
                           inferior->thread.registers.value[REGISTER_PC] ==
                               inferior_symbol(inferior, "PyEval_EvalCode");
    each_control (parent)
        if (control->inferior.program && !control->parking->pid && parent != control)
            mailbox_inherit(control, parent);
    return control;
}

void processes_follow(struct session *session, int inferior)
{
    const struct control *control = find(inferior);
    session->parking = control && control->parking ? control->parking : &session->record.parking;
}

static bool has_asked(struct control *control, const struct registers *frame, uint64_t *question)
{
    return control->mailbox_address && inferior_resume(&control->inferior, frame) &&
           mailbox_is_here(control) &&
           target_read_integer(control->inferior.target, control->mailbox_address, 8, question);
}

struct control *processes_find_asker(const struct registers *frame, uint64_t *question)
{
    each_control (control)
        if (has_asked(control, frame, question))
            return control;
    if (current->mailbox_address && !is_alive(current) &&
        (current->has_followed_fork =
             inferior_follow_fork(&current->inferior, current->mailbox_address)) &&
        has_asked(current, frame, question))
        return current;
    // With no answer, the condition is true, and the script puts things right at that stop.
    if (count == 1)
        channel_send(WIRE_MAILBOXES, 0, NULL, 0);
    return NULL;
}

/** As a long, whatever the language. */
static void set_bits(struct request *request, const char *name, uint64_t bits)
{
    buffer_printf(&request->reply, "_pyframes-set $pyframes_%s 0x100000000*%#x+%#x\n", name,
                  (unsigned)(bits >> 32), (unsigned)bits);
}

void processes_tell(struct request *request)
{
    uint64_t boxes[COUNT_OF(controls)] = {0}, boxed = 0, started = 0, starting = 0;
    size_t box_count = 0, alive = 0;
    bool replies_agree = true;
    AUTO_BUFFER struct buffer others = {0};
    each_control (control) {
        if (control != current && !is_alive(control))
            continue;
        uint64_t bit = 1UL << control->number % INFERIOR_BITS;
        if (control->mailbox_address)
            boxes[box_count++] = control->mailbox_address;
        boxed |= box_count && control->mailbox_address == boxes[0] ? bit : 0;
        *(control->has_started ? &started : &starting) |= bit;
        replies_agree &= control->reply_address == current->reply_address;
        alive++;
        buffer_printf(&others, "_pyframes-resume-other %d\n", control->number);
    }
    channel_send(WIRE_MAILBOXES, 0, boxes, box_count * sizeof(*boxes));
    bool has_many = alive > 1 || current->keeps_children;
    buffer_printf(&request->reply,
                  "_pyframes-set $pyframes_box $pyframes_words+%#" PRIx64
                  "/8\n_pyframes-set $pyframes_replies $pyframes_words+%#" PRIx64 "/8\n",
                  box_count ? boxes[0] : 0, replies_agree ? current->reply_address : 0);
    static bool had_many;
    if (!has_many && !had_many)
        return;
    had_many = has_many;
    set_bits(request, "boxed", has_many ? boxed : UINT64_MAX);
    set_bits(request, "started", has_many ? started & ~starting : 0);
    // A quiet reply can define nothing, and at a stop no process is new.
    if (strcmp(request->argument, "stop") != 0)
        buffer_printf(&request->reply, "define _pyframes-resume-others\n%send\n",
                      has_many ? others.data : "");
}

void processes_note_stop(struct request *request)
{
    each_control (control) {
        control->is_running = false;
        if (control == current)
            continue;
        control->step.kind = STEP_NONE;
        control->has_watchpoints = current->has_watchpoints;
        if (is_alive(control))
            orphan_clear_traps(control, request);
    }
}
