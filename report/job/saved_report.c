#include "report/job/saved_report.h"

#include <ctype.h>
#include <limits.h>
#include <string.h>

#include "report/job/json_reader.h"
#include "unwinder/capture/snapshot.h"

enum { MAX_WARNINGS = 20 };

/** What is being filled in. */
struct reading {
    struct job *job;
    struct arena *arena;
    struct saved_report *report;
    struct job_entry *entry;
    VECTOR(const struct site *) sites; // of the thread so far, innermost first
};

/** NULL unless that member is a string. */
static const char *text_in(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

static const char *copy_of(struct job *job, const char *text)
{
    return text ? arena_strdup(&job->arena, text) : NULL;
}

/** `fallback` unless it is an integer from 0 to INT_MAX. */
static int count_of(const json_t *value, int fallback)
{
    json_int_t count = json_is_integer(value) ? json_integer_value(value) : -1;
    return count >= 0 && count <= INT_MAX ? (int)count : fallback;
}

static const struct site *site_of(struct job *job, const json_t *frame)
{
    struct site site = {.kind = text_in(frame, "kind"),
                        .function = text_in(frame, "function"),
                        .file = text_in(frame, "file"),
                        .module = text_in(frame, "module"),
                        .line = count_of(json_object_get(frame, "line"), 0),
                        .inlined = json_is_true(json_object_get(frame, "inlined")),
                        .line_is_definition =
                            json_is_true(json_object_get(frame, "line_is_definition"))};
    // Code that was made from another language is known by its place in that.
    const json_t *source = json_object_get(frame, "source");
    if (text_in(source, "language") && text_in(source, "function"))
        site = (struct site){.kind = text_in(source, "language"),
                             .function = text_in(source, "function"),
                             .file = text_in(source, "file"),
                             .module = site.module,
                             .line = count_of(json_object_get(source, "line"), 0)};
    return job_site(job, site);
}

/** A job's ranks repeat the same few source frames, so the text of each is parsed only once. */
static bool read_frame(struct json_reader *reader, const char *key, void *context)
{
    (void)key;
    struct reading *reading = context;
    struct job *job = reading->job;
    const char *start = reader->at, *brace = memchr(start, '}', reader->end - start);
    uint64_t hash = brace ? address_map_hash(start, brace - start) : 0;
    const struct site *site = address_map_get(&job->sites_by_text, hash);
    if (site) {
        reader->at = brace + 1;
    } else {
        const json_t *frame = json_reader_value(reader);
        if (!frame)
            return false;
        site = site_of(job, frame);
        if (site->is_source && reader->at - 1 == brace)
            address_map_put(&job->arena, &job->sites_by_text, hash, (void *)site);
    }
    *vector_push(reading->arena, &reading->sites) = site;
    return true;
}

static bool read_thread(struct json_reader *reader, const char *key, void *context)
{
    (void)key;
    struct reading *reading = context;
    reading->sites.count = 0;
    const json_t *object = json_reader_object(reader, "frames", read_frame, reading);
    const char *name = text_in(object, "name"),
               *wait = text_in(json_object_get(object, "waits_for"), "kind");
    struct job_thread thread = {.tid = count_of(json_object_get(object, "tid"), -1),
                                .name = name ? arena_strdup(reading->arena, name) : NULL,
                                .waits_for_gpu = wait && strcmp(wait, "gpu") == 0,
                                .depth = reading->sites.count};
    thread.sites = arena_alloc(reading->arena, thread.depth * sizeof(const struct site *));
    for (size_t i = 0; i < thread.depth; i++)
        thread.sites[i] = reading->sites.items[thread.depth - 1 - i];
    *vector_push(reading->arena, &reading->entry->threads) = thread;
    return object;
}

static void add_note(struct job *job, struct job_process *process, const json_t *finding)
{
    const char *summary = text_in(finding, "summary"), *signal = text_in(finding, "signal");
    if (summary || signal)
        *vector_push(&job->arena, &process->notes) =
            arena_printf(&job->arena, "%s%s%s", signal ? signal : "", signal ? ". " : "",
                         summary ? summary : "");
}

static void read_process(struct job *job, const json_t *object, struct job_process *process)
{
    const char *source = text_in(object, "rank_source");
    *process =
        (struct job_process){.pid = count_of(json_object_get(object, "pid"), 0),
                             .parent = count_of(json_object_get(object, "ppid"), 0),
                             .world_size = count_of(json_object_get(object, "world_size"), 0),
                             .rank = count_of(json_object_get(object, "rank"), -1),
                             .host = copy_of(job, text_in(object, "host")),
                             .has_python = json_object_get(object, "python"),
                             .has_frameworks_rank = source && rank_is_frameworks(source)};
    const json_t *deadlocks = json_object_get(object, "deadlocks"),
                 *warnings = json_object_get(object, "warnings");
    add_note(job, process, json_object_get(object, "fault"));
    for (size_t i = 0; i < json_array_size(deadlocks); i++)
        add_note(job, process, json_array_get(deadlocks, i));
    for (size_t i = 0; i < json_array_size(warnings) && process->warnings.count < MAX_WARNINGS; i++)
        if (json_is_string(json_array_get(warnings, i)))
            *vector_push(&job->arena, &process->warnings) =
                copy_of(job, json_string_value(json_array_get(warnings, i)));
}

/** Its size is 0 if the text is not JSON. */
static struct saved_item read_item(struct json_reader *reader, struct reading *reading,
                                   bool is_process)
{
    struct arena trees = {0};
    struct json_reader own = {reader->at, reader->end, &trees};
    struct saved_item item = {.text = reader->at};
    reading->entry = arena_alloc(reading->arena, sizeof(*reading->entry));
    const json_t *value = json_reader_object(&own, "threads", read_thread, reading);
    while (value && isspace((unsigned char)own.at[-1]))
        own.at--;
    item.size = value ? own.at - item.text : 0;
    if (!is_process) {
        item.failure = (struct job_failure){copy_of(reading->job, text_in(value, "message")),
                                            copy_of(reading->job, text_in(value, "host")),
                                            count_of(json_object_get(value, "rank"), -1)};
    } else if (json_is_object(value)) {
        item.entry = reading->entry;
        read_process(reading->job, value, &item.entry->process);
    }
    reader->at = own.at;
    arena_deinit(&trees);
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
    bool is_process = strcmp(key, "processes") == 0;
    struct saved_item item = read_item(reader, reading, is_process);
    if (!is_process)
        *vector_push(reading->arena, &reading->report->failures) = item;
    else if (item.entry)
        *vector_push(reading->arena, &reading->report->processes) = item;
    return item.size;
}

bool saved_report_read(struct job *job, const char *text, size_t size, struct saved_report *ret)
{
    *ret = (struct saved_report){0};
    struct json_reader reader = {text, text + size, &ret->arena};
    const json_t *report =
        json_reader_object(&reader, "processes errors", add_item,
                           &(struct reading){.job = job, .arena = &ret->arena, .report = ret});
    const json_t *schema = json_object_get(report, "schema");
    ret->is_report = schema && json_is_array(json_object_get(report, "processes"));
    ret->schema = count_of(schema, 0);
    return report && reader.at == reader.end;
}
