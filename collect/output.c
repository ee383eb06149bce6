#include "collect/output.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "collect/reading.h"
#include "report/job/crashes.h"
#include "report/job/job_formats.h"
#include "report/job/job_text.h"
#include "report/json.h"
#include "report/json_writer.h"

enum { MAX_PENDING = 256 << 10 };

static void write_out(struct output *output, const char *data, size_t size)
{
    if (!output->write_error &&
        !buffer_write_fd(&(struct buffer){.data = (char *)data, .size = size}, output->fd))
        output->write_error = errno;
}

static void flush(struct output *output)
{
    write_out(output, output->pending.data, output->pending.size);
    buffer_truncate(&output->pending, 0);
}

static void start_document(struct output *output)
{
    buffer_printf(&output->pending, "{\"schema\": %d, \"processes\": [", REPORT_SCHEMA);
}

static void add_process(struct output *output, const struct saved_item *report)
{
    const struct options *options = output->options;
    if (report->entry)
        job_add_process(&output->job, report->entry);
    if (options->group && options->format != FORMAT_JSON)
        return;
    if (output->count++)
        buffer_puts(&output->pending, options->format == FORMAT_JSON ? ", " : "\n");
    else if (options->format == FORMAT_JSON)
        start_document(output);
    // A document that fits goes out in one write, so that a pipe does not mix it with another's.
    if (options->format == FORMAT_JSON ? output->pending.size + report->size < MAX_PENDING
                                       : output->relates_text) {
        buffer_append(&output->pending, report->text, report->size);
        return;
    }
    flush(output);
    write_out(output, report->text, report->size);
}

static void add_failure(struct output *output, const struct saved_item *failure)
{
    buffer_puts(&output->failures, output->failures.size ? ", " : "");
    buffer_append(&output->failures, failure->text, failure->size);
    job_add_failure(&output->job, failure->failure);
}

void output_set_source(struct output *output, const char *name, bool is_report)
{
    struct stat status;
    bool is_core = !is_report && name && !selection_is_pid(name) && stat(name, &status) == 0 &&
                   S_ISREG(status.st_mode);
    output->job.view = output->options->view;
    output->job.source = (struct job_source){
        arena_strdup(&output->job.arena, name),
        is_core ? status.st_mtim.tv_sec * 1000000 + status.st_mtim.tv_nsec / 1000 : 0, is_report};
}

void output_add(struct output *output, const struct buffer *report)
{
    AUTO_ARENA struct arena arena = {0};
    struct saved_item item = {.text = report->data, .size = report->size};
    if (output->options->group ||
        (output->options->findings_only && output->options->format == FORMAT_JSON))
        item = saved_report_read_item(&output->job, &arena, item.text, item.size, true);
    add_process(output, &item);
}

static void add_to_job(struct job *job, const struct buffer *json, bool is_followed)
{
    AUTO_ARENA struct arena arena = {0};
    struct saved_item item = saved_report_read_item(job, &arena, json->data, json->size, true);
    if (item.entry) {
        item.entry->process.is_followed = is_followed;
        job_add_process(job, item.entry);
    }
}

void output_add_to_job(struct output *output, const struct buffer *json)
{
    add_to_job(&output->job, json, false);
}

void output_add_followed(struct output *output, const struct buffer *json)
{
    add_to_job(&output->job, json, true);
    if (output->options->format == FORMAT_JSON)
        buffer_printf(&output->followed, "%s%s", output->followed.size ? ", " : "", json->data);
}

bool output_sees_cycle(const struct buffer *const *reports, size_t count)
{
    struct job job = {0};
    for (size_t i = 0; i < count; i++)
        add_to_job(&job, reports[i], false);
    job_find_ranks(&job);
    struct wait_graph graph =
        job_graph_make(&job.arena, job.processes.items, job.processes.count, &job.by_pid);
    bool has_cycle = false;
    vector_each (cycle, &graph.cycles)
        has_cycle |= job_graph_crosses(*cycle) || job_graph_is_mismatch(*cycle);
    arena_deinit(&job.arena);
    return has_cycle;
}

void output_add_failure(struct output *output, const struct buffer *failure, bool is_followed)
{
    AUTO_ARENA struct arena arena = {0};
    struct saved_item item =
        saved_report_read_item(&output->job, &arena, failure->data, failure->size, false);
    item.failure.is_followed = is_followed;
    add_failure(output, &item);
}

