#include "debugger/control/breakpoints/internal_breakpoints.h"

#include <inttypes.h>
#include <string.h>

#include "debugger/control/breakpoints/rows.h"
#include "debugger/control/breakpoints/rows_file.h"
#include "debugger/gdb/orders.h"

/** A process's own breakpoints have this in their conditions, with its index. */
#define BOX "$pyframes_box_"

/** The debugger passes over a write that leaves a value as it last saw it, perhaps elsewhere. */
#define NEXT_TURN "$pyframes_turn += 0x123456789abc"

/** Each condition starts with a label, which tells a curious user what the breakpoint is. */
static const char *const labels[] = {
    [INTERNAL_WATCH] = "$pyframes_lines_0",
    "$pyframes_lines_1",
    "$pyframes_lines_2",
    "$pyframes_lines_3",
    [INTERNAL_NEW_CODE] = "$pyframes_imports",
    [INTERNAL_NEW_FUNCTION] = "$pyframes_functions",
    [INTERNAL_SET_CODE] = "$pyframes_codes",
    [INTERNAL_MONITOR] = "$pyframes_monitor",
    [INTERNAL_NATIVE] = "$pyframes_entries",
    [INTERNAL_RETURN] = "$pyframes_returns",
    [INTERNAL_RAISE] = "$pyframes_raises",
    [INTERNAL_EXCEPTHOOK] = "$pyframes_excepthook",
    [INTERNAL_MATCH] = "$pyframes_endings",
    [INTERNAL_CYTHON] = "$pyframes_cython",
    [INTERNAL_EXTENSION] = "$pyframes_extensions",
    [INTERNAL_FORK] = "$pyframes_forks",
    [INTERNAL_STORE] = "$pyframes_stores_0",
    "$pyframes_stores_1",
    "$pyframes_stores_2",
    "$pyframes_stores_3",
    [INTERNAL_LANDING] = "$pyframes_landing",
    [INTERNAL_START] = "$pyframes_python",
    [INTERNAL_EXEC] = "$pyframes_exec",
    [INTERNAL_CHILD] = "$pyframes_children",
};

enum internal_breakpoint internal_breakpoints_identify(const struct listed *listed)
{
    enum internal_breakpoint internal = 0;
    while (internal < INTERNAL_COUNT && !strstr(listed->condition, labels[internal]) &&
           !(listed->pending && strstr(listed->pending, labels[internal])))
        internal++;
    return internal;
}

static bool is_watchpoint(enum internal_breakpoint internal)
{
    return internal < INTERNAL_NEW_CODE ||
           (internal >= INTERNAL_STORE && internal < INTERNAL_LANDING);
}

static bool has_address(enum internal_breakpoint internal)
{
    return internal <= INTERNAL_LANDING && internal != INTERNAL_NATIVE &&
           internal != INTERNAL_FORK && internal != INTERNAL_CYTHON && !is_watchpoint(internal);
}

/** The others only end a step of ours, which the thread then does by its landing. */
static bool may_stop(enum internal_breakpoint internal)
{
    return internal != INTERNAL_NATIVE && internal != INTERNAL_RETURN;
}

static void put_question(int index, enum internal_breakpoint internal, struct buffer *out)
{
    buffer_printf(out, " if (*" BOX "%d = %s, ", index, labels[internal]);
    if (internal >= INTERNAL_STORE)
        buffer_puts(out, NEXT_TURN ", ");
    // The debugger works out anew what to watch whenever it resumes.
    for (int i = 0; (internal < INTERNAL_MONITOR || is_watchpoint(internal)) && i < DEBUG_REGISTERS;
         i++)
        buffer_printf(out, "$pyframes_w%1$d_%2$d = " BOX "%1$d[%3$d], ", index, i, i + 1);
    // A write makes it read the registers again.
    buffer_printf(out, BOX "%1$d[%2$d] && (*" BOX "%1$d = *" BOX "%1$d), *" BOX "%1$d", index,
                  DEBUG_REGISTERS + 1);
    if (may_stop(internal))
        buffer_printf(out, " && ($pyframes_goes_on = " BOX "%d[%d], 1)", index,
                      DEBUG_REGISTERS + 2);
    buffer_puts(out, ")\n");
}

