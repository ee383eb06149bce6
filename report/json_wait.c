#include "report/json_wait.h"

#include "report/json_writer.h"
#include "report/sentences/phrases.h"
#include "unwinder/snapshot/task.h"

static const char *const actions[] = {
    [ACTION_READ] = "read",     [ACTION_WRITE] = "write",     [ACTION_OPEN] = "open",
    [ACTION_ACCEPT] = "accept", [ACTION_CONNECT] = "connect", [ACTION_LOCK] = "lock",
};

static void put_peers(struct buffer *out, const struct wait_record *wait)
{
    json_put_number(out, "holder_pid", wait->holder_pid);
    json_put_number(out, "holder_tid", wait->holder_tid);
    json_put_open(out, "peers", '[');
    vector_each (peer, &wait->peers) {
        json_put_open(out, NULL, '{');
        json_put_integer(out, "pid", peer->pid);
        json_put_string(out, "name", peer->name);
        json_put_close(out, '}');
    }
    json_put_close(out, ']');
    json_put_flag(out, "peers_are_complete", wait->peers_are_complete);
}

static void put_tasks(struct buffer *out, const struct wait_record *wait)
{
    if (wait->holder && wait->holder->kind == STACK_TASK) {
        json_put_string(out, "holder_task", wait->holder->name);
        json_put_integer(out, "holder_task_id", (int64_t)wait->holder->task->id);
    }
    if (!wait->awaited.count)
        return;
    json_put_open(out, "awaited", '[');
    vector_each (task, &wait->awaited)
        json_put_integer(out, NULL, (int64_t)(*task)->task->id);
    json_put_close(out, ']');
}

static void put_place(struct buffer *out, const struct lock_place *place)
{
    json_put_string(out, "kind", place->kind);
    json_put_string(out, "function", place->function);
    json_put_string(out, "file", place->file);
    json_put_number(out, "line", place->line);
}

static void put_absent_holder(struct buffer *out, const struct wait_record *wait)
{
    if (wait->suspended) {
        json_put_open(out, "suspended", '{');
        put_place(out, wait->suspended);
        json_put_close(out, '}');
    }
    if (wait->parent_thread) {
        json_put_open(out, "inherited_from", '{');
        json_put_number(out, "pid", wait->parent_thread->pid);
        json_put_number(out, "tid", wait->parent_thread->tid);
        json_put_string(out, "name", wait->parent_thread->name);
        put_place(out, &wait->parent_thread->place);
        json_put_close(out, '}');
    }
    json_put_flag(out, "may_be_inherited", wait->may_be_inherited && !wait->parent_thread);
    json_put_flag(out, "holder_may_be_killed", wait->holder_may_be_killed);
}

static void put_call(struct buffer *out, const struct wait_record *wait)
{
    json_put_string(out, "system_call", wait->call);
    if (wait->has_descriptor)
        json_put_integer(out, "descriptor", wait->descriptor);
    json_put_number(out, "other_descriptors", (int64_t)wait->other_descriptors);
    json_put_flag(out, "uninterruptible", wait->is_uninterruptible);
    json_put_flag(out, "unaccepted", wait->is_unaccepted);
}

void json_wait_put(struct buffer *out, const struct wait_record *wait)
{
    json_put_open(out, "waits_for", '{');
    json_put_string(out, "kind", wait_kinds[wait->kind].name);
    json_put_string(out, "action", actions[wait->action]);
    json_put_string(out, "type", wait->type);
    json_put_string(out, "name", wait->name);
    json_put_string(out, wait->kind == WAIT_SOCKET ? "peer_address" : "file_system", wait->detail);
    if (wait_has_trait(wait, WAIT_HAS_INODE))
        json_put_number(out, "inode", (int64_t)wait->object);
    else if (wait->object)
        json_put_address(out, "address", wait->object);
    if (wait->collective) {
        json_put_string(out, "call", wait->collective->call);
        json_put_string(out, "ranks", wait->collective->ranks);
        json_put_string(out, "peer", wait->collective->peer);
        json_put_string(out, "tag", wait->collective->tag);
        json_put_string(out, "group", wait->collective->group);
        json_put_string(out, "shape", wait->collective->shape);
        json_put_string(out, "dtype", wait->collective->dtype);
    }
    if (wait->holder)
        json_put_number(out, "holder", wait->holder->tid);
    put_tasks(out, wait);
    put_call(out, wait);
    put_absent_holder(out, wait);
    if (wait->peers.count)
        put_peers(out, wait);
    json_put_flag(out, "needs_all", wait->needs_all);
    json_put_flag(out, "holder_is_gone", wait->holder_is_gone);
    json_put_flag(out, "alarm", wait->has_alarm);
    json_put_flag(out, "timeout", wait->has_timeout);
    AUTO_BUFFER struct buffer summary = {0};
    phrases_wait(wait, &summary);
    json_put_string(out, "summary", summary.data);
    json_put_close(out, '}');
}
