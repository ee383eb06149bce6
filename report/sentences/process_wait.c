#include "report/sentences/process_wait.h"

#include "report/sentences/phrases.h"
#include "unwinder/support/text.h"

enum { MAX_NAMED_PEERS = 3 };

/** "process 7 (sleep)", or "this process and processes 7 (sleep) and 8 (cat)". */
static void tell_peers(const struct wait_record *wait, struct buffer *out)
{
    size_t others = 0, told = 0;
    vector_each (peer, &wait->peers)
        others += !peer->is_self;
    if (others < wait->peers.count)
        buffer_puts(out, others ? "this process and " : "this process");
    if (others)
        buffer_puts(out, others > 1 ? "processes " : "process ");
    vector_each (peer, &wait->peers) {
        if (peer->is_self || told++ >= MAX_NAMED_PEERS)
            continue;
        buffer_printf(out, "%s%d", told == 1 ? "" : told < others ? ", " : " and ", peer->pid);
        if (peer->name)
            buffer_printf(out, " (%s)", peer->name);
    }
    if (others > MAX_NAMED_PEERS)
        buffer_printf(out, " and %zu more", others - MAX_NAMED_PEERS);
}

static void tell_holders(const struct wait_record *wait, struct buffer *out)
{
    buffer_puts(out,
                wait->holder || wait->peers.count ? ", held by " : ", whose holder is unknown");
    if (wait->holder)
        phrases_stack(wait->holder, out);
    else if (wait->holder_tid && wait->holder_tid != wait->holder_pid)
        buffer_printf(out, "thread %d of ", wait->holder_tid);
    tell_peers(wait, out);
}

static void tell_typed(const char *type, const char *name, struct buffer *out)
{
    if (name)
        buffer_printf(out, "the %s `%s`", type, name);
    else
        buffer_printf(out, "a %s", type);
}

static void tell_semaphore(const struct wait_record *wait, struct buffer *out)
{
    if (wait->action == ACTION_WRITE)
        buffer_puts(out, "room in ");
    else if (wait->action == ACTION_LOCK && !text_ends_with(wait->type, "Lock") &&
             !text_ends_with(wait->type, "Semaphore"))
        buffer_puts(out, "the lock of ");
    tell_typed(wait->type, wait->name, out);
    if (wait->action == ACTION_LOCK)
        tell_holders(wait, out);
    else if (text_ends_with(wait->type, "Semaphore"))
        buffer_puts(out, ", whose holders are unknown");
    if (wait->holder_may_be_killed)
        buffer_puts(out, ": no process that shares it shows that it has it, so the holder may have "
                         "been killed");
}

static void tell_number(const struct wait_record *wait, struct buffer *out)
{
    static const char *const streams[] = {"input", "output", "error"};
    if (wait->descriptor < (int)COUNT_OF(streams))
        buffer_printf(out, "its standard %s", streams[wait->descriptor]);
    else
        buffer_printf(out, "descriptor %d", wait->descriptor);
    if (wait->other_descriptors)
        buffer_printf(out, ", or %zu more", wait->other_descriptors);
}

static void tell_file_lock(const struct wait_record *wait, struct buffer *out)
{
    buffer_printf(out, "%s lock (%s) on ",
                  wait->action == ACTION_WRITE ? "an exclusive" : "a shared", wait->type);
    if (wait->name)
        buffer_printf(out, "`%s`", wait->name);
    else
        tell_number(wait, out);
    tell_holders(wait, out);
    if (!wait->peers.count && wait->detail)
        buffer_printf(out, ", and may be on another machine: the file system is %s", wait->detail);
}

static void tell_stream(const struct wait_record *wait, struct buffer *out)
{
    if (wait->kind == WAIT_PIPE ||
        (wait->type && text_starts_with(wait->type, "multiprocessing."))) {
        tell_typed(wait->type                     ? wait->type
                   : wait->action == ACTION_WRITE ? "full pipe"
                                                  : "pipe",
                   wait->name, out);
    } else {
        buffer_printf(out, "a %s%ssocket", wait->type ? wait->type : "", wait->type ? " " : "");
        if (wait->name)
            buffer_printf(out, " on %s", wait->name);
    }
    if (wait->detail && wait->action != ACTION_CONNECT)
        buffer_printf(out, " to %s", wait->detail);
    if (wait->has_descriptor) {
        buffer_puts(out, " (");
        tell_number(wait, out);
        buffer_putc(out, ')');
    }
}

static void tell_stream_wait(const struct wait_record *wait, struct buffer *out)
{
    static const char *const leads[] = {[ACTION_UNKNOWN] = "",
                                        [ACTION_READ] = "data from ",
                                        [ACTION_WRITE] = "room in ",
                                        [ACTION_OPEN] = "something to open the other end of ",
                                        [ACTION_ACCEPT] = "a connection to ",
                                        [ACTION_CONNECT] = ""};
    buffer_puts(out, leads[wait->action]);
    tell_stream(wait, out);
    if (wait->action == ACTION_CONNECT)
        buffer_printf(out, " to connect%s%s", wait->detail ? " to " : "",
                      wait->detail ? wait->detail : "");
    if (wait->action != ACTION_READ && wait->action != ACTION_WRITE)
        return;
    if (!wait->peers.count) {
        buffer_puts(out, wait->detail ? ", where the process is unknown"
                                      : ", whose other end is unknown");
        return;
    }
    buffer_puts(out, wait->other_descriptors ? ", whose other ends are in "
                     : wait->is_unaccepted   ? ", whose connection is yet to be accepted by "
                                             : ", whose other end is in ");
    tell_peers(wait, out);
}

static void tell_child(const struct wait_record *wait, struct buffer *out)
{
    buffer_puts(out, !wait->peers.count      ? "a child"
                     : wait->peers.count > 1 ? "one of its children, "
                                             : "its child, ");
    tell_peers(wait, out);
    buffer_puts(out, wait->peers.count ? ", to end" : " to end");
}

static void tell_io(const struct wait_record *wait, struct buffer *out)
{
    if (wait->call) {
        buffer_printf(out, "%s() on ", wait->call);
        tell_typed("file", wait->name, out);
        if (wait->detail)
            buffer_printf(out, " (%s)", wait->detail);
        if (wait->is_uninterruptible)
            buffer_puts(out, ", in uninterruptible sleep");
        return;
    }
    buffer_puts(out, wait->action == ACTION_WRITE ? "room in " : "data from ");
    if (wait->type) {
        tell_typed(wait->type, wait->name, out);
    } else {
        tell_number(wait, out);
        buffer_puts(out, ", whose other end is unknown");
    }
}

void process_wait_tell(const struct wait_record *wait, struct buffer *out)
{
    if (wait->kind == WAIT_SEMAPHORE)
        tell_semaphore(wait, out);
    else if (wait->kind == WAIT_FILE_LOCK)
        tell_file_lock(wait, out);
    else if (wait->kind == WAIT_CHILD)
        tell_child(wait, out);
    else if (wait->kind == WAIT_IO)
        tell_io(wait, out);
    else
        tell_stream_wait(wait, out);
}
