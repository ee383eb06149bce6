#include "debugger/control/breakpoints/callers.h"

#include <ctype.h>
#include <string.h>

#include "debugger/control/breakpoints/arrival.h"
#include "debugger/control/breakpoints/dprintf.h"
#include "debugger/control/breakpoints/if_conditions.h"
#include "debugger/control/breakpoints/internal_breakpoints.h"
#include "debugger/control/breakpoints/python_names.h"
#include "debugger/control/breakpoints/rows.h"
#include "debugger/control/breakpoints/rows_file.h"
#include "debugger/session/added_slots.h"
#include "unwinder/cpython/object.h"
#include "unwinder/cpython/variables.h"
#include "unwinder/support/text.h"

enum { FIRST_GDB_WITH_FORCE = 11 };

/** A py-condition. */
struct caller_filter {
    const char *function; // "" for any
    int number;           // of its breakpoint
    const char *dprintf;  // the command to run in the debugger's stead, or NULL
};

/** Of all processes. */
static struct {
    struct arena arena;
    VECTOR(struct caller_filter) list;
} filters;

bool callers_are_wanted(const struct control *control)
{
    vector_each (listed, &control->listing.list)
        if (strstr(listed->condition, LISTING_QUESTION))
            return true;
    return false;
}

/**
 * gdb disables a pending breakpoint that is given a condition, unless it has once had a location.
 * So it gets one for a moment, from a file that has what it waits for.
 */
static void lend_location(struct control *control, struct request *request, const char *pending)
{
    char *place = arena_strdup(&request->arena, pending), *end;
    place += text_starts_with(place, "-function ") ? strlen("-function ") : 0;
    if ((end = strstr(place, " if ")) || (end = strstr(place, " thread ")))
        *end = '\0';
    struct row row = {.address = rows_virtual_address(control), .function = place};
    if ((end = strrchr(place, ':')) && isdigit((unsigned char)end[1])) {
        *end = '\0';
        row = (struct row){row.address, NULL, place, (int)strtol(end + 1, NULL, 10), true};
    }
    AUTO_BUFFER struct buffer file = {0};
    rows_file_write(rows_arch(control), &row, 1, NULL, &file);
    added_slots_load(
        control->session, request, "_pyframes-add-symbols",
        (struct added_object){.inferior = request->inferior, .has_rows = true, .is_lent = true},
        &file);
    request_set(request, "again", 1);
}

static struct added_object *find_lent(struct session *session)
{
    for (size_t i = 0; i < COUNT_OF(session->record.added); i++)
        if (session->record.added[i].inferior && session->record.added[i].is_lent)
            return &session->record.added[i];
    return NULL;
}

/**
 * A filter's variable has its function's name in it, for `info breakpoints` to show, and for a new
 * worker or debugger to read back. A byte that a variable cannot have is written as _X and two
 * digits.
 */
static const char *name_variable(struct arena *arena, int number, const char *function)
{
    AUTO_BUFFER struct buffer name = {0};
    for (const char *at = function; *at; at++)
        buffer_printf(&name,
                      (isalnum((unsigned char)*at) || *at == '_') && !text_starts_with(at, "_X")
                          ? "%c"
                          : "_X%02x",
                      (unsigned char)*at);
    return arena_printf(arena, "%d_%s", number, buffer_text(&name));
}

static const char *function_of(struct arena *arena, const char *variable)
{
    AUTO_BUFFER struct buffer function = {0};
    for (const char *at = strchrnul(variable, '_'); *at && *++at;) {
        bool is_escape = text_starts_with(at, "_X") && at[2] && at[3];
        buffer_putc(&function, is_escape ? (int)strtol((char[]){at[2], at[3], 0}, NULL, 16) : *at);
        at += is_escape ? 3 : 0;
    }
    return arena_strdup(arena, buffer_text(&function));
}

static void add_filter(struct request *request, const struct listed *listed, const char *variable)
{
    request_set(request, arena_printf(&request->arena, "under_%s", variable),
                QUESTION_FIRST_CALLER + filters.list.count);
    *vector_push(&filters.arena, &filters.list) = (struct caller_filter){
        function_of(&filters.arena, variable), listed->number,
        dprintf_is_python(listed) ? arena_strdup(&filters.arena, listed->command) : NULL};
}

/** Make the breakpoint's condition ask us too. `function` may be "". */
static void put_question(struct request *request, const struct listed *listed, const char *function,
                         const char *option)
{
    const char *own = listing_own_condition(&request->arena, listed),
               *variable = name_variable(&request->arena, listed->number, function);
    add_filter(request, listed, variable);
    buffer_printf(&request->reply, "condition %s%d %s%s%s" LISTING_QUESTION "%s, *$pyframes_box)\n",
                  option, listed->number, *own ? "(" : "", own, *own ? LISTING_JOINT : "",
                  variable);
}

static bool has_filter(int number)
{
    vector_each (filter, &filters.list)
        if (filter->number == number)
            return true;
    return false;
}

