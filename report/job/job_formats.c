#include "report/job/job_formats.h"

#include <string.h>
#include <sys/param.h>

#include "report/job/call_tree.h"
#include "report/job/labels.h"
#include "report/json_writer.h"
#include "unwinder/support/text.h"

/** Graphviz refuses a string of over 16 KiB, and a label that long says nothing. */
enum { MAX_LABEL_SIZE = 1000 };

static void put_site(const struct site *site, struct buffer *out)
{
    json_put_open(out, NULL, '{');
    json_put_string(out, "kind", site->kind);
    json_put_string(out, "function", site->function);
    json_put_string(out, "file", site->file);
    json_put_number(out, "line", site->line);
    json_put_flag(out, "line_is_definition", site->line_is_definition);
    json_put_string(out, "module", site->module);
    json_put_flag(out, "inlined", site->inlined);
    json_put_close(out, '}');
}

static void put_group(const struct job_group *group, struct buffer *out)
{
    struct job_process *const *members = group->members.items;
    json_put_open(out, NULL, '{');
    json_put_open(out, "ranks", '[');
    for (size_t i = 0; i < group->members.count; i++)
        if (members[i]->rank >= 0 && (!i || members[i]->rank != members[i - 1]->rank))
            json_put_integer(out, NULL, members[i]->rank);
    json_put_close(out, ']');
    json_put_open(out, "pids", '[');
    for (size_t i = 0; i < group->members.count; i++)
        if (!i || members[i] != members[i - 1])
            json_put_integer(out, NULL, members[i]->pid);
    json_put_close(out, ']');

    struct arena arena = {0};
    struct address_map seen = {0};
    json_put_open(out, "hosts", '[');
    vector_each (member, &group->members) {
        const char *host = (*member)->host;
        uint64_t key = address_map_text(host);
        json_put_string(out, NULL, address_map_get(&seen, key) ? NULL : host);
        address_map_put(&arena, &seen, key, *member);
    }
    json_put_close(out, ']');
    arena_deinit(&arena);

    json_put_number(out, "threads", group->is_main ? 0 : (int64_t)group->members.count);
    json_put_flag(out, "stopped", group->is_stopped);
    json_put_string(out, "group", group->collective.group);
    json_put_string(out, "shape", group->collective.shape);
    json_put_string(out, "dtype", group->collective.dtype);
    json_put_open(out, "frames", '[');
    for (size_t i = group->depth; i--;)
        put_site(group->sites[i], out);
    json_put_close(out, ']');
    json_put_close(out, '}');
}

static void put_chain(const struct chain *chain, struct buffer *out)
{
    json_put_open(out, NULL, '{');
    json_put_open(out, "threads", '[');
    vector_each (stack, &chain->stacks) {
        json_put_open(out, NULL, '{');
        json_put_string(out, "host", (*stack)->process->host);
        json_put_integer(out, "pid", (*stack)->process->pid);
        json_put_number(out, "tid", MAX((*stack)->tid, 0));
        json_put_close(out, '}');
    }
    json_put_close(out, ']');
    json_put_string(out, "summary", chain->text);
    json_put_close(out, '}');
}

void job_formats_chains(const struct job_findings *findings, struct buffer *out)
{
    if (findings->causes.count)
        json_put_strings(out, "causes", findings->causes.items, findings->causes.count);
    if (findings->progress.count)
        json_put_strings(out, "progress", findings->progress.items, findings->progress.count);
    if (findings->deadlocks.count) {
        json_put_open(out, "deadlocks", '[');
        vector_each (deadlock, &findings->deadlocks)
            put_chain(deadlock, out);
        json_put_close(out, ']');
    }
    if (findings->chains.count) {
        json_put_open(out, "chains", '[');
        vector_each (chain, &findings->chains)
            put_chain(chain, out);
        json_put_close(out, ']');
    }
}

void job_formats_json(const struct job *job, const struct job_findings *findings,
                      struct buffer *out)
{
    json_put_string(out, "finding", findings->finding);
    json_put_number(out, "world_size", job->world_size);
    if (job->world_size || job->missing_ranks.count) {
        json_put_open(out, "missing_ranks", '[');
        vector_each (rank, &job->missing_ranks)
            json_put_integer(out, NULL, *rank);
        json_put_close(out, ']');
    }
    for (int is_main = 1; is_main >= 0; is_main--) {
        json_put_open(out, is_main ? "groups" : "thread_groups", '[');
        vector_each (group, &job->groups)
            if ((*group)->is_main == is_main)
                put_group(*group, out);
        json_put_close(out, ']');
    }
}

/** Graphviz gives a meaning to backslashes and to HTML's entities. */
static void put_label(struct buffer *label, struct buffer *out)
{
    AUTO_BUFFER struct buffer shown = {0};
    bool is_long = label->size > MAX_LABEL_SIZE;
    buffer_truncate(label, MAX_LABEL_SIZE);
    text_append_escaped(&shown, buffer_text(label));
    buffer_puts(out, " [label=\"");
    for (const char *c = buffer_text(&shown); *c; c++) {
        buffer_puts(out, *c == '"' || *c == '\\' ? "\\" : "");
        buffer_putc(out, *c);
        buffer_puts(out, *c == '&' ? "amp;" : "");
    }
    buffer_puts(out, is_long ? "...\"];\n" : "\"];\n");
}

void job_formats_dot(struct job *job, struct buffer *out)
{
    struct call_tree tree = {0};
    call_tree_build(&job->arena, job->groups.items, job->groups.count, &tree);
    AUTO_FREE size_t *last_nodes = memory_zeroed(tree.branches.count * sizeof(size_t));
    size_t nodes = 0;
    buffer_puts(out, "digraph stacks {\n  node [shape=box];\n  n0 [shape=point];\n");
    vector_each (branch, &tree.branches) {
        size_t previous = branch->level ? last_nodes[branch->parent] : 0;
        AUTO_BUFFER struct buffer members = {0};
        labels_members(branch->groups, branch->count, &members);
        for (size_t i = branch->from; i < branch->to; i++, previous = nodes) {
            AUTO_BUFFER struct buffer name = {0};
            AUTO_BUFFER struct buffer edge = {0};
            labels_site(branch->groups[0]->sites[i], false, &name);
            buffer_printf(out, "  n%zu", ++nodes);
            put_label(&name, out);
            buffer_printf(out, "  n%zu -> n%zu", previous, nodes);
            buffer_append(&edge, members.data, MIN(members.size, MAX_LABEL_SIZE + 1));
            put_label(&edge, out);
        }
        last_nodes[branch - tree.branches.items] = previous;
    }
    buffer_puts(out, "}\n");
}

void job_formats_folded(const struct job *job, struct buffer *out)
{
    vector_each (group, &job->groups) {
        for (size_t i = 0; i < (*group)->depth; i++) {
            AUTO_BUFFER struct buffer name = {0};
            labels_site((*group)->sites[i], false, &name);
            buffer_puts(out, i ? ";" : "");
            for (char *rest = name.data; rest;) {
                text_append_escaped(out, strsep(&rest, ";"));
                buffer_puts(out, rest ? "\\x3b" : "");
            }
        }
        buffer_printf(out, "%s %zu\n", (*group)->depth ? "" : "(no frames)",
                      (*group)->members.count);
    }
}