/** These stop, so that the script can set up in a process, which then goes on. */
static void put_shared(enum internal_breakpoint internal, struct buffer *out)
{
    // Another program has something else where the mailbox was. A pending breakpoint must get its
    // condition as it is made: see lend_location().
    // gdb 14 shifts a negative number wrongly, so the bit is negated last.
    buffer_printf(
        out,
        internal == INTERNAL_EXEC
            ? "catch exec\ncondition $bpnum $pyframes_box = 0, $pyframes_goes_on = %s\n"
        : internal == INTERNAL_CHILD
            ? "with breakpoint pending on -- break -qualified PyOS_AfterFork_Child if "
              "$pyframes_goes_on = %s\n"
            : "with breakpoint pending on -- break -qualified PyEval_EvalCode if "
              "!($pyframes_started >> ($_inferior & 63) & 1) && ($pyframes_goes_on = %s)\n",
        labels[internal]);
}

static void put_internal(struct control *control, const struct request *request,
                         enum internal_breakpoint internal, uint64_t place, struct buffer *out)
{
    const char *label = labels[internal],
               *command = internal == INTERNAL_LANDING ? "tbreak" : "break";
    uint64_t base = control->was_launched && inferior_runs_python(&control->inferior)
                        ? inferior_symbol(&control->inferior, "PyEval_EvalCode")
                        : 0;
    buffer_printf(out, "_pyframes-set %s %d\n", label, internal_breakpoint_question(internal));
    if (internal >= INTERNAL_START)
        put_shared(internal, out);
    else if (internal < INTERNAL_NEW_CODE)
        buffer_printf(out, "awatch *$pyframes_w%d_%d", control->index, internal);
    else if (is_watchpoint(internal))
        buffer_printf(out, "watch *(long *) $pyframes_w%d_%d + $pyframes_turn", control->index,
                      internal - INTERNAL_STORE);
    else if (internal == INTERNAL_NATIVE)
        buffer_printf(out, "break -source " INTERNAL_SET_FORMAT " -line 1", place);
    else if (internal == INTERNAL_FORK)
        buffer_puts(out, "with breakpoint pending on -- break -qualified __libc_fork");
    else if (internal == INTERNAL_CYTHON)
        buffer_printf(out, "break *%#" PRIx64, place);
    else if (control->keeps_children)
        buffer_printf(out, "%s -source " INTERNAL_PLACES_FORMAT " -line %d", command,
                      control->rows.places, internal + 1);
    else if (base && internal != INTERNAL_RETURN &&
             internal != INTERNAL_LANDING) // after an exec, an address could not be written
        buffer_printf(out, "break *((char *) PyEval_EvalCode + %" PRId64 ")",
                      (int64_t)(place - base));
    else
        buffer_printf(out, "%s *%#" PRIx64, command, place);
    if (internal == INTERNAL_LANDING)
        buffer_printf(out, " if %s && " BOX "%d\n", label, control->index);
    if (internal < INTERNAL_LANDING)
        put_question(control->index, internal, out);
    // An IDE would be told of a stop that such commands end. So there the script resumes instead.
    if (may_stop(internal) && !request->is_eager)
        buffer_printf(out, "commands $bpnum\nsilent\n%s\nend\n",
                      internal == INTERNAL_LANDING ? "_pyframes-announce"
                      : internal > INTERNAL_LANDING || internal == INTERNAL_EXTENSION
                          ? "continue"
                          : "_pyframes-go-on");
    buffer_printf(out, "_pyframes-set $pyframes_internal_%d $bpnum\n",
                  control->index * INTERNAL_COUNT + internal);
}

/**
 * The debugger would put a breakpoint on an address into each of its processes, whatever program
 * that runs. A line of a file of ours is only in the one that has the file.
 */
static bool load_places(struct control *control, struct request *request,
                        struct internal_places places)
{
    bool has_any = false;
    for (enum internal_breakpoint internal = 0; internal < INTERNAL_COUNT; internal++)
        has_any |= (places.of[internal] *= has_address(internal)) != 0;
    uint64_t hash = address_map_hash(&places, sizeof(places));
    if (!control->keeps_children || !has_any ||
        (control->rows.places && hash == control->rows.places_hash))
        return false;
    rows_unload_file(control, request, control->rows.places);
    control->rows.places_hash = hash;
    control->rows.places = rows_virtual_address(control);
    AUTO_BUFFER struct buffer file = {0};
    rows_file_write_set(rows_arch(control), control->rows.places,
                        arena_printf(&request->arena, INTERNAL_PLACES_FORMAT, control->rows.places),
                        places.of, INTERNAL_COUNT, true, &file);
    rows_load(control, request, control->rows.places, &file);
    return true;
}

