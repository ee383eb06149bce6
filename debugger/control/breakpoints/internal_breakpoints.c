#include "debugger/control/breakpoints/internal_breakpoints.h"

#include <inttypes.h>
#include <string.h>

#include "debugger/gdb/channel.h"
#include "unwinder/target/proc/procfs.h"

#include "unwinder/support/text.h"

/** Each condition starts with one of these, which tells a curious user what the helper is. */
static const char *const labels[] = {
    [HELPER_WATCH] = "$pyframes_lines_0",
    "$pyframes_lines_1",
    "$pyframes_lines_2",
    "$pyframes_lines_3",
    [HELPER_NEW_CODE] = "$pyframes_imports",
    [HELPER_NEW_FUNCTION] = "$pyframes_functions",
    [HELPER_SET_CODE] = "$pyframes_codes",
    [HELPER_MONITOR] = "$pyframes_monitor",
    [HELPER_NATIVE] = "$pyframes_entries",
    [HELPER_LANDING] = "$pyframes_landing",
    [HELPER_START] = "$pyframes_python",
    [HELPER_EXEC] = "$pyframes_exec",
};

enum helper helpers_identify(const struct listed *listed)
{
    enum helper helper = 0;
    while (helper < HELPER_COUNT && !strstr(listed->condition, labels[helper]) &&
           !(listed->pending && strstr(listed->pending, labels[helper])))
        helper++;
    return helper;
}

static void put_question(enum helper helper, struct buffer *out)
{
    buffer_printf(out, " if (*$pyframes_box = %s, ", labels[helper]);
    // The debugger works out anew what to watch whenever it resumes.
    for (int i = 0; helper < HELPER_MONITOR && i < DEBUG_REGISTERS; i++)
        buffer_printf(out, "$pyframes_w%d = $pyframes_box[%d], ", i, i + 1);
    // A write makes it read the registers again.
    buffer_printf(out, "$pyframes_box[%d] && (*$pyframes_box = 0), *$pyframes_box)\n",
                  DEBUG_REGISTERS + 1);
}

/** A pending breakpoint must get its condition as it is made: see lend_location(). */
static void put_helper(const struct request *request, enum helper helper, uint64_t place,
                       struct buffer *out)
{
    const char *label = labels[helper];
    buffer_printf(out, "_pyframes-set %s %d\n", label, helper_question(helper));
    if (helper < HELPER_NEW_CODE)
        buffer_printf(out, "awatch *$pyframes_w%d", helper);
    else if (helper == HELPER_NATIVE)
        buffer_printf(out, "break -source " HELPER_SET_FORMAT " -line 1", place);
    else if (helper == HELPER_LANDING)
        buffer_printf(out, "tbreak *%#" PRIx64 " if %s\n", place, label);
    else if (helper == HELPER_START)
        buffer_printf(out,
                      "with breakpoint pending on -- break -qualified PyEval_EvalCode if "
                      "$pyframes_goes_on = %s\n",
                      label);
    else if (helper == HELPER_EXEC) // another program has something else where the mailbox was
        buffer_printf(
            out, "catch exec\ncondition $bpnum $pyframes_box = 0, $pyframes_goes_on = %s\n", label);
    else
        buffer_printf(out, "break *%#" PRIx64, place);
    if (helper < HELPER_LANDING)
        put_question(helper, out);
    // An IDE would be told of a stop that such commands end. So there the script resumes instead.
    else if (!request->is_eager)
        buffer_printf(out, "commands $bpnum\nsilent\n%s\nend\n",
                      helper == HELPER_LANDING ? "frame" : "continue");
    buffer_printf(out, "_pyframes-set $pyframes_helper_%d $bpnum\n", helper);
}

static bool is_in_place(const struct listed *listed, enum helper helper, uint64_t place)
{
    if (helper >= HELPER_NEW_CODE && helper <= HELPER_MONITOR)
        return listed->addresses.count == 1 && listed->addresses.items[0] == place;
    return place && helper != HELPER_NATIVE && helper != HELPER_LANDING;
}

void helpers_set(struct control *control, struct request *request, struct helper_places wanted)
{
    vector_each (listed, &control->listing.list) {
        enum helper helper = helpers_identify(listed);
        if (helper == HELPER_COUNT)
            continue;
        if (listed->is_enabled && is_in_place(listed, helper, wanted.of[helper]))
            wanted.of[helper] = 0;
        else
            buffer_printf(&request->reply, "delete %d\n", listed->number);
    }
    AUTO_BUFFER struct buffer commands = {0};
    for (enum helper helper = 0; helper < HELPER_COUNT; helper++)
        if (wanted.of[helper])
            put_helper(request, helper, wanted.of[helper], &commands);
    if (!commands.size)
        return;
    _Static_assert(HELPER_COUNT <= 0x10, "_pyframes-delete-helpers counts so far");
    buffer_printf(&request->reply, "define _pyframes-new-helpers\n%send\n_pyframes-add-helpers\n",
                  commands.data);
}

void helpers_delete(struct control *control, struct request *request, unsigned kinds)
{
    vector_each (listed, &control->listing.list)
        if (kinds >> helpers_identify(listed) & 1 && helpers_identify(listed) < HELPER_COUNT)
            buffer_printf(&request->reply, "delete %d\n", listed->number);
}

void helpers_clear_registers(const struct control *control, struct request *request)
{
    bool has_any = false;
    vector_each (listed, &control->listing.list)
        has_any |= helpers_identify(listed) < HELPER_NEW_CODE;
    if (!has_any || !control->inferior.program || control->is_non_stop || control->keeps_inserted)
        return;
    struct numbers threads = {0};
    procfs_each (task, "/proc/%d/task", control->inferior.target->pid)
        *vector_push(&request->arena, &threads) = task.number;
    channel_send(WIRE_CLEAR_WATCHES, 0, threads.items, threads.count * sizeof(pid_t));
}
