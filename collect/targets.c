#include "collect/targets.h"

#include <sys/param.h>
#include <unistd.h>

#include "collect/follow.h"
#include "collect/gpu_request.h"
#include "collect/output.h"
#include "collect/progress.h"
#include "collect/quiescence.h"
#include "collect/reading.h"
#include "collect/saved_files.h"
#include "collect/target_report.h"
#include "unwinder/target/files.h"
#include "unwinder/target/proc/neighbours.h"
#include "unwinder/target/proc/procfs.h"

enum { DEFAULT_TIMEOUT_S = 30, MAX_FOLLOWED_HOPS = 8, MAX_CYCLE_CHECKS = 3, FEW_TARGETS = 4 };

struct result {
    struct buffer parts[POOL_PARTS];
};

struct dump {
    struct target_reader reader;
    struct selection *selection;
    VECTOR(size_t) round; // the targets that the pool is reading
    /** Findings across processes need them all. Other reports are printed as they come. */
    bool keeps_results;
    VECTOR(struct result) results; // for each target
    struct output output;
    int status;
};

static struct selected *target_at(const struct dump *dump, size_t index)
{
    return &dump->selection->targets.items[dump->round.items[index]];
}

static void read_target(size_t index, struct buffer parts[static POOL_PARTS], void *context)
{
    const struct dump *dump = context;
    target_report_make(&dump->reader, target_at(dump, index), parts);
}

/** A large core can rightly take long. */
static int64_t time_limit(size_t index, void *context)
{
    const struct dump *dump = context;
    const struct options *options = dump->reader.options;
    if (options->gpu && target_at(dump, index)->pid)
        return (int64_t)((DEFAULT_TIMEOUT_S + options->duration) * 1000) +
               gpu_request_time_limit(options);
    if (options->timeout > 0)
        return MAX((int64_t)((options->timeout + options->duration) * 1000), 1);
    return target_at(dump, index)->pid ? (int64_t)((DEFAULT_TIMEOUT_S + options->duration) * 1000)
                                       : 0;
}

static void print_saved(struct dump *dump, const struct selected *target)
{
    size_t before = dump->output.saved;
    struct error *error = saved_files_read(&dump->output, target->name);
    if (error)
        error_report(error);
    // A folder may hold other JSON too.
    if (dump->output.saved == before && !target->is_found)
        dump->status = EXIT_FAILURE;
}

static void print(struct dump *dump, const struct selected *target,
                  const struct buffer parts[static POOL_PARTS])
{
    if (target->is_report) {
        print_saved(dump, target);
        return;
    }
    output_set_source(&dump->output, target->name, false);
    // A process that was found, and that has ended or is a zombie, was no target of the user's.
    bool has_ended = parts[PART_FAILURE].size && target->is_found && target->pid &&
                     procfs_status_number(target->pid, "VmSize") < 0;
    if (target->following) {
        if (parts[PART_REPORT].size)
            output_add_followed(&dump->output, &parts[PART_REPORT]);
        else if (parts[PART_FAILURE].size && !has_ended)
            output_add_failure(&dump->output, &parts[PART_FAILURE], true);
        return;
    }
    if (parts[PART_FAILURE].size) {
        output_add_failure(&dump->output, &parts[PART_FAILURE], false);
        dump->status = has_ended ? dump->status : EXIT_FAILURE;
    }
    if (parts[PART_JSON].size)
        output_add_to_job(&dump->output, &parts[PART_JSON]);
    if (parts[PART_REPORT].size)
        output_add(&dump->output, &parts[PART_REPORT]);
    buffer_write_fd(&parts[PART_MESSAGES], STDERR_FILENO);
}

static void clear(struct result *result)
{
    for (size_t i = 0; i < POOL_PARTS; i++)
        buffer_deinit(&result->parts[i]);
}

static struct error *explain_end(const struct selected *target, enum pool_end end, int64_t limit)
{
    const char *kind = target->pid ? "process " : "";
    if (end == POOL_TIMED_OUT)
        return error_advise(error_create("cannot read %s%s: no answer in %g seconds", kind,
                                         target->name, (double)limit / 1000),
                            "a longer --timeout; for a process in uninterruptible sleep, "
                            "/proc/PID/stack says where the kernel has it");
    return error_advise(
        error_create("cannot read %s%s: the process that was reading it died", kind, target->name),
        "--python-only, which reads less; check that there is memory to spare");
}

/** If a second reading fails, the first stands. */
static void keep(struct result *kept, const struct buffer parts[static POOL_PARTS])
{
    if (kept->parts[PART_REPORT].size && !parts[PART_REPORT].size)
        return;
    clear(kept);
    for (size_t i = 0; i < POOL_PARTS; i++)
        buffer_append(&kept->parts[i], parts[i].data, parts[i].size);
}

static void take_result(size_t index, const struct pool_result *result, void *context)
{
    struct dump *dump = context;
    const struct selected *target = target_at(dump, index);
    struct result failure = {0};
    if (result->end != POOL_DONE)
        target_report_failure(target, explain_end(target, result->end, time_limit(index, dump)),
                              NULL, failure.parts);
    const struct buffer *parts = result->end == POOL_DONE ? result->parts : failure.parts;
    if (dump->keeps_results)
        keep(&dump->results.items[dump->round.items[index]], parts);
    else
        print(dump, target, parts);
    clear(&failure);
}

static void read_round(struct dump *dump)
{
    struct pool pool = {dump->round.count, read_target, take_result, time_limit, dump};
    // It comes after the instant that quiescence.h notes, so it holds for threads that sleep on.
    neighbours_share(dump->round.count > FEW_TARGETS && target_at(dump, 0)->pid &&
                     !dump->reader.options->duration);
    if (dump->reader.options->duration > 0)
        pool_run_at_once(&pool);
    else
        pool_run(&pool);
    dump->round.count = 0;
}

