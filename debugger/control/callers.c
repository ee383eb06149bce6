#include "debugger/control/callers.h"

#include <ctype.h>
#include <string.h>

#include "debugger/added_slots.h"
#include "debugger/control/helpers.h"
#include "debugger/control/if_conditions.h"
#include "debugger/control/python_names.h"
#include "debugger/control/rows.h"
#include "debugger/control/rows_file.h"
#include "unwinder/cpython/object.h"
#include "unwinder/cpython/variables.h"
#include "unwinder/support/text.h"

enum { FIRST_GDB_WITH_FORCE = 11 };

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
        control->session, request, "_pyframes-add-rows",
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

/** Make the breakpoint's condition ask us too. `function` may be "". */
static void put_question(struct control *control, struct request *request,
                         const struct listed *listed, const char *function, const char *option)
{
    const char *own = listing_own_condition(&request->arena, listed);
    size_t filter = control->filters.count;
    *vector_push(&control->sites.arena, &control->filters) =
        (struct caller_filter){arena_strdup(&control->sites.arena, function), listed->number};
    // `info breakpoints` shows the variable, so it has the function's name in it.
    char *variable = arena_printf(&request->arena, "%zu_%s", filter, function);
    for (char *at = variable; *at; at++)
        *at = isalnum((unsigned char)*at) ? *at : '_';
    buffer_printf(&request->reply,
                  "_pyframes-set $pyframes_under_%s %zu\ncondition %s%d %s%s%s" LISTING_QUESTION
                  "%s, *$pyframes_box)\n",
                  variable, QUESTION_FIRST_CALLER + filter, option, listed->number, *own ? "(" : "",
                  own, *own ? LISTING_JOINT : "", variable);
}

/** A question in a condition that `save breakpoints` kept is of no use in another debugger. */
static bool has_asked(const struct control *control, int number)
{
    vector_each (filter, &control->filters)
        if (filter->number == number)
            return true;
    return false;
}

void callers_tell_apart(struct control *control, struct request *request)
{
    vector_each (site, &control->sites.list) {
        vector_each (number, &(*site)->numbers) {
            const struct listed *listed = listing_find(&control->listing, *number);
            bool asks = strstr(listed->condition, LISTING_QUESTION);
            if ((*site)->berth && if_conditions_has(control, *number) &&
                !strpbrk(listed->condition, "\n\r") &&
                (asks ? !has_asked(control, *number) : (*site)->numbers.count > 1))
                put_question(control, request, listed, "", "");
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
    if (!listed || helpers_identify(listed) != HELPER_COUNT)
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
    put_question(control, request, listed, function,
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

/** A thread that is not parked is at another location, where the debugger has tested it. */
static bool meets_own_condition(struct control *control, int number)
{
    struct inferior *inferior = &control->inferior;
    struct parked parked;
    if (!if_conditions_has(control, number) ||
        !parking_find(control->parking, inferior->target, &inferior->thread.registers, &parked))
        return true;
    bool holds = true;
    struct python_stack stack = inferior_frames(inferior);
    vector_each (frame, &stack.frames) {
        frame->offset = parked.offset;
        if (frame->address == parked.frame)
            error_destroy(if_conditions_test(control, number, frame, &holds));
    }
    return holds;
}

bool callers_match(struct control *control, size_t filter)
{
    if (filter >= control->filters.count)
        return true;
    if (!meets_own_condition(control, control->filters.items[filter].number))
        return false;
    struct cpython *py = &control->inferior.py;
    const char *wanted = control->filters.items[filter].function;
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