/** Take over a condition that `save breakpoints` has kept, or that an earlier worker put. */
static void adopt(struct request *request, const struct listed *listed, const char *variable)
{
    variable = arena_copy(&request->arena, variable, strcspn(variable, ", "));
    if (listed->pending || strpbrk(listed->condition, "\n\r"))
        add_filter(request, listed, variable);
    else
        put_question(request, listed, function_of(&request->arena, variable), "");
}

void callers_adopt(struct control *control, struct request *request)
{
    vector_each (listed, &control->listing.list) {
        const char *question = strstr(listed->condition, LISTING_QUESTION);
        if (question && !has_filter(listed->number))
            adopt(request, listed, question + strlen(LISTING_QUESTION));
    }
}

void callers_tell_apart(struct control *control, struct request *request)
{
    vector_each (site, &control->sites.list) {
        vector_each (number, &(*site)->numbers) {
            struct listed *listed = (struct listed *)listing_find(&control->listing, *number);
            const char *own = listing_own_condition(&request->arena, listed),
                       *quoted = if_conditions_quote(&request->arena, own);
            if (!(*site)->trampoline || strpbrk(own, "\n\r") ||
                strstr(listed->condition, LISTING_QUESTION))
                continue;
            // A debug adapter's condition has had no hook.
            if (quoted && !(*site)->is_native)
                buffer_printf(&request->reply, "condition %d %s\n", *number,
                              listed->condition = quoted);
            if (dprintf_is_python(listed) ||
                (if_conditions_has(control, *number) && (*site)->numbers.count > 1))
                put_question(request, listed, "", "");
        }
    }
}

struct error *callers_set(struct control *control, struct request *request, char *argument)
{
    char *function;
    long number = strtol(argument, &function, 10);
    if (function == argument || !strchr(" ", *function) ||
        strpbrk(function += strspn(function, " "), " ()'\""))
        return error_create("the usage is py-condition NUMBER [FUNCTION]");
    const struct listed *listed =
        number < INT32_MAX ? listing_find(&control->listing, (int)number) : NULL;
    if (!listed || internal_breakpoints_identify(listed) != INTERNAL_COUNT)
        return error_create("there is no breakpoint number %ld", number);
    struct added_object *lent = find_lent(control->session);
    if (listed->pending && !lent && !strstr(listed->pending, ".py") && *function) {
        lend_location(control, request, listed->pending);
        return NULL;
    }
    const char *own = listing_own_condition(&request->arena, listed);
    if (strpbrk(own, "\n\r"))
        return error_create("the condition of breakpoint %ld has several lines", number);
    if (!*function) {
        buffer_printf(&request->reply, "condition %ld %s\n", number, own);
        return NULL;
    }
    put_question(request, listed, function,
                 lent && request->debugger_version >= FIRST_GDB_WITH_FORCE ? "-force " : "");
    if (lent)
        added_slots_unload(control->session, request, lent);
    return NULL;
}

static bool is_in_class(struct cpython *py, const char *wanted, const struct code *code,
                        const char *class_name)
{
    return class_name &&
           python_names_function_is(wanted, code->file,
                                    arena_printf(py->arena, "%s.%s", class_name, code->name));
}

/** Before 3.11 code does not know its class, so the classes of its first argument stand in. */
static bool is_method(struct cpython *py, const char *wanted, const struct python_frame *frame)
{
    uint64_t self = variables_self(py, frame), order[TYPE_MAX_BASES];
    const struct object_type *type = object_type_of(py, self);
    if (type && type->kind == OBJECT_OLD_INSTANCE) {
        uint64_t class = cpython_field(py, self, py->at.instance_class);
        return is_in_class(py, wanted, frame->code,
                           object_text(py, cpython_field(py, class, py->at.class_name)));
    }
    for (size_t i = 0, count = type ? object_type_order(py, type->address, order) : 0; i < count;
         i++) {
        const struct object_type *base = object_type_at(py, order[i]);
        if (base && is_in_class(py, wanted, frame->code, base->name))
            return true;
    }
    return false;
}

static bool is_under(struct control *control, const char *wanted)
{
    struct cpython *py = &control->inferior.py;
    if (!*wanted)
        return true;
    struct python_stack stack = inferior_frames(&control->inferior);
    vector_each (frame, &stack.frames)
        if (strcmp(frame->code->name, python_names_last(wanted)) == 0 &&
            (python_names_function_is(wanted, frame->code->file, frame->code->qualified_name) ||
             (!cpython_since(py, 3, 11) && is_method(py, wanted, frame))))
            return true;
    return false;
}

bool callers_match(struct control *control, size_t number)
{
    if (number >= filters.list.count)
        return true;
    const struct caller_filter *filter = &filters.list.items[number];
    bool holds = is_under(control, filter->function);
    // A thread that is not parked is at another location, where the debugger has tested its `if`.
    const struct python_frame *frame = holds ? arrival_parked_frame(control) : NULL;
    if (!frame)
        return holds;
    error_destroy(if_conditions_test(control, filter->number, frame, &holds));
    if (holds && filter->dprintf)
        dprintf_run(control, filter->dprintf, frame);
    return holds && !filter->dprintf;
}
