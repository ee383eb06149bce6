#include "report/job/crashes.h"

#include "report/job/labels.h"
#include "report/json.h"
#include "report/json_writer.h"
#include "report/text_frames.h"

enum { MAX_LISTED_SOURCES = 6 };

static int64_t time_of(const struct job_process *process)
{
    return process->crash_time ? process->crash_time : process->source.time;
}

/** NULL unless several ranks have crashed, each once, and at times that tell them apart. */
static struct job_process *find_first_rank(struct job *job)
{
    struct job_process *first = NULL;
    struct address_map seen = {0};
    bool is_tied = false;
    vector_each (entry, &job->processes) {
        struct job_process *process = *entry;
        if (!process->crash || process->rank < 0)
            continue;
        if (!time_of(process) || address_map_get(&seen, process->rank))
            return NULL;
        address_map_put(&job->arena, &seen, process->rank, process);
        if (first && time_of(process) > time_of(first))
            continue;
        is_tied = first && time_of(process) == time_of(first);
        first = process;
    }
    return seen.count > 1 && !is_tied ? first : NULL;
}

static int compare_crashes(const void *left, const void *right)
{
    const struct job_crash *a = *(struct job_crash *const *)left,
                           *b = *(struct job_crash *const *)right;
    if (a->members.count != b->members.count)
        return a->members.count > b->members.count ? -1 : 1;
    return strcmp(a->signature, b->signature);
}

static const char *tell_title(struct arena *arena, const struct job_crash *crash)
{
    AUTO_BUFFER struct buffer line = {0};
    size_t count = crash->members.count;
    buffer_printf(&line, "%zu crash%s", count, count > 1 ? "es" : "");
    if (crash->members.items[0]->rank >= 0 || count == 1) {
        buffer_puts(&line, ", of ");
        labels_processes(crash->members.items, count, &line);
    }
    return arena_printf(arena, "%s: %s", line.data, crash->signature);
}

const char *crashes_sort(struct job *job)
{
    vector_sort(&job->crashes, compare_crashes);
    while (job->crashes.count && !vector_end(&job->crashes)[-1]->members.count)
        job->crashes.count--;
    const struct job_process *first = find_first_rank(job);
    if (!first)
        return job->crashes.count ? tell_title(&job->arena, job->crashes.items[0]) : NULL;
    for (size_t i = job->crashes.count; i-- > 1;) {
        if (job->crashes.items[i] == first->crash) {
            job->crashes.items[i] = job->crashes.items[i - 1];
            job->crashes.items[i - 1] = first->crash;
        }
    }
    return arena_printf(&job->arena, "Rank %d crashed first, by %s: %s", first->rank,
                        first->crash_time ? "its host's clock" : "the times of the cores",
                        first->crash->signature);
}

/** Each once, as one file may have many processes. */
static struct strings sources_of(struct arena *arena, const struct job_crash *crash)
{
    struct strings names = {0};
    struct address_map seen = {0};
    vector_each (member, &crash->members) {
        for (int is_twin = 0; is_twin <= 1; is_twin++) {
            const char *name = is_twin ? (*member)->twin : (*member)->source.name;
            if (name && !address_map_get(&seen, address_map_text(name)))
                *vector_push(arena, &names) = name;
            address_map_put(arena, &seen, address_map_text(name), *member);
        }
    }
    return names;
}

static void put_sources(struct arena *arena, const struct job_crash *crash, const struct page *page)
{
    AUTO_BUFFER struct buffer line = {0};
    struct strings names = sources_of(arena, crash);
    for (size_t i = 0; i < names.count && i < MAX_LISTED_SOURCES; i++)
        buffer_printf(&line, "%s%s", i ? ", " : "Read from ", names.items[i]);
    if (names.count > MAX_LISTED_SOURCES)
        buffer_printf(&line, " and %zu more", names.count - MAX_LISTED_SOURCES);
    if (line.size)
        page_put_line(page, "  ", STYLE_PLAIN, line.data);
}

void crashes_put_text(struct job *job, const char *lead, const struct page *page)
{
    vector_each (entry, &job->crashes) {
        const struct job_crash *crash = *entry;
        const char *title = tell_title(&job->arena, crash);
        if (entry == job->crashes.items && strcmp(lead, title) != 0)
            page_put_line(page, "", STYLE_RED, lead);
        page_put_line(page, entry == job->crashes.items ? "" : "\n", STYLE_RED, title);
        AUTO_BUFFER struct buffer line = {0};
        labels_processes(crash->members.items, 1, &line);
        buffer_printf(&line, ": %s", crash->headline);
        page_put_line(page, "  ", STYLE_PLAIN, line.data);
        vector_each (sentence, &crash->sentences)
            page_put_line(page, "  ", STYLE_PLAIN, *sentence);
        put_sources(&job->arena, crash, page);
        if (crash->stack)
            text_frames_put(page, &job->view, crash->stack);
    }
}

void crashes_put_json(const struct job *job, struct buffer *out)
{
    if (!job->crashes.count)
        return;
    json_put_open(out, "crashes", '[');
    vector_each (entry, &job->crashes) {
        AUTO_ARENA struct arena arena = {0};
        const struct job_crash *crash = *entry;
        struct strings names = sources_of(&arena, crash);
        json_put_open(out, NULL, '{');
        json_put_string(out, "signature", crash->signature);
        json_put_integer(out, "count", (int64_t)crash->members.count);
        report_json_summary(&crash->sentences, out);
        json_put_strings(out, "sources", names.items, names.count);
        json_put_open(out, "ranks", '[');
        vector_each (member, &crash->members)
            if ((*member)->rank >= 0)
                json_put_integer(out, NULL, (*member)->rank);
        json_put_close(out, ']');
        if (crash->stack)
            report_json_frames(crash->stack, &job->view, out);
        json_put_close(out, '}');
    }
    json_put_close(out, ']');
}