static bool is_in_place(const struct listed *listed, enum internal_breakpoint internal,
                        uint64_t place)
{
    if (internal == INTERNAL_NATIVE || internal == INTERNAL_LANDING)
        return false;
    return has_address(internal)
               ? listed->addresses.count == 1 && listed->addresses.items[0] == place
               : place != 0;
}

static bool is_anothers(const struct control *control, const struct listed *listed)
{
    const char *box = strstr(listed->condition, BOX);
    return box && strtol(box + strlen(BOX), NULL, 10) != control->index;
}

/** Fails unless it is at an address that Cython code still needs, which is then struck off. */
static bool take_wanted(struct control *control, const struct listed *listed)
{
    vector_each (address, &control->cython.wanted) {
        if (listed->is_enabled && listed->addresses.count &&
            listed->addresses.items[0] == *address) {
            *address = control->cython.wanted.items[--control->cython.wanted.count];
            return true;
        }
    }
    return false;
}

void internal_breakpoints_set(struct control *control, struct request *request,
                              struct internal_places wanted)
{
    bool have_moved = load_places(control, request, wanted), has_watchpoints = false;
    for (enum internal_breakpoint internal = 0; internal < INTERNAL_COUNT; internal++)
        has_watchpoints |= wanted.of[internal] && is_watchpoint(internal);
    control->has_watchpoints = has_watchpoints;
    for (int i = 0; has_watchpoints && i < DEBUG_REGISTERS; i++)
        buffer_printf(&request->reply,
                      "_pyframes-set $pyframes_w%d_%d $pyframes_bytes+%#" PRIx64 "\n",
                      control->index, i, control->mailbox.watched[i]);
    vector_each (listed, &control->listing.list) {
        enum internal_breakpoint internal = internal_breakpoints_identify(listed);
        if (internal == INTERNAL_COUNT || is_anothers(control, listed) ||
            (internal == INTERNAL_CYTHON && take_wanted(control, listed)))
            continue;
        if (listed->is_enabled && !(have_moved && has_address(internal)) &&
            is_in_place(listed, internal, wanted.of[internal]))
            wanted.of[internal] = 0;
        else
            buffer_printf(&request->reply, "delete %d\n", listed->number);
    }
    AUTO_BUFFER struct buffer commands = {0};
    for (enum internal_breakpoint internal = 0; internal < INTERNAL_COUNT; internal++)
        if (wanted.of[internal])
            put_internal(control, request, internal, wanted.of[internal], &commands);
    for (; control->cython.wanted.count; control->cython.wanted.count--)
        put_internal(control, request, INTERNAL_CYTHON, vector_end(&control->cython.wanted)[-1],
                     &commands);
    if (!commands.size)
        return;
    static int most; // how far _pyframes-delete-internals counts
    most = most > control->index ? most : control->index + 1;
    orders_put(request, WIRE_ORDER_OWN_NUMBERS);
    buffer_printf(&request->reply,
                  "define _pyframes-new-internals\n_pyframes-set $pyframes_internals %d\n"
                  "_pyframes-set " BOX "%d $pyframes_words+%#" PRIx64 "/8\n%sif " NEXT_TURN
                  "\nend\nend\n_pyframes-add-internals\n",
                  most * INTERNAL_COUNT, control->index, control->mailbox_address, commands.data);
    orders_put(request, WIRE_ORDER_RESTORE);
}

void internal_breakpoints_delete(struct control *control, struct request *request, unsigned kinds)
{
    size_t kept = 0;
    vector_each (listed, &control->listing.list) {
        enum internal_breakpoint internal = internal_breakpoints_identify(listed);
        if (internal < INTERNAL_COUNT && kinds >> internal & 1)
            buffer_printf(&request->reply, "delete %d\n", listed->number);
        else
            control->listing.list.items[kept++] = *listed;
    }
    control->listing.list.count = kept;
}

bool internal_breakpoints_have_watchpoint(const struct control *control)
{
    vector_each (listed, &control->listing.list)
        if (is_watchpoint(internal_breakpoints_identify(listed)))
            return true;
    return false;
}
