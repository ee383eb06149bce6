/** `pyframes dump` and `pyframes why`. */
#include "cli/dump.h"

#include <getopt.h>
#include <limits.h>
#include <sys/param.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/output.h"
#include "cli/pool.h"
#include "cli/reading.h"
#include "report/json_writer.h"
#include "unwinder/capture/rank.h"
#include "unwinder/image/environment.h"
#include "unwinder/support/quarantine.h"
#include "unwinder/support/text.h"
#include "unwinder/target/files.h"
#include "unwinder/target/procfs.h"

enum { DEFAULT_TIMEOUT_S = 30 };
enum { PART_REPORT, PART_MESSAGES, PART_FAILURE };

struct dump {
    const struct options *options;
    struct selection *selection;
    struct output output;
    bool has_colour;
    int status;
};

/** The item of `errors`, and the message. `rank` may be NULL. */
static void describe_failure(const struct selected *target, struct error *error,
                             const struct rank *rank, struct buffer parts[static POOL_PARTS])
{
    struct buffer *out = &parts[PART_FAILURE];
    char host[HOST_NAME_MAX + 1] = {0};
    buffer_truncate(out, 0);
    json_put_open(out, NULL, '{');
    json_put_string(out, "target", target->name);
    json_put_number(out, "pid", MAX(target->pid, 0));
    if ((target->pid || !target->name) && gethostname(host, sizeof(host) - 1) == 0)
        json_put_string(out, "host", host);
    if (rank && rank->source)
        json_put_integer(out, "rank", rank->number);
    json_put_string(out, "message", error->message);
    json_put_close(out, '}');
    error_format(error, &parts[PART_MESSAGES]);
    error_destroy(error);
}

static void read_target(size_t index, struct buffer parts[static POOL_PARTS], void *context)
{
    const struct dump *dump = context;
    const struct selected *selected = &dump->selection->targets.items[index];
    struct target *target = NULL;
    struct error *error = selected->gpu_dump == selected->name
                              ? NULL
                              : reading_open(selected, &dump->options->paths, &target);
    // A pipe can be read only once, so a reader of one must start again from here.
    struct stat status;
    if (target && !selected->pid &&
        (strcmp(selected->name, "-") == 0 || stat(selected->name, &status) != 0 ||
         !S_ISREG(status.st_mode)))
        quarantine_fork_reader();
    if (error) {
        struct rank rank = {0};
        if (selected->pid > 0) {
            struct target *process;
            environment_read_process(selected->pid, &process);
            rank_find(process, NULL, false, &rank);
            target_destroy(process);
        }
        describe_failure(selected, error, &rank, parts);
        if (!selected->gpu_dump)
            return;
    }
    struct reading reading = {0};
    if (dump->options->findings_only && !options_need_json(dump->options) &&
        dump->selection->targets.count > 1) {
        text_append_escaped(&reading.report, selected->name);
        buffer_puts(&reading.report, ":\n");
    }
    bool has_host = target;
    error = reading_make(target, selected->gpu_dump, dump->options, dump->has_colour, &reading);
    if (has_host || !error) {
        parts[PART_REPORT] = reading.report;
        reading.report = (struct buffer){0};
    }
    buffer_append(&parts[PART_MESSAGES], reading.messages.data, reading.messages.size);
    if (error)
        describe_failure(&(struct selected){.name = selected->gpu_dump}, error, NULL, parts);
    reading_deinit(&reading);
}

/** A large core can rightly take long. */
static int64_t time_limit(size_t index, void *context)
{
    const struct dump *dump = context;
    if (dump->options->timeout > 0)
        return MAX((int64_t)(dump->options->timeout * 1000), 1);
    return dump->selection->targets.items[index].pid ? DEFAULT_TIMEOUT_S * 1000 : 0;
}

static void print(struct dump *dump, const struct selected *target,
                  const struct buffer parts[static POOL_PARTS])
{
    if (parts[PART_FAILURE].size) {
        output_add_failure(&dump->output, &parts[PART_FAILURE]);
        // One that a search found and that has ended, or is a zombie, was no target of the user's.
        if (!target->is_found || procfs_status_number(target->pid, "VmSize") >= 0)
            dump->status = EXIT_FAILURE;
    }
    if (parts[PART_REPORT].size)
        output_add(&dump->output, &parts[PART_REPORT]);
    buffer_write_fd(&parts[PART_MESSAGES], STDERR_FILENO);
}

static void print_failure(struct dump *dump, const struct selected *target, struct error *error)
{
    struct buffer parts[POOL_PARTS] = {0};
    describe_failure(target, error, NULL, parts);
    print(dump, target, parts);
    for (size_t i = 0; i < POOL_PARTS; i++)
        buffer_deinit(&parts[i]);
}

static void take_result(size_t index, const struct pool_result *result, void *context)
{
    struct dump *dump = context;
    const struct selected *target = &dump->selection->targets.items[index];
    const char *kind = target->pid ? "process " : "";
    if (result->end == POOL_TIMED_OUT)
        print_failure(
            dump, target,
            error_advise(error_create("cannot read %s%s: no answer in %g seconds", kind,
                                      target->name, (double)time_limit(index, dump) / 1000),
                         "a longer --timeout; for a process in uninterruptible sleep, "
                         "/proc/PID/stack says where the kernel has it"));
    else if (result->end == POOL_DIED)
        print_failure(
            dump, target,
            error_advise(error_create("cannot read %s%s: the process that was reading it died",
                                      kind, target->name),
                         "--python-only, which reads less; check that there is memory to spare"));
    else
        print(dump, target, result->parts);
}

int dump_report(const struct options *options, struct selection *selection, int fd)
{
    struct dump dump = {.options = options,
                        .selection = selection,
                        .output = {.options = options, .fd = fd},
                        .has_colour = reading_wants_colour(fd)};
    files_raise_limit();
    if (!selection->targets.count)
        print_failure(
            &dump, &(struct selected){0},
            error_advise(
                error_create("no process matches"),
                "`ps e` shows what the job's processes have; those of another user need root"));
    pool_run(&(struct pool){selection->targets.count, read_target, take_result, time_limit, &dump});
    return output_finish(&dump.output) ? dump.status : EXIT_FAILURE;
}

static int read_targets(int argc, char **argv, bool findings_only)
{
    struct options options = {.findings_only = findings_only};
    int status = options_parse(argc, argv, false, &options);
    if (status >= 0)
        return status;
    if (optind == argc && !selection_searches(&options.selection))
        return usage_error("%s needs a pid or a core file", argv[0]);
    struct selection selection = {0};
    struct error *error =
        selection_make(&options.selection, argc - optind, argv + optind, &selection);
    status = error ? usage_error("%s", error->message)
                   : dump_report(&options, &selection, STDOUT_FILENO);
    error_destroy(error);
    arena_deinit(&selection.arena);
    return status;
}

int dump_main(int argc, char **argv)
{
    return read_targets(argc, argv, false);
}

int why_main(int argc, char **argv)
{
    return read_targets(argc, argv, true);
}
