#include "collect/follow.h"

#include <unistd.h>

#include "analysis/place.h"
#include "unwinder/support/cursor.h"
#include "unwinder/support/source_path.h"
#include "unwinder/support/text.h"
#include "unwinder/target/proc/procfs.h"

enum { MAX_PEERS = 64, MAX_RANKS = 256, MAX_ANCESTORS = 64 };

/** Two processes that differ in one of these are of different jobs. */
static const char *const job_variables[] = {"MASTER_PORT", "TORCHELASTIC_RUN_ID", "SLURM_JOB_ID",
                                            "SLURM_STEP_ID", "PMIX_NAMESPACE"};

static void put_lead(int pid, enum following reason, struct buffer *out)
{
    buffer_put_integer(out, pid, 4);
    buffer_putc(out, reason);
}

/** The parent of a server's workers is in the server's own code, with none of the user's inside. */
static bool is_server(const struct snapshot *snapshot)
{
    vector_each (stack, &snapshot->stacks) {
        if ((*stack)->tid != snapshot->pid)
            continue;
        vector_each (frame, &(*stack)->frames)
            if (frame->kind == FRAME_PYTHON && frame->file &&
                (place_is_in_server(frame->file) || !source_path_is_in_library(frame->file)))
                return place_is_in_server(frame->file);
    }
    return false;
}

static void list_children(int pid, struct buffer *out)
{
    AUTO_ARENA struct arena arena = {0};
    struct numbers children = {0};
    procfs_each (task, "/proc/%d/task", pid)
        procfs_children(&arena, task.number, &children);
    vector_each (child, &children)
        put_lead(*child, FOLLOWING_PEER, out);
}

bool follow_has_peers(const struct snapshot *snapshot)
{
    vector_each (stack, &snapshot->stacks) {
        if ((*stack)->wait.collective)
            return true;
        vector_each (peer, &(*stack)->wait.peers)
            if (peer->pid != snapshot->pid)
                return true;
    }
    return false;
}

/** A key for a process's program and its script, and the variables that name its job. */
static uint64_t job_of(int pid)
{
    AUTO_ARENA struct arena arena = {0};
    struct strings command = {0}, settings = {0};
    AUTO_BUFFER struct buffer marks = {0};
    procfs_read_strings(&arena, arena_printf(&arena, "/proc/%d/cmdline", pid), &command);
    procfs_read_strings(&arena, arena_printf(&arena, "/proc/%d/environ", pid), &settings);
    const char *program = procfs_link(&arena, pid, "exe");
    size_t script = 1;
    while (script + 1 < command.count && *command.items[script] == '-' &&
           strcmp(command.items[script], "-c") != 0)
        script++;
    buffer_printf(&marks, "%s\n%s", program ? program : "",
                  script < command.count ? text_basename(command.items[script]) : "");
    for (size_t i = 0; i < COUNT_OF(job_variables); i++) {
        const char *value = text_setting(&settings, job_variables[i]);
        buffer_printf(&marks, "\n%s", value ? value : "");
    }
    return address_map_hash(marks.data, marks.size);
}

/** A launcher's children, or those of a rank's parent, siblings and children that are like it. */
static void list_ranks(const struct snapshot *snapshot, struct buffer *out)
{
    uint64_t job = snapshot->rank.is_launcher ? 0 : job_of(snapshot->pid);
    procfs_each (process, "/proc") {
        struct procfs_stat stat;
        if (!procfs_read_stat(process.number, &stat))
            continue;
        int pid = process.number, parent = stat.parent;
        bool is_kin =
            parent == snapshot->pid || parent == snapshot->parent || pid == snapshot->parent;
        if (snapshot->rank.is_launcher ? parent == snapshot->pid : is_kin && job_of(pid) == job)
            put_lead(pid, FOLLOWING_RANK, out);
    }
}

void follow_list_leads(const struct selected *selected, const struct snapshot *snapshot,
                       struct buffer *out)
{
    bool is_in_collective = false;
    vector_each (stack, &snapshot->stacks) {
        const struct wait_record *wait = &(*stack)->wait;
        is_in_collective |= wait->kind == WAIT_COLLECTIVE || wait->collective;
        vector_each (peer, &wait->peers)
            if (peer->pid != snapshot->pid)
                put_lead(peer->pid, FOLLOWING_PEER, out);
    }
    if (selected->following == FOLLOWING_NONE && is_server(snapshot))
        list_children(snapshot->pid, out);
    if (snapshot->rank.is_launcher ||
        (is_in_collective && snapshot->rank.source && selected->following != FOLLOWING_RANK))
        list_ranks(snapshot, out);
}

/** Our own processes, and those that started this command, are no part of the hang. */
static bool is_off_limits(struct arena *arena, int pid)
{
    const char *name = procfs_name(arena, pid);
    long ancestor = getppid();
    for (int i = 0; i < MAX_ANCESTORS && ancestor > 1 && ancestor != pid; i++)
        ancestor = procfs_status_number((int)ancestor, "PPid");
    return pid <= 1 || ancestor == pid || !name || text_starts_with(name, "pyframes") ||
           procfs_status_number(pid, "VmSize") < 0;
}

bool follow_leads(struct selection *selection, const struct buffer *leads)
{
    if (!leads->size)
        return true;
    AUTO_ARENA struct arena arena = {0};
    struct address_map known = {0};
    size_t room[] = {[FOLLOWING_PEER] = MAX_PEERS, [FOLLOWING_RANK] = MAX_RANKS};
    vector_each (target, &selection->targets) {
        address_map_put(&arena, &known, target->pid, selection);
        room[target->following] -= target->following != FOLLOWING_NONE;
    }
    bool has_all = true;
    for (struct cursor rest = cursor_over(leads->data, leads->size);;) {
        int pid = (int)cursor_integer(&rest, 4);
        enum following reason = cursor_integer(&rest, 1);
        if (rest.failed)
            break;
        if (address_map_get(&known, pid) || is_off_limits(&arena, pid))
            continue;
        address_map_put(&arena, &known, pid, selection);
        has_all &= room[reason] > 0;
        if (!room[reason])
            continue;
        room[reason]--;
        *vector_push(&selection->arena, &selection->targets) =
            (struct selected){.name = arena_printf(&selection->arena, "%d", pid),
                              .pid = pid,
                              .is_found = true,
                              .following = reason};
    }
    return has_all;
}
