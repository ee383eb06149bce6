#include "report/job/job_text.h"

#include <string.h>
#include <sys/param.h>

#include "report/fold.h"
#include "report/job/call_tree.h"
#include "report/job/crashes.h"
#include "report/job/labels.h"
#include "report/sentences/phrases.h"
#include "unwinder/support/text.h"

enum { MAX_NOTES = 20, MAX_INDENT = 20, LEAST_FOLDED = 16 };

static bool has_rank(const struct job_group *group)
{
    return group->members.items[0]->rank >= 0;
}

static void put_line(struct buffer *line, size_t indent, const char *style, struct buffer *out)
{
    buffer_printf(out, "%*s%s", (int)(2 * MIN(indent, MAX_INDENT)), "", style ? style : "");
    text_append_escaped(out, buffer_text(line));
    buffer_puts(out, style ? "\033[0m\n" : "\n");
    buffer_truncate(line, 0);
}

static void put_sites(const struct branch *branch, struct buffer *out)
{
    const struct site **sites = branch->groups[0]->sites;
    AUTO_FREE uint64_t *keys = memory_zeroed((branch->to - branch->from) * sizeof(*keys));
    for (size_t i = branch->from; i < branch->to; i++)
        keys[i - branch->from] = (uintptr_t)sites[i];
    AUTO_BUFFER struct buffer line = {0};
    for (size_t at = branch->from; at < branch->to;) {
        struct fold fold = fold_find(keys + at - branch->from, branch->to - at, LEAST_FOLDED);
        for (size_t i = at; i < at + fold.period; i++) {
            buffer_printf(&line, "%-6s ", sites[i]->kind);
            labels_site(sites[i], true, &line);
            put_line(&line, branch->level + 1, NULL, out);
        }
        if (fold.repeats) {
            buffer_printf(&line, "... the last %zu above repeat %zu more times", fold.period,
                          fold.repeats);
            put_line(&line, branch->level + 1, NULL, out);
        }
        at += fold.period * (fold.repeats + 1);
    }
    if (branch->count > 1 || (branch->to > branch->from && !branch->groups[0]->differs_further_in))
        return;
    buffer_puts(&line, branch->groups[0]->differs_further_in
                           ? "... at different places inside this call"
                       : branch->to ? "(no further in)"
                                    : "(no frames)");
    put_line(&line, branch->level + 1, NULL, out);
}

static void put_branch(const struct branch *branch, const char *style, struct buffer *out)
{
    AUTO_BUFFER struct buffer line = {0};
    const struct job_group *group = branch->groups[0];
    if (!group->is_main) {
        size_t threads = 0;
        for (size_t i = 0; i < branch->count; i++)
            threads += branch->groups[i]->members.count;
        buffer_printf(&line, "%zu thread%s ", threads, threads > 1 ? "s" : "");
        if (branch->count == 1 && group->thread_name)
            buffer_printf(&line, "\"%s\" ", group->thread_name);
        buffer_puts(&line, "of ");
    }
    labels_members(branch->groups, branch->count, &line);
    labels_hosts(branch->groups, branch->count, &line);
    if (branch->count == 1 && group->is_stopped)
        buffer_puts(&line, ", stopped");
    if (branch->count == 1)
        phrases_collective(&group->collective, &line);
    buffer_putc(&line, ':');
    put_line(&line, branch->level, style, out);
    put_sites(branch, out);
}

enum section { SECTION_RANKS, SECTION_UNRANKED, SECTION_THREADS };

static void put_section(struct job *job, enum section section, const char *title, const char *style,
                        struct buffer *out)
{
    VECTOR(struct job_group *) groups = {0};
    vector_each (group, &job->groups)
        if (section == (!(*group)->is_main ? SECTION_THREADS
                        : has_rank(*group) ? SECTION_RANKS
                                           : SECTION_UNRANKED))
            *vector_push(&job->arena, &groups) = *group;
    struct call_tree tree = {0};
    call_tree_build(&job->arena, groups.items, groups.count, &tree);
    if (groups.count)
        buffer_printf(out, "\n%s, outermost frame first\n", title);
    bool has_trunk = groups.count == 1 || (groups.count && tree.branches.items[0].to);
    for (size_t i = !has_trunk; i < tree.branches.count; i++) {
        tree.branches.items[i].level -= !has_trunk;
        put_branch(&tree.branches.items[i], style, out);
    }
}

void job_text_lines(const struct strings *lines, bool is_first_bold, struct buffer *out)
{
    AUTO_BUFFER struct buffer line = {0};
    vector_each (text, lines) {
        buffer_puts(&line, *text);
        put_line(&line, 0, is_first_bold && text == lines->items ? "\033[1m" : NULL, out);
    }
}

void job_text(struct job *job, const struct job_findings *findings, bool is_brief, bool colour,
              struct buffer *out)
{
    const char *bold = colour ? "\033[1m" : NULL;
    crashes_put_text(job, findings->crash, &(struct page){out, colour, false, job->view.full});
    buffer_puts(out, findings->crash && findings->lead.count + findings->rest.count ? "\n" : "");
    job_text_lines(&findings->lead, colour && !findings->crash, out);
    job_text_lines(&findings->rest, false, out);
    if (is_brief)
        return;
    put_section(job, SECTION_RANKS, "Main threads", bold, out);
    put_section(job, SECTION_UNRANKED, job_has_ranks(job) ? "Other processes" : "Main threads",
                bold, out);
    put_section(job, SECTION_THREADS, "Other threads", bold, out);
}

void job_text_warnings(struct job *job, struct buffer *out)
{
    struct address_map by_text = {0};
    VECTOR(struct job_group *) groups = {0};
    vector_each (process, &job->processes) {
        vector_each (warning, &(*process)->warnings) {
            uint64_t key = address_map_text(*warning);
            struct job_group *group = address_map_get(&by_text, key);
            if (!group) {
                group = *vector_push(&job->arena, &groups) =
                    arena_alloc(&job->arena, sizeof(*group));
                group->thread_name = *warning;
                address_map_put(&job->arena, &by_text, key, group);
            }
            *vector_push(&job->arena, &group->members) = *process;
        }
    }
    AUTO_BUFFER struct buffer line = {0};
    for (size_t i = 0; i < groups.count && i < MAX_NOTES; i++) {
        buffer_puts(&line, "pyframes: warning: ");
        labels_members(&groups.items[i], 1, &line);
        buffer_printf(&line, ": %s", groups.items[i]->thread_name);
        put_line(&line, 0, NULL, out);
    }
    if (groups.count > MAX_NOTES)
        buffer_printf(out, "pyframes: warning: --json has %zu more\n", groups.count - MAX_NOTES);
}