/** As if it had just been read. */
static void add_saved_process(struct output *output, const struct saved_item *saved,
                              bool has_neighbours)
{
    const struct options *options = output->options;
    struct reading reading = {0};
    if (saved->is_followed) {
        buffer_append(&reading.report, saved->text, saved->size);
        if (options->findings_only)
            output_add_followed(output, &reading.report);
        reading_deinit(&reading);
        return;
    }
    AUTO_FREE char *pid = memory_printf("%d", saved->entry->process.pid);
    if (has_neighbours || output->has_company)
        reading_put_title(has_neighbours ? pid : output->job.source.name, options, &reading);
    if (!options->group || options->format == FORMAT_JSON)
        reading_report_saved(saved->text, saved->size, options, reading_wants_colour(output->fd),
                             &reading);
    add_process(output, &(struct saved_item){.text = reading.report.data,
                                             .size = reading.report.size,
                                             .entry = options->group || options->findings_only
                                                          ? saved->entry
                                                          : NULL});
    buffer_write_fd(&reading.messages, STDERR_FILENO);
    reading_deinit(&reading);
}

void output_add_saved(struct output *output, const struct saved_report *report)
{
    size_t asked = 0;
    vector_each (process, &report->processes)
        asked += !process->is_followed;
    output->saved += asked;
    vector_each (process, &report->processes)
        if (output->options->is_merge)
            add_process(output, process);
        else
            add_saved_process(output, process, asked > 1);
    vector_each (failure, &report->failures) {
        add_failure(output, failure);
        if (!output->options->group && failure->failure.message)
            error_report(error_create("the report says: %s", failure->failure.message));
    }
}

static void finish_document(struct output *output, const struct job_findings *findings)
{
    struct buffer *out = &output->pending;
    if (!output->count)
        start_document(output);
    buffer_putc(out, ']');
    if (output->followed.size)
        buffer_printf(out, ", \"followed\": [%s]", output->followed.data);
    if (output->failures.size)
        buffer_printf(out, ", \"errors\": [%s]", output->failures.data);
    if (output->options->group) {
        crashes_put_json(&output->job, out);
        job_formats_json(&output->job, findings, out);
    } else {
        json_put_string(out, "finding", findings->finding);
    }
    job_formats_chains(findings, out);
    buffer_puts(out, "}\n");
}

static void surround_reports(struct output *output, const struct job_findings *findings)
{
    AUTO_BUFFER struct buffer reports = output->pending;
    struct buffer *out = &output->pending;
    const char *gap = output->count > 1 ? "\n" : "";
    *out = (struct buffer){0};
    job_text_lines(&findings->lead, reading_wants_colour(output->fd), out);
    buffer_puts(out, findings->lead.count ? "\n" : "");
    buffer_append(out, reports.data, reports.size);
    buffer_puts(out, findings->rest.count ? gap : "");
    job_text_lines(&findings->rest, false, out);
}

bool output_finish(struct output *output)
{
    const struct options *options = output->options;
    AUTO_BUFFER struct buffer warnings = {0};
    struct job_findings findings;
    job_findings_make(&output->job, !options->group, &findings);
    if (options->format == FORMAT_JSON)
        finish_document(output, &findings);
    else if (options->format == FORMAT_DOT)
        job_formats_dot(&output->job, &output->pending);
    else if (options->format == FORMAT_FOLDED)
        job_formats_folded(&output->job, &output->pending);
    else if (options->group)
        job_text(&output->job, &findings, options->findings_only, reading_wants_colour(output->fd),
                 &output->pending);
    else if (output->relates_text)
        surround_reports(output, &findings);
    flush(output);
    if (options->group && options->format != FORMAT_JSON)
        job_text_warnings(&output->job, &warnings);
    buffer_write_fd(&warnings, STDERR_FILENO);

    buffer_deinit(&output->pending);
    buffer_deinit(&output->failures);
    buffer_deinit(&output->followed);
    arena_deinit(&output->job.arena);
    if (output->write_error)
        error_report(error_create("cannot write the report: %s", strerror(output->write_error)));
    return !output->write_error;
}
