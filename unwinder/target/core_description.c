#include "unwinder/target/core_description.h"

#include <string.h>

/** One walk serves both ways, so the two cannot disagree. */
struct transfer {
    struct target *target;
    struct buffer *out; // NULL when reading
    struct cursor in;
};

static uint64_t number(struct transfer *transfer, uint64_t value)
{
    if (!transfer->out)
        return cursor_integer(&transfer->in, sizeof(value));
    buffer_put_integer(transfer->out, value, sizeof(value));
    return value;
}

#define NUMBER(field) ((field) = (__typeof__(field))number(transfer, (field)))

static void text(struct transfer *transfer, const char **place)
{
    struct cursor *in = &transfer->in;
    bool has_any = number(transfer, *place != NULL);
    if (transfer->out && *place)
        buffer_append(transfer->out, *place, strlen(*place) + 1);
    else if (!has_any)
        *place = NULL;
    else if (in->left)
        *place = arena_strdup(&transfer->target->arena,
                              cursor_take(in, strnlen((const char *)in->next, in->left) + 1));
}

/** The items of a vector, which is filled when reading. */
#define EACH(item, vector)                                                                         \
    for (size_t count = number(transfer, (vector)->count), i = 0;                                  \
         i < count && !transfer->in.failed &&                                                      \
         ((item) = transfer->out ? &(vector)->items[i]                                             \
                                 : vector_push(&transfer->target->arena, vector));                 \
         i++)

static void texts(struct transfer *transfer, struct strings *list)
{
    const char **item;
    EACH(item, list)
    {
        text(transfer, item);
        *item = *item ? *item : "";
    }
}

static void transfer_thread(struct transfer *transfer, struct target_thread *thread)
{
    const struct arch *arch = transfer->target->arch;
    NUMBER(thread->tid);
    NUMBER(thread->pthread);
    NUMBER(thread->system_call);
    NUMBER(thread->is_uninterruptible);
    text(transfer, &thread->name);
    // A thread that was not stopped has only some registers. Each goes by its place in the set.
    uint64_t known = 0;
    for (int i = 0; i < arch->register_count; i++)
        known |= (uint64_t)registers_have(&thread->registers, i)
                 << arch->registers[i].kernel_offset / 8;
    NUMBER(known);
    if (transfer->out)
        return;
    struct registers all = thread->registers;
    thread->registers = (struct registers){0};
    for (int i = 0; i < arch->register_count; i++)
        if (known >> arch->registers[i].kernel_offset / 8 & 1)
            registers_set(&thread->registers, i, all.value[i]);
}

static void transfer_all(struct transfer *transfer, struct target *target)
{
    NUMBER(target->pid);
    NUMBER(target->parent);
    NUMBER(target->is_stopped);
    NUMBER(target->is_debuggers_stop);
    NUMBER(target->core.time.tv_sec);
    NUMBER(target->core.time.tv_nsec);
    NUMBER(target->core.started);
    text(transfer, &target->directory);
    texts(transfer, &target->command);
    texts(transfer, &target->first_environment);
    struct fatal_signal *signal = &target->signal;
    NUMBER(signal->number);
    NUMBER(signal->tid);
    NUMBER(signal->code);
    NUMBER(signal->sender);
    NUMBER(signal->has_address);
    NUMBER(signal->address);
    NUMBER(signal->time);
    NUMBER(signal->handling);
    NUMBER(signal->pc);
    struct mapping *mapping;
    EACH(mapping, &target->mappings)
    {
        NUMBER(mapping->start);
        NUMBER(mapping->end);
        NUMBER(mapping->offset);
        NUMBER(mapping->deleted);
        NUMBER(mapping->protection);
        NUMBER(mapping->is_partly_saved);
        text(transfer, &mapping->path);
    }
    NUMBER(target->core.search_outcome);
    struct found_object *found;
    EACH(found, &target->core.found)
    {
        NUMBER(found->interpreter);
        NUMBER(found->object);
    }
    transfer->in.failed |= number(transfer, target->threads.count) != target->threads.count;
    vector_each (thread, &target->threads)
        transfer_thread(transfer, thread);
    if (transfer->out || transfer->in.left)
        texts(transfer, &target->core.flaws);
}

void core_description_write(struct target *target, struct buffer *out)
{
    transfer_all(&(struct transfer){.target = target, .out = out}, target);
}

static bool is_sound(const struct target *target)
{
    uint64_t end = 0;
    vector_each (mapping, &target->mappings) {
        if (mapping->start < end || mapping->end <= mapping->start)
            return false;
        end = mapping->end;
    }
    return (unsigned)target->signal.handling <= HANDLING_EXITS && target->core.time.tv_sec > 0 &&
           target->core.time.tv_sec <= UINT32_MAX &&
           (uint64_t)target->core.time.tv_nsec <= UINT32_MAX &&
           (!target->signal.number || target_signal_dumps_core(target->signal.number));
}

void core_description_read(struct target *target, struct cursor note)
{
    struct target read = *target;
    read.mappings = (__typeof__(read.mappings)){0};
    read.command = read.first_environment = (struct strings){0};
    if (read.threads.count)
        read.threads.items = arena_copy(&target->arena, read.threads.items,
                                        read.threads.count * sizeof(*read.threads.items));
    read.threads.capacity = read.threads.count;
    struct transfer transfer = {.target = target, .in = note};
    transfer_all(&transfer, &read);
    if (transfer.in.failed || !is_sound(&read)) {
        target_warn(target, "the small core's description of its process is damaged, so memory "
                            "that it left out reads as unmapped");
        return;
    }
    read.arena = target->arena;
    read.core.is_small = true;
    *target = read;
    vector_each (flaw, &target->core.flaws)
        target_warn(target, "when this core was made from another: %s", *flaw);
}
