#include "collect/target_report.h"

#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "collect/follow.h"
#include "collect/quiescence.h"
#include "collect/reading.h"
#include "collect/small_core.h"
#include "report/json_writer.h"
#include "unwinder/capture/rank.h"
#include "unwinder/image/environment.h"
#include "unwinder/support/quarantine.h"

void target_report_failure(const struct selected *target, struct error *error,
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

/** NULL, with the failure in `parts`, if it cannot be opened. */
static struct target *open_target(const struct selected *selected, const struct options *options,
                                  struct buffer parts[static POOL_PARTS])
{
    struct target *target = NULL;
    struct error *error = reading_open(selected, &options->paths, &target);
    // A pipe can be read only once, so a reader of one must start again from here.
    struct stat status;
    if (target && !selected->pid &&
        (strcmp(selected->name, "-") == 0 || stat(selected->name, &status) != 0 ||
         !S_ISREG(status.st_mode)))
        quarantine_fork_reader();
    if (!error)
        return target;
    struct rank rank = {0};
    if (selected->pid > 0) {
        struct target *process;
        environment_read_process(selected->pid, &process);
        rank_find(process, NULL, false, &rank);
        target_destroy(process);
    }
    target_report_failure(selected, error, &rank, parts);
    return NULL;
}

/** Fails unless the target is a small core that must do without its files. Else destroys it. */
static bool add_saved_report(const struct target_reader *reader, const struct options *options,
                             const struct selected *selected, struct target *target,
                             struct buffer parts[static POOL_PARTS])
{
    AUTO_BUFFER struct buffer json = {0};
    if (!small_core_read_report(target, options, &json))
        return false;
    struct reading reading = {0};
    if (reader->has_company)
        reading_put_title(selected->name, options, &reading);
    reading_report_saved(json.data, json.size, options, reader->has_colour, &reading);
    parts[PART_REPORT] = reading.report;
    parts[PART_MESSAGES] = reading.messages;
    if (!options_need_json(options) && reader->relates_text && reader->has_company)
        buffer_append(&parts[PART_JSON], json.data, json.size);
    target_destroy(target);
    return true;
}

static void add_report(const struct target_reader *reader, const struct options *options,
                       const struct selected *selected, const struct snapshot *snapshot,
                       struct buffer parts[static POOL_PARTS])
{
    struct reading reading = {0};
    bool is_text = !options_need_json(options);
    if (reader->has_company)
        reading_put_title(selected->name, options, &reading);
    reading_report(snapshot, options, reader->has_colour, &reading);
    parts[PART_REPORT] = reading.report;
    buffer_append(&parts[PART_MESSAGES], reading.messages.data, reading.messages.size);
    buffer_deinit(&reading.messages);

    if (selected->pid && follow_has_peers(snapshot))
        buffer_putc(&parts[PART_HAS_PEERS], true);
    if (selected->pid && options->findings_only && !selected->held)
        follow_list_leads(selected, snapshot, &parts[PART_LEADS]);
    if (is_text && reader->relates_text && (reader->has_company || parts[PART_LEADS].size)) {
        struct options as_json = *options;
        as_json.format = FORMAT_JSON;
        reading = (struct reading){0};
        reading_report(snapshot, &as_json, false, &reading);
        parts[PART_JSON] = reading.report;
    }
}

/** Of a process that was not asked for, only the stacks are wanted. */
static struct options options_for(const struct target_reader *reader,
                                  const struct selected *selected)
{
    const struct options *given = reader->options;
    struct options options = *given;
    options.core_naming = reader->has_company ? NAMING_UNIQUE : options.core_naming;
    options.tells_of_secrets = selected == reader->selection->targets.items;
    options.expects_others = selected->is_found || given->selection.children;
    if (selected->following) {
        options.format = FORMAT_JSON;
        options.gpu = false;
        options.core = NULL;
        options.paths.exe = NULL;
    }
    return options;
}

void target_report_make(const struct target_reader *reader, const struct selected *selected,
                        struct buffer parts[static POOL_PARTS])
{
    struct options options = options_for(reader, selected);
    struct target *target =
        selected->gpu_dump == selected->name ? NULL : open_target(selected, &options, parts);
    bool has_host = target;
    if (!has_host && !selected->gpu_dump)
        return;
    if (has_host && !selected->gpu_dump && !options.core &&
        add_saved_report(reader, &options, selected, target, parts))
        return;
    if (has_host)
        quiescence_check_held(selected, target);
    struct snapshot *snapshot;
    struct error *error =
        reading_take(target, selected->gpu_dump, &options, &snapshot, &parts[PART_MESSAGES]);
    if (quiescence_apply(selected, snapshot))
        buffer_putc(&parts[PART_LACKS_PROOF], true);
    if (has_host || !error)
        add_report(reader, &options, selected, snapshot, parts);
    if (error)
        target_report_failure(selected->gpu_dump ? &(struct selected){.name = selected->gpu_dump}
                                                 : selected,
                              error, NULL, parts);
    snapshot_destroy(snapshot);
}
