#include "report/import/saved_report.h"

#include <ctype.h>
#include <limits.h>
#include <string.h>

#include "analysis/place.h"
#include "report/job/job_progress.h"
#include "report/json_reader.h"
#include "report/sentences/sentences.h"
#include "unwinder/support/text.h"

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

/** In the job's arena. */
static const char *kept_text(struct job *job, const json_t *object, const char *key)
{
    return arena_strdup(&job->arena, text_in(object, key));
}

static bool flag_in(const json_t *object, const char *key)
{
    return json_is_true(json_object_get(object, key));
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
                        .inlined = flag_in(frame, "inlined"),
                        .line_is_definition = flag_in(frame, "line_is_definition")};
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

static const struct wait_record *wait_of(struct job *job, const json_t *object)
{
    const char *kind = text_in(object, "kind");
    if (!kind)
        return NULL;
    struct wait_record *wait = arena_alloc(&job->arena, sizeof(*wait));
    *wait = (struct wait_record){.kind = WAIT_NONE + 1,
                                 .type = kept_text(job, object, "type"),
                                 .summary = kept_text(job, object, "summary"),
                                 .holder_tid = count_of(json_object_get(object, "holder_tid"), 0),
                                 .peers_are_complete = flag_in(object, "peers_are_complete"),
                                 .needs_all = flag_in(object, "needs_all"),
                                 .has_alarm = flag_in(object, "alarm"),
                                 .has_timeout = flag_in(object, "timeout")};
    while (wait->kind < WAIT_UNKNOWN && strcmp(kind, wait_kinds[wait->kind].name) != 0)
        wait->kind++;
    struct collective call = {.call = kept_text(job, object, "call"),
                              .group = kept_text(job, object, "group"),
                              .shape = kept_text(job, object, "shape"),
                              .dtype = kept_text(job, object, "dtype"),
                              .ranks = kept_text(job, object, "ranks")};
    wait->collective = call.call ? arena_copy(&job->arena, &call, sizeof(call)) : NULL;
    const json_t *peers = json_object_get(object, "peers");
    for (size_t i = 0; i < json_array_size(peers); i++)
        vector_push(&job->arena, &wait->peers)->pid =
            count_of(json_object_get(json_array_get(peers, i), "pid"), -1);
    return wait;
}

static bool skip_value(struct json_reader *reader)
{
    AUTO_ARENA struct arena trees = {0};
    struct json_reader own = {reader->at, reader->end, &trees};
    bool is_json = json_reader_value(&own);
    reader->at = own.at;
    return is_json;
}

static void add_call(struct reading *reading, const json_t *object)
{
    struct job *job = reading->job;
    struct place_search search = {0};
    vector_each (site, &reading->sites)
        if (place_search_ends_at(
                &search, *site,
                (struct frame_source){.function = (*site)->function, .file = (*site)->file}, NULL))
            break;
    struct job_call call = {.backend = kept_text(job, object, "backend"),
                            .group = kept_text(job, object, "group"),
                            .call = kept_text(job, object, "call"),
                            .place = search.found,
                            .sequence = count_of(json_object_get(object, "sequence"), 0),
                            .is_done = text_in(object, "state") &&
                                       strcmp(text_in(object, "state"), "completed") == 0};
    if (call.backend && call.group && call.call && call.sequence &&
        !flag_in(object, "point_to_point"))
        *vector_push(&job->arena, &reading->entry->process.calls) = call;
}

