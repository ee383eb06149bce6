#include "unwinder/causes/flight_recorder.h"

#include <string.h>
#include <sys/param.h>

#include "unwinder/frames/python_frames.h"

enum { MAX_ENTRIES = 1 << 20, MAX_NAME_SIZE = 256, MAX_DEPTH = 256 };
/** A report has the newest calls, and the oldest of those that are not done. */
enum { NEWEST_KEPT = 64, PENDING_KEPT = 64 };

/** Each kind of event has a recorder of its own: gloo's, and NCCL's under its two names. */
#define INSTANCE(event) "_ZZN4c10d14FlightRecorderIN" event "EE3getEvE8instance"
static const struct {
    const char *library, *symbol;
} instances[] = {{"libtorch_cpu.so", INSTANCE("3c105Event")},
                 {"libtorch_cuda.so", INSTANCE("2at4cuda9CUDAEvent")},
                 {"libtorch_cuda.so", INSTANCE("3c104cuda9CUDAEvent")}};

/** libstdc++'s. */
struct string {
    uint64_t data, size, room[2];
};

/** What follows a recorder's flags and its mutex. */
struct ring {
    uint64_t begin, end, end_of_room;
    uint64_t limit, next, total;
};

/** The middle of an entry. Two or three ids come before it, and whether it is done comes last. */
struct entry {
    struct string group_description, group;
    uint64_t sequence, point_to_point_sequence, operation;
    struct string call;
    uint64_t traceback, unread[5];
    uint8_t is_point_to_point;
};

struct recorded_frame {
    uint64_t code;
    int32_t offset;
};

/** NULL unless it holds together. */
static const char *text_of(struct capture *capture, const struct string *string)
{
    const char *text = string->size < MAX_NAME_SIZE
                           ? target_string(capture->target, string->data, MAX_NAME_SIZE)
                           : NULL;
    return text && strlen(text) == string->size ? arena_strdup(capture->arena, text) : NULL;
}

static const struct stack *read_traceback(struct capture *capture, uint64_t traceback)
{
    struct cpython *py = &capture->python;
    struct python_stack python = {0};
    uint64_t at = cpython_field(py, traceback, 8), end = cpython_field(py, traceback, 16);
    for (struct recorded_frame frame; at < end && python.frames.count < MAX_DEPTH &&
                                      target_read(py->target, at, &frame, sizeof(frame));
         at += sizeof(frame)) {
        const struct code *code = code_at(py, frame.code);
        if (!code)
            break;
        *vector_push(capture->arena, &python.frames) = (struct python_frame){
            .code = code, .offset = frame.offset, .line = code_line(py, code, frame.offset)};
    }
    struct stack *stack = arena_alloc(capture->arena, sizeof(*stack));
    python_frames_add(capture, &python, false, stack);
    return stack;
}

static bool read_entry(struct capture *capture, uint64_t address, bool is_done)
{
    for (uint64_t ids = 2; ids <= 3; ids++) {
        struct entry entry;
        if (!target_read(capture->target, address + 8 * ids, &entry, sizeof(entry)))
            return false;
        const char *description = text_of(capture, &entry.group_description),
                   *group = text_of(capture, &entry.group), *call = text_of(capture, &entry.call),
                   *colon = call ? strchr(call, ':') : NULL;
        if (!description || !group || !colon || entry.is_point_to_point > 1)
            continue;
        *vector_push(capture->arena, &capture->snapshot->collectives) = (struct recorded_call){
            .backend = arena_copy(capture->arena, call, colon - call),
            .group = strcmp(description, "default_pg") == 0 ? "default" : group,
            .call = colon + 1,
            .sequence = (int64_t)entry.sequence,
            .is_done = is_done,
            .is_point_to_point = entry.is_point_to_point,
            .stack = read_traceback(capture, entry.traceback)};
        return true;
    }
    return false;
}

static bool read_ring(struct capture *capture, const struct ring *ring)
{
    uint64_t count = MIN(ring->total, ring->limit), bytes = ring->end - ring->begin;
    if (ring->limit > MAX_ENTRIES || ring->end > ring->end_of_room || !count != !bytes)
        return false;
    if (!count)
        return true;
    uint64_t size = bytes / count, pending = 0;
    if (bytes % (8 * count) || size <= sizeof(struct entry))
        return false;
    for (uint64_t id = ring->total - count; id < ring->total; id++) {
        uint64_t address = ring->begin + id % ring->limit * size;
        uint32_t is_done = cpython_small_field(&capture->python, address + size - 8, 0, 1);
        if (target_pointer(capture->target, address) != id || is_done > 1)
            return false;
        if ((ring->total - id <= NEWEST_KEPT || (!is_done && pending++ < PENDING_KEPT)) &&
            !read_entry(capture, address, is_done))
            return false;
    }
    return true;
}

void flight_recorder_read(struct capture *capture)
{
    struct target *target = capture->target;
    for (size_t i = 0; i < COUNT_OF(instances); i++) {
        struct module *library = modules_named(capture->modules, instances[i].library);
        struct symbol instance;
        uint64_t recorder = library && symbols_find(library, instances[i].symbol, &instance)
                                ? target_pointer(target, instance.address)
                                : 0;
        size_t before = capture->snapshot->collectives.count;
        // The mutex is larger on AArch64.
        uint64_t offset = target->arch->elf_machine == EM_AARCH64 ? 56 : 48;
        struct ring ring;
        if (!recorder || (target_read(target, recorder + offset, &ring, sizeof(ring)) &&
                          read_ring(capture, &ring)))
            continue;
        capture->snapshot->collectives.count = before;
        target_warn(target, "PyTorch's Flight Recorder was being written, or has a layout that is "
                            "not known: its collective calls are left out");
    }
}
