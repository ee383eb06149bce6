#include "debugger/control/breakpoints/internal_breakpoints.h"

#include <inttypes.h>
#include <string.h>

#include "debugger/gdb/channel.h"
#include "unwinder/target/proc/procfs.h"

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
    [INTERNAL_TASK_END] = "$pyframes_task_ends",
    [INTERNAL_LANDING] = "$pyframes_landing",
    [INTERNAL_START] = "$pyframes_python",
    [INTERNAL_EXEC] = "$pyframes_exec",
};

enum internal_breakpoint internal_breakpoints_identify(const struct listed *listed)
{
    enum internal_breakpoint internal = 0;
    while (internal < INTERNAL_COUNT && !strstr(listed->condition, labels[internal]) &&
           !(listed->pending && strstr(listed->pending, labels[internal])))
        internal++;
    return internal;
}

static void put_question(enum internal_breakpoint internal, struct buffer *out)
{
    buffer_printf(out, " if (*$pyframes_box = %s, ", labels[internal]);
    // The debugger works out anew what to watch whenever it resumes.
    for (int i = 0; internal < INTERNAL_MONITOR && i < DEBUG_REGISTERS; i++)
        buffer_printf(out, "$pyframes_w%d = $pyframes_box[%d], ", i, i + 1);
    // A write makes it read the registers again.
    buffer_printf(out, "$pyframes_box[%d] && (*$pyframes_box = *$pyframes_box), *$pyframes_box)\n",
                  DEBUG_REGISTERS + 1);
}

/** A pending breakpoint must get its condition as it is made: see lend_location(). */
static void put_internal(const struct request *request, enum internal_breakpoint internal,
                         uint64_t place, struct buffer *out)
{
    const char *label = labels[internal];
    buffer_printf(out, "_pyframes-set %s %d\n", label, internal_breakpoint_question(internal));
    if (internal < INTERNAL_NEW_CODE)
        buffer_printf(out, "awatch *$pyframes_w%d", internal);
    else if (internal == INTERNAL_NATIVE)
        buffer_printf(out, "break -source " INTERNAL_SET_FORMAT " -line 1", place);
    else if (internal == INTERNAL_LANDING)
        buffer_printf(out, "tbreak *%#" PRIx64 " if %s\n", place, label);
    else if (internal == INTERNAL_START)
        buffer_printf(out,
                      "with breakpoint pending on -- break -qualified PyEval_EvalCode if "
                      "$pyframes_goes_on = %s\n",
                      label);
    else if (internal == INTERNAL_EXEC) // another program has something else where the mailbox was
        buffer_printf(
            out, "catch exec\ncondition $bpnum $pyframes_box = 0, $pyframes_goes_on = %s\n", label);
    else
        buffer_printf(out, "break *%#" PRIx64, place);
    if (internal < INTERNAL_LANDING)
        put_question(internal, out);
    // An IDE would be told of a stop that such commands end. So there the script resumes instead.
    else if (!request->is_eager)
        buffer_printf(out, "commands $bpnum\nsilent\n%s\nend\n",
                      internal == INTERNAL_LANDING ? "frame" : "continue");
    buffer_printf(out, "_pyframes-set $pyframes_internal_%d $bpnum\n", internal);
}

static bool is_in_place(const struct listed *listed, enum internal_breakpoint internal,
                        uint64_t place)
{
    if (internal >= INTERNAL_NEW_CODE && internal < INTERNAL_LANDING && internal != INTERNAL_NATIVE)
        return listed->addresses.count == 1 && listed->addresses.items[0] == place;
    return place && internal != INTERNAL_NATIVE && internal != INTERNAL_LANDING;
}

void internal_breakpoints_set(struct control *control, struct request *request,
                              struct internal_places wanted)
{
    vector_each (listed, &control->listing.list) {
        enum internal_breakpoint internal = internal_breakpoints_identify(listed);
        if (internal == INTERNAL_COUNT)
            continue;
        if (listed->is_enabled && is_in_place(listed, internal, wanted.of[internal]))
            wanted.of[internal] = 0;
        else
            buffer_printf(&request->reply, "delete %d\n", listed->number);
    }
    AUTO_BUFFER struct buffer commands = {0};
    for (enum internal_breakpoint internal = 0; internal < INTERNAL_COUNT; internal++)
        if (wanted.of[internal])
            put_internal(request, internal, wanted.of[internal], &commands);
    if (!commands.size)
        return;
    _Static_assert(INTERNAL_COUNT <= 0x10, "_pyframes-delete-internals counts so far");
    buffer_printf(&request->reply,
                  "define _pyframes-new-internals\n%send\n_pyframes-add-internals\n",
                  commands.data);
}

void internal_breakpoints_delete(struct control *control, struct request *request, unsigned kinds)
{
    vector_each (listed, &control->listing.list)
        if (kinds >> internal_breakpoints_identify(listed) & 1 &&
            internal_breakpoints_identify(listed) < INTERNAL_COUNT)
            buffer_printf(&request->reply, "delete %d\n", listed->number);
}

void internal_breakpoints_clear_registers(const struct control *control, struct request *request)
{
    bool has_any = false;
    vector_each (listed, &control->listing.list)
        has_any |= internal_breakpoints_identify(listed) < INTERNAL_NEW_CODE;
    if (!has_any || !control->inferior.program || control->is_non_stop || control->keeps_inserted)
        return;
    struct numbers threads = {0};
    procfs_each (task, "/proc/%d/task", control->inferior.target->pid)
        *vector_push(&request->arena, &threads) = task.number;
    channel_send(WIRE_CLEAR_WATCHES, 0, threads.items, threads.count * sizeof(pid_t));
}
