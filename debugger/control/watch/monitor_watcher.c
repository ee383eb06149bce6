/** The watcher that puts monitor.py in the target, to be called by sys.monitoring. */
#include <inttypes.h>
#include <string.h>

#include "debugger/control/breakpoints/arrival.h"
#include "debugger/control/breakpoints/mailbox.h"
#include "debugger/control/breakpoints/new_code.h"
#include "debugger/control/breakpoints/notices.h"
#include "debugger/control/breakpoints/own_code.h"
#include "debugger/control/breakpoints/python_names.h"
#include "debugger/control/breakpoints/returned.h"
#include "debugger/control/watch/monitor_loader.h"
#include "debugger/control/watch/tracer.h"
#include "debugger/control/watch/watcher.h"
#include "debugger/trampoline/traced_thread.h"
#include "unwinder/cpython/dict.h"
#include "unwinder/cpython/object.h"
#include "unwinder/support/text.h"

extern const char monitor_source[];
__asm__(".pushsection .rodata\n"
        "monitor_source: .incbin \"debugger/control/watch/monitor.py\"\n"
        ".byte 0\n"
        ".popsection\n");

enum { MESSAGE_SIZE = 16384 };

#define USE_WATCHPOINTS "; try `pyframes set monitor off`"

/** Setting up the standard streams is among the last things that a start does. */
static bool is_ready(struct control *control)
{
    struct cpython *py = &control->inferior.py;
    return dict_lookup(py, threads_module_globals(py, "builtins"), "open");
}

static const char *find_obstacle(struct control *control)
{
    if (!control->monitor.loader_address)
        control->monitor.loader_address = monitor_loader_put(control);
    return control->monitor.has_audit_hook
               ? "the program has an audit hook, which may forbid the monitor" USE_WATCHPOINTS
           : control->monitor.loader_address
               ? NULL
               : "this interpreter cannot be given the monitor" USE_WATCHPOINTS;
}

static struct error *begin_step(struct control *control, const struct python_stack *stack)
{
    (void)control, (void)stack;
    return NULL;
}

static void make_plan(struct control *control, struct request *request)
{
    (void)control, (void)request;
}

bool monitor_watcher_take_over(struct control *control, struct request *request)
{
    if (!control->may_choose_monitor || control->has_chosen_monitor || !is_ready(control) ||
        find_obstacle(control))
        return false;
    if (!request && !(control->monitor.is_coming = monitor_loader_queue(control)))
        return false;
    if (!request)
        mailbox_note_move(control);
    control->has_chosen_monitor = control->awaits_monitor = true;
    notices_tell_of_monitor(control, request);
    return true;
}

/** The step may have left its first frame while watchpoints followed it. */
static void relieve_watchpoints(struct control *control)
{
    struct step *step = &control->step;
    struct python_stack stack = step->kind ? inferior_frames_of(&control->inferior.py, step->state)
                                           : (struct python_stack){0};
    for (size_t i = 0; i < stack.frames.count; i++) {
        if (stack.frames.items[i].address == tracer_frame() &&
            stack.frames.count - i < step->depth) {
            step->depth = stack.frames.count - i;
            step->first_least_line = 0;
        }
    }
    control->awaits_monitor = false;
    hardware_watcher.disarm(control, NULL);
    vector_each (site, &control->sites.list)
        if (site_is_watched(*site))
            (*site)->obstacle = NULL;
}

/** In hexadecimal, so that the user's text stays one word. */
static void put_name(const char *prefix, const char *name, struct buffer *out)
{
    buffer_printf(out, " %s", prefix);
    for (; *name; name++)
        buffer_printf(out, "%02x", (unsigned char)*name);
}

/** The order to follow, or to leave. */
static void put_plan(const struct control *control, struct buffer *out)
{
    struct arena arena = {0};
    struct address_map seen = {0};
    bool catches = false;
    AUTO_BUFFER struct buffer names = {0}, addresses = {0};
    vector_each (pointer, &control->sites.list) {
        const struct site *site = *pointer;
        catches |= site->exception && site->numbers.count;
        if (!site_is_watched(site))
            continue;
        const char *name =
            site->file ? text_basename(site->file) : python_names_last(site->function);
        uint64_t key = address_map_text(name) + !site->file;
        if (!address_map_get(&seen, key))
            put_name(site->file ? "2f" : "", name, &names);
        address_map_put(&arena, &seen, key, &seen);
        buffer_append(&addresses, &site->address, sizeof(site->address));
    }
    arena_deinit(&arena);
    const struct step *step = &control->step;
    if (!control_may_monitor(control) || (!addresses.size && !step->kind && !catches)) {
        buffer_puts(out, "leave\n");
        return;
    }
    // The comment makes a plan with other lines in the same files a new one.
    const struct step none = {0}, *told = step->kind ? step : &none;
    buffer_printf(out, "follow %d %d %" PRIu64 " %zu %d %d%s\n#%" PRIx64 "\n", catches,
                  told->serial, told->ident, told->kind == STEP_INTO ? 0 : told->depth,
                  told->kind == STEP_OUT, told->first_least_line, buffer_text(&names),
                  address_map_hash(addresses.data, addresses.size));
}

