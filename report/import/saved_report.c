#include "report/import/saved_report.h"

#include <ctype.h>

#include "report/import/saved_entry.h"
#include "report/import/saved_values.h"

struct reading {
    struct job *job;
    struct arena *arena;
    struct saved_report *report;
};

/** The first process with a signature is read again, to last as long as the job. */
static struct job_crash *crash_of(struct job *job, const struct saved_item *item,
                                  const char *signature)
{
    struct job_crash *crash = address_map_at(&job->arena, &job->crashes_by_signature,
                                             address_map_text(signature), sizeof(*crash));
    if (crash->signature)
        return crash;
    const struct saved_process *kept =
        saved_process_read(&(struct json_reader){item->text, item->text + item->size, &job->arena},
                           (struct saved_frames){&job->arena, &job->frames_by_text}, false);
    *crash = (struct job_crash){.signature = kept->signature,
                                .headline = kept->sentences.headline,
                                .sentences = kept->sentences.crash,
                                .stack = kept->faulted};
    return *vector_push(&job->arena, &job->crashes) = crash;
}

/** The item's size is 0 if the text is not JSON. */
static struct saved_item read_item(struct json_reader *reader, const struct reading *reading,
                                   bool is_process)
{
    AUTO_ARENA struct arena trees = {0};
    struct job *job = reading->job;
    struct json_reader own = {reader->at, reader->end, &trees};
    struct saved_item item = {.text = reader->at};
    const struct saved_process *process =
        saved_process_read(&own, (struct saved_frames){&job->arena, &job->frames_by_text}, false);
    if (!process)
        return item;
    while (isspace((unsigned char)own.at[-1]))
        own.at--;
    item.size = (reader->at = own.at) - item.text;
    if (!is_process) {
        struct saved_values values = {&job->arena, &trees, &(struct strings){0}};
        item.failure = (struct job_failure){saved_text(&values, process->json, "message"),
                                            saved_text(&values, process->json, "host"),
                                            (int)process->snapshot.rank.number, false};
    } else if (json_is_object(process->json)) {
        item.entry = saved_entry_make(job, reading->arena, process);
        // A hung process is often ended by a signal, for its core.
        if (process->signature && !process->snapshot.signal.sender)
            item.entry->process.crash = crash_of(job, &item, process->signature);
    }
    return item;
}

struct saved_item saved_report_read_item(struct job *job, struct arena *arena, const char *text,
                                         size_t size, bool is_process)
{
    return read_item(&(struct json_reader){.at = text, .end = text + size},
                     &(struct reading){.job = job, .arena = arena}, is_process);
}

static bool add_item(struct json_reader *reader, const char *key, void *context)
{
    struct reading *reading = context;
    bool is_process = strcmp(key, "errors") != 0;
    struct saved_item item = read_item(reader, reading, is_process);
    item.is_followed = strcmp(key, "followed") == 0;
    if (!is_process)
        *vector_push(reading->arena, &reading->report->failures) = item;
    else if (item.entry)
        *vector_push(reading->arena, &reading->report->processes) = item;
    else
        reading->report->damaged++;
    return item.size;
}

bool saved_report_read(struct job *job, const char *text, size_t size, struct saved_report *ret)
{
    *ret = (struct saved_report){0};
    struct json_reader reader = {text, text + size, &ret->arena};
    const json_t *report =
        json_reader_object(&reader, "processes followed errors", add_item,
                           &(struct reading){.job = job, .arena = &ret->arena, .report = ret});
    const json_t *schema = json_object_get(report, "schema");
    ret->is_report = schema && json_is_array(json_object_get(report, "processes"));
    ret->schema = json_integer_value(schema);
    return report && reader.at == reader.end;
}