/** Read the targets that have no result yet, and then those that they lead to. */
static void read_and_follow(struct dump *dump)
{
    struct selection *selection = dump->selection;
    bool has_all = true;
    for (int hops = 0; hops <= MAX_FOLLOWED_HOPS && dump->results.count < selection->targets.count;
         hops++) {
        size_t first = dump->results.count;
        while (dump->results.count < selection->targets.count) {
            // A saved report needs no reader. Unless results are kept, it is printed at once.
            const struct selected *target = &selection->targets.items[dump->results.count];
            if (!target->is_report)
                *vector_push(&selection->arena, &dump->round) = dump->results.count;
            else if (!dump->keeps_results)
                print(dump, target, (struct result){0}.parts);
            (void)vector_push(&selection->arena, &dump->results);
        }
        read_round(dump);
        for (size_t i = first; i < dump->results.count; i++)
            has_all &= follow_leads(selection, &dump->results.items[i].parts[PART_LEADS]);
    }
    if (!has_all || dump->results.count < selection->targets.count)
        error_report(error_advise(
            error_create("warning: the waits lead to more processes than are followed"),
            "name those that matter, or add --children"));
}

/**
 * Processes that seem to wait in a cycle must be read again, with the evidence of whether they all
 * slept at one instant. This starts on that evidence, and makes them the next round.
 */
static void prepare_to_check_cycles(struct dump *dump)
{
    struct arena *arena = &dump->selection->arena;
    VECTOR(struct selected *) targets = {0};
    VECTOR(const struct buffer *) reports = {0};
    for (size_t i = 0; i < dump->results.count; i++) {
        struct selected *target = &dump->selection->targets.items[i];
        const struct buffer *parts = dump->results.items[i].parts;
        if (!parts[PART_HAS_PEERS].size || target->held)
            continue;
        *vector_push(arena, &dump->round) = i;
        *vector_push(arena, &targets) = target;
        *vector_push(arena, &reports) = &parts[parts[PART_JSON].size ? PART_JSON : PART_REPORT];
    }
    if (targets.count > 1 && output_sees_cycle(reports.items, reports.count))
        quiescence_note(arena, targets.items, targets.count, true);
    else
        dump->round.count = 0;
}

static bool lacks_proof(const struct dump *dump)
{
    for (size_t i = 0; i < dump->results.count; i++)
        if (dump->results.items[i].parts[PART_LACKS_PROOF].size)
            return true;
    return false;
}

/**
 * The proof of a deadlock can fail by chance: a thread wakes for a page fault after our own stop,
 * or some process that is dying cannot be searched for the ends of a pipe.
 */
static void check_cycles(struct dump *dump)
{
    for (int i = 0; i < MAX_CYCLE_CHECKS && (!i || lacks_proof(dump)); i++) {
        prepare_to_check_cycles(dump);
        read_round(dump);
    }
}

/**
 * A first sample finds the processes that the waits lead to. All are then watched over the same
 * time, or asked for their GPU dumps, once.
 */
static void follow_and_watch(struct dump *dump)
{
    const struct options *options = dump->reader.options;
    struct options at_once = *options;
    at_once.duration = 0;
    at_once.gpu = false;
    dump->reader.options = &at_once;
    read_and_follow(dump);
    dump->reader.options = options;
    prepare_to_check_cycles(dump);
    dump->round.count = 0;
    for (size_t i = 0; i < dump->results.count; i++)
        if (dump->selection->targets.items[i].pid > 0 &&
            dump->results.items[i].parts[PART_REPORT].size)
            *vector_push(&dump->selection->arena, &dump->round) = i;
    read_round(dump);
}

static bool has_held(const struct selection *selection)
{
    vector_each (target, &selection->targets)
        if (target->held)
            return true;
    return false;
}

int targets_report(const struct options *options, struct selection *selection, int fd)
{
    // A report that nobody asked for at a terminal is all that they will get.
    bool relates_text = options->findings_only || has_held(selection);
    struct dump dump = {.reader = {.options = options,
                                   .selection = selection,
                                   .has_colour = reading_wants_colour(fd),
                                   .relates_text = relates_text,
                                   .has_company = selection->targets.count > 1},
                        .selection = selection,
                        .keeps_results = options->findings_only || options->group,
                        .output = {.options = options,
                                   .fd = fd,
                                   .has_company = selection->targets.count > 1,
                                   .relates_text = relates_text}};
    files_raise_limit();
    if (options->gpu)
        progress_listen_to_children();
    if (!selection->targets.count) {
        struct result failure = {0};
        target_report_failure(
            &(struct selected){0},
            error_advise(
                error_create("no process matches"),
                "`ps e` shows what the job's processes have; those of another user need root"),
            NULL, failure.parts);
        print(&dump, &(struct selected){0}, failure.parts);
        clear(&failure);
    }
    // A report that is printed as it comes cannot be taken back, so `merge` gets its evidence now.
    if (!dump.keeps_results && options->format == FORMAT_JSON && !has_held(selection))
        quiescence_note_all(selection, false);
    if (dump.keeps_results && (options->duration > 0 || options->gpu)) {
        follow_and_watch(&dump);
    } else {
        read_and_follow(&dump);
        check_cycles(&dump);
    }
    for (size_t i = 0; dump.keeps_results && i < dump.results.count; i++) {
        print(&dump, &selection->targets.items[i], dump.results.items[i].parts);
        clear(&dump.results.items[i]);
    }
    return output_finish(&dump.output) ? dump.status : EXIT_FAILURE;
}