/** Whether the thread is at the start of the monitor's call, and so is about to ask again. */
static bool will_ask(struct inferior *inferior, const struct parking *parking)
{
    struct parked real = {.pc = inferior->thread.registers.value[REGISTER_PC]};
    parking_find(parking, inferior->target, &inferior->thread.registers, &real);
    struct python_stack stack = inferior_frames(inferior);
    return real.pc == monitor_loader_find_ascii(inferior) && stack.frames.count &&
           strcmp(stack.frames.items->code->file, MONITOR_FILE) == 0;
}

static void send_loader(struct control *control, struct request *request)
{
    if (control->monitor.is_coming || control->monitor.has_audit_hook ||
        will_ask(&control->inferior, control->parking))
        return;
    // Not every debugger can make a call.
    if (control->is_at_start && (control->monitor.is_coming = monitor_loader_queue(control))) {
        buffer_puts(&request->reply, "_pyframes-drop-registers\n");
        request_set(request, "sp", 0);
        return;
    }
    control->monitor.is_coming =
        monitor_loader_send(control, request, control->monitor.loader_address);
    if (!control->monitor.is_coming)
        notices_say(control, request,
                    "the monitor cannot be loaded while a stopped thread is taking "
                    "the GIL, so Python breakpoints are as they were until the next stop.");
}

/** The main interpreter is the last in the list, and each has its own sys.monitoring. */
static void note_interpreter(struct control *control, struct request *request, uint64_t interpreter)
{
    const struct thread_states *states = inferior_states(&control->inferior);
    if (control->monitor.has_other_interpreter || !states->list.count ||
        interpreter == vector_end(&states->list)[-1].interpreter)
        return;
    control->monitor.has_other_interpreter = true;
    notices_say(control, request,
                "breakpoints and steps will not stop in this program's "
                "subinterpreters, which the monitor does not see" USE_WATCHPOINTS ".");
}

static uint64_t arm(struct control *control, struct request *request, enum question question)
{
    if (question == QUESTION_NEW_CODE && !control->monitor.has_other_interpreter)
        return new_code_place(&control->inferior, question);
    if (question != QUESTION_MONITOR)
        return 0;
    vector_each (state, &inferior_states(&control->inferior)->list)
        note_interpreter(control, request, state->interpreter);
    AUTO_BUFFER struct buffer plan = {0};
    put_plan(control, &plan);
    if (!control->monitor.is_installed ||
        address_map_hash(plan.data, plan.size) != control->monitor.plan_hash)
        send_loader(control, request);
    return monitor_loader_find_ascii(&control->inferior);
}

/** Once nothing answers it, the monitor leaves, and the loader loads none. */
static void disarm(struct control *control, struct request *request)
{
    if (control->monitor.is_installed && inferior_runs_python(&control->inferior))
        send_loader(control, request);
    control->monitor.is_installed = control->monitor.is_coming = false;
}

static void put_wanted_lines(struct control *control, uint64_t code, struct buffer *reply)
{
    if (sites_note_code(&control->sites, &control->inferior, code)) {
        sites_bind(&control->sites, &control->inferior);
        notices_update(control, NULL);
    }
    buffer_puts(reply, "want");
    vector_each (site, &control->sites.list)
        vector_each (binding, &(*site)->bindings)
            if (binding->code->address == code)
                buffer_printf(reply, " %d", binding->line);
    buffer_puts(reply, "\n");
}

/** The frames from the one that the monitor is telling of, outwards. */
static struct python_stack watched_frames(struct inferior *inferior)
{
    struct python_stack stack = inferior_frames(inferior);
    for (; stack.frames.count && strcmp(stack.frames.items->code->file, MONITOR_FILE) == 0;
         stack.frames.count--)
        stack.frames.items++;
    return stack;
}

static bool is_outermost(const struct control *control, const struct python_stack *stack)
{
    for (size_t i = 1; i < stack->frames.count; i++)
        if (own_code_ends_step(control, stack->frames.items[i].code))
            return false;
    return true;
}

/**
 * A frame is at a "line", "within" one, or about to "return". `details` are the serial of the step
 * that may end there; and whether a call starts there, the last instruction's size and opcode, or
 * the object that is returned. Returns whether the thread has been parked.
 */