/** For an item of "threads", "tasks" or "collectives". */
static bool read_stack(struct json_reader *reader, const char *key, void *context)
{
    struct reading *reading = context;
    if (strcmp(key, "tasks") == 0)
        return skip_value(reader);
    reading->sites.count = 0;
    const json_t *object = json_reader_object(reader, "frames", read_frame, reading);
    if (strcmp(key, "collectives") == 0) {
        add_call(reading, object);
        return object;
    }
    const json_t *wait = json_object_get(object, "waits_for");
    struct job_thread thread = {.stack = {.tid = count_of(json_object_get(object, "tid"), -1),
                                          .name = kept_text(reading->job, object, "name"),
                                          .is_idle = flag_in(object, "idle"),
                                          .wait = wait_of(reading->job, wait)},
                                .holder = count_of(json_object_get(wait, "holder"), 0),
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

/** With a fault, the fault's summary has it. */
static void add_clash(struct job *job, struct job_process *process, const json_t *object)
{
    struct clash clash = {.symbol = text_in(object, "symbol"),
                          .caller = text_in(object, "caller"),
                          .linked = text_in(object, "linked"),
                          .bound = text_in(object, "bound"),
                          .is_data = flag_in(object, "data")};
    if (process->notes.count || !clash.symbol || !clash.caller || !clash.bound ||
        (!clash.linked && !clash.is_data))
        return;
    AUTO_BUFFER struct buffer text = {0};
    sentences_tell_clash(&clash, &text);
    *vector_push(&job->arena, &process->notes) = arena_printf(&job->arena, "%s.", text.data);
}

static struct job_note note_of(struct job *job, const json_t *finding)
{
    return (struct job_note){kept_text(job, finding, "summary"),
                             count_of(json_array_get(json_object_get(finding, "tids"), 0), 0),
                             flag_in(finding, "idle")};
}

static void read_quiescence(struct reading *reading, const json_t *object)
{
    struct address_map by_tid = {0};
    if (!object)
        return;
    vector_each (thread, &reading->entry->threads) {
        thread->stack.quiescence =
            (struct quiescence){.since = json_integer_value(json_object_get(object, "since")),
                                .is_settled = flag_in(object, "settled")};
        address_map_put(reading->arena, &by_tid, thread->stack.tid, &thread->stack.quiescence);
    }
    for (int parked = 0; parked <= 1; parked++) {
        const json_t *tids = json_object_get(object, parked ? "parked" : "asleep");
        for (size_t i = 0; i < json_array_size(tids); i++) {
            struct quiescence *found =
                address_map_get(&by_tid, count_of(json_array_get(tids, i), 0));
            if (found)
                *(parked ? &found->is_parked : &found->has_slept) = true;
        }
    }
}

static void read_process(struct job *job, const json_t *object, struct job_process *process)
{
    const char *source = text_in(object, "rank_source"),
               *program = json_string_value(json_array_get(json_object_get(object, "command"), 0));
    *process = (struct job_process){
        .calls = process->calls,
        .pid = count_of(json_object_get(object, "pid"), 0),
        .parent = count_of(json_object_get(object, "ppid"), 0),
        .world_size = count_of(json_object_get(object, "world_size"), 0),
        .rank = count_of(json_object_get(object, "rank"), -1),
        .host = kept_text(job, object, "host"),
        .program = program ? arena_strdup(&job->arena, text_basename(program)) : NULL,
        .is_stopped = flag_in(object, "stopped"),
        .has_python = json_object_get(object, "python"),
        .has_frameworks_rank = source && rank_is_frameworks(source)};
    const json_t *deadlocks = json_object_get(object, "deadlocks"),
                 *waits = json_object_get(object, "waits"),
                 *causes = json_object_get(object, "causes"),
                 *warnings = json_object_get(object, "warnings");
    job_progress_read(job, json_object_get(object, "progress"), process);
    add_note(job, process, json_object_get(object, "fault"));
    add_clash(job, process, json_object_get(object, "symbol_clash"));
    for (size_t i = 0; i < json_array_size(causes); i++)
        if (text_in(json_array_get(causes, i), "summary"))
            *vector_push(&job->arena, &process->causes) = note_of(job, json_array_get(causes, i));
    for (size_t i = 0; i < json_array_size(waits); i++)
        if (text_in(json_array_get(waits, i), "summary"))
            *vector_push(&job->arena, &process->waits) = note_of(job, json_array_get(waits, i));
    for (size_t i = 0; i < json_array_size(deadlocks); i++)
        add_note(job, process, json_array_get(deadlocks, i));
    for (size_t i = 0; i < json_array_size(warnings) && process->warnings.count < MAX_WARNINGS; i++)
        if (json_is_string(json_array_get(warnings, i)))
            *vector_push(&job->arena, &process->warnings) =
                arena_strdup(&job->arena, json_string_value(json_array_get(warnings, i)));
}

/** The item's size is 0 if the text is not JSON. */
static struct saved_item read_item(struct json_reader *reader, struct reading *reading,
                                   bool is_process)
{
    AUTO_ARENA struct arena trees = {0};
    struct json_reader own = {reader->at, reader->end, &trees};
    struct saved_item item = {.text = reader->at};
    reading->entry = arena_alloc(reading->arena, sizeof(*reading->entry));
    const json_t *value =
        json_reader_object(&own, "threads tasks collectives", read_stack, reading);
    while (value && isspace((unsigned char)own.at[-1]))
        own.at--;
    item.size = value ? own.at - item.text : 0;
    if (!is_process) {
        item.failure =
            (struct job_failure){arena_strdup(&reading->job->arena, text_in(value, "message")),
                                 arena_strdup(&reading->job->arena, text_in(value, "host")),
                                 count_of(json_object_get(value, "rank"), -1), false};
    } else if (json_is_object(value)) {
        item.entry = reading->entry;
        read_process(reading->job, value, &item.entry->process);
        read_quiescence(reading, json_object_get(value, "stillness"));
    }
    reader->at = own.at;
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
        json_reader_object(&reader, "processes followed errors", add_item,
                           &(struct reading){.job = job, .arena = &ret->arena, .report = ret});
    const json_t *schema = json_object_get(report, "schema");
    ret->is_report = schema && json_is_array(json_object_get(report, "processes"));
    ret->schema = count_of(schema, 0);
    return report && reader.at == reader.end;
}