static bool reach(struct control *control, const char *verb, char *details, bool *is_passed)
{
    struct inferior *inferior = &control->inferior;
    struct step *step = &control->step;
    struct python_stack stack = watched_frames(inferior);
    const struct python_frame *frame = stack.frames.items;
    bool is_stepped = strtol(details, &details, 10) == step->serial && step->kind;
    uint64_t detail = strtoull(details, NULL, 10);
    const struct known_code *code =
        stack.frames.count
            ? known_code_at(&control->sites.codes, &inferior->py, frame->code->address)
            : NULL;
    if (!code || (uint64_t)frame->offset / 2 >= (uint64_t)code->bytecode->count)
        return false;
    *is_passed = is_stepped && !own_code_ends_step(control, frame->code);
    struct arrival arrival = {frame->address,
                              code,
                              (int)(frame->offset / 2),
                              .starts_call = detail,
                              .skips_breakpoints = *verb != 'l',
                              .ends_step = is_stepped && !*is_passed};
    if (*verb == 'r' && arrival.ends_step && frame->address == step->frame &&
        step->least_line == STEP_NO_LINE)
        returned_by_frame(control, detail);
    if (*verb == 'r')
        arrival.ends_step =
            arrival.ends_step && is_outermost(control, &stack) && arrival_ends_thread(control);
    else if (*verb == 'w')
        arrival.ends_step &= step->ends_within_line && frame->line;
    if (*verb == 'w' && bytecode_is_call(bytecode_kind_of(code->bytecode, detail % 256)))
        arrival.call_size = (int)(detail / 256 % 256);
    return arrival_handle(control, arrival);
}

/** Returns whether the reply is final. Otherwise the thread stops, and then asks again. */
static bool reply_to(struct control *control, char *question, struct buffer *reply)
{
    const char *verb = strsep(&question, " \n");
    if (strcmp(verb, "load") == 0) {
        control->monitor.is_coming = false;
        buffer_puts(reply, monitor_source);
        return true;
    }
    if (strcmp(verb, "busy") == 0) {
        notices_say(control, NULL,
                    "Python breakpoints and steps are not armed: other tools have "
                    "all of sys.monitoring's numbers.");
        control->answer = ANSWER_STOP;
        return true;
    }
    if (strcmp(verb, "failed") == 0 && !control->monitor.has_failed) {
        control->monitor.has_failed = true;
        notices_say(control, NULL,
                    "a stop may be missed: the monitor has met an audit hook, the "
                    "recursion limit or a lack of memory" USE_WATCHPOINTS ".");
    }
    if (control->awaits_monitor && strcmp(verb, "plan") == 0)
        relieve_watchpoints(control);
    bool is_passed = false;
    if (question && text_matches_any(verb, "line within return") &&
        reach(control, verb, question, &is_passed))
        return false;
    put_plan(control, reply);
    uint64_t hash = address_map_hash(reply->data, reply->size);
    if (hash == control->monitor.plan_hash && strcmp(verb, "plan") != 0)
        buffer_truncate(reply, 0);
    control->monitor.is_installed = !text_starts_with(buffer_text(reply), "leave");
    control->monitor.plan_hash = hash;
    if (is_passed)
        buffer_puts(reply, "pass\n");
    if (question && strcmp(verb, "code") == 0)
        put_wanted_lines(control, strtoull(question, NULL, 10), reply);
    return true;
}

static void answer(struct control *control, enum question question)
{
    struct inferior *inferior = &control->inferior;
    struct cpython *py = &inferior->py;
    if (question == QUESTION_NEW_CODE && inferior_state(inferior))
        note_interpreter(control, NULL, inferior_state(inferior)->interpreter);
    if (question == QUESTION_MONITOR &&
        inferior_argument(inferior, 0) == control->monitor.loader_address) {
        control->monitor.has_audit_hook = true;
        control->answer = ANSWER_STOP;
        notices_say(control, NULL, "Python breakpoints and steps are not armed: %s.",
                    find_obstacle(control));
    }
    int64_t address;
    struct characters message;
    char start[80] = {0};
    // The program may call ascii() too.
    if (question != QUESTION_MONITOR ||
        !object_integer(py, inferior_argument(inferior, 1), &address) ||
        !object_is(py, address, OBJECT_BYTES) || !object_characters(py, address, &message) ||
        message.length != MESSAGE_SIZE ||
        !target_read(py->target, message.data, start, sizeof(start) - 1) ||
        !text_starts_with(start, MONITOR_MESSAGE_START))
        return;
    AUTO_BUFFER struct buffer reply = {0};
    if (!reply_to(control, start + strlen(MONITOR_MESSAGE_START), &reply))
        buffer_puts(&reply, MONITOR_MESSAGE_START "again\nleave\n");
    if (reply.size > MESSAGE_SIZE) {
        notices_say(control, NULL, "Python breakpoints are not armed: they are in too many files.");
        control->answer = ANSWER_STOP;
        return;
    }
    while (reply.size < sizeof(start))
        buffer_putc(&reply, '\n');
    traced_thread_write(inferior->thread.tid, message.data, reply.data, reply.size);
}

const struct watcher monitor_watcher = {find_obstacle, is_ready, begin_step, make_plan,
                                        arm,           disarm,   answer};
