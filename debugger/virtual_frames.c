#include "debugger/virtual_frames.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "debugger/channel.h"
#include "debugger/symbol_file.h"
#include "unwinder/support/text.h"
#include "unwinder/target/procfs.h"

/** Each file takes a descriptor. */
enum { MAX_FILES = 512 };

struct loaded_file {
    int fd; // -1 unless the debugger is known to see what is written to it
    bool has_numbers, was_checked, was_written;
};

struct loaded_function {
    uint64_t address;
    struct loaded_file *file;
    struct symbol_number *numbers;
};

void virtual_frames_forget(struct virtual_frames *frames)
{
    vector_each (file, &frames->files)
        memory_close_fd(&(*file)->fd);
    arena_deinit(&frames->arena);
    *frames = (struct virtual_frames){.pcs = frames->pcs, .tids = frames->tids};
}

/** A debugger maps a large section, and copies a small one. Only its maps say which it did. */
static void check_newest_file(struct virtual_frames *frames)
{
    struct loaded_file *file =
        frames->files.count ? frames->files.items[frames->files.count - 1] : NULL;
    if (!file || file->was_checked || !file->has_numbers)
        return;
    file->was_checked = true;
    AUTO_FREE char *path = memory_printf("/proc/%d/fd/%d", getppid(), SLOT_FRAMES);
    AUTO_FD int fd = open(path, O_WRONLY | O_CLOEXEC);
    AUTO_BUFFER struct buffer maps = {0};
    struct stat status;
    if (fstat(fd, &status) != 0 || !procfs_read(getppid(), "maps", &maps))
        return;
    AUTO_FREE char *inode = memory_printf(" %ju ", (uintmax_t)status.st_ino);
    for (const char *at = buffer_text(&maps); file->fd < 0 && (at = strstr(at, inode));) {
        at += strlen(inode);
        if (text_starts_with(at + strspn(at, " "), "/memfd:pyframes"))
            file->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    }
}

/** Make the function show the frame's numbers. Fails if they differ and cannot be written. */
static bool rewrite_numbers(const struct loaded_function *function, const struct frame *frame)
{
    struct symbol_number *held = function->numbers, wanted;
    vector_each (local, &frame->locals) {
        if (!symbol_file_encode_number(local, &wanted))
            continue;
        if (memcmp(held->bytes, wanted.bytes, wanted.size) != 0) {
            function->file->was_written = true;
            if (pwrite(function->file->fd, wanted.bytes, wanted.size, (off_t)held->offset) !=
                (ssize_t)wanted.size)
                return false;
            memcpy(held->bytes, wanted.bytes, wanted.size);
        }
        held++;
    }
    return true;
}

/** `run` rereads a symbol file whose time has changed. */
static void reset_times(const struct virtual_frames *frames)
{
    vector_each (file, &frames->files) {
        if ((*file)->was_written)
            futimens((*file)->fd, (const struct timespec[2]){{0}, {0}});
        (*file)->was_written = false;
    }
}

/** One pass over a snapshot. */
struct update {
    struct virtual_frames *frames;
    struct arena arena;
    struct address_map counts; // of the frames so far that have each shape
    uint64_t base;             // of the new file
    struct loaded_file *file;
    VECTOR(struct symbol_function) added;
};

/** Frames that are alike, as in a recursion, still need a pc each. */
static uint64_t key_of(struct update *update, const struct frame *frame)
{
    uint64_t shape = symbol_file_shape(frame), *count = address_map_get(&update->counts, shape);
    if (!count)
        address_map_put(&update->arena, &update->counts, shape,
                        count = arena_alloc(&update->arena, sizeof(*count)));
    const uint64_t parts[] = {shape, (*count)++};
    return address_map_hash(parts, sizeof(parts));
}

static uint64_t address_for(struct update *update, const struct frame *frame)
{
    struct virtual_frames *frames = update->frames;
    uint64_t key = key_of(update, frame);
    struct loaded_function *function = address_map_get(&frames->functions, key);
    if (function && rewrite_numbers(function, frame))
        return function->address;
    if (!update->file) {
        update->file = arena_alloc(&frames->arena, sizeof(*update->file));
        update->file->fd = -1;
        *vector_push(&frames->arena, &frames->files) = update->file;
    }
    size_t numbers = 0;
    vector_each (local, &frame->locals)
        numbers += local->type == LOCAL_INTEGER || local->type == LOCAL_FLOAT;
    update->file->has_numbers |= numbers;
    function = arena_alloc(&frames->arena, sizeof(*function));
    *function = (struct loaded_function){
        update->base + update->added.count * SYMBOL_FUNCTION_SIZE, update->file,
        arena_alloc(&frames->arena, numbers * sizeof(struct symbol_number))};
    address_map_put(&frames->arena, &frames->functions, key, function);
    *vector_push(&update->arena, &update->added) =
        (struct symbol_function){frame, function->numbers};
    return function->address;
}

static uint64_t context_of(const struct request *request, const struct snapshot *snapshot)
{
    AUTO_FREE char *text = memory_printf("%d %d %s", request->inferior, snapshot->pid,
                                         snapshot->directory ? snapshot->directory : "");
    return address_map_hash(text, strlen(text));
}

void virtual_frames_update(struct virtual_frames *frames, const struct request *request,
                           const struct target *target, const struct snapshot *snapshot,
                           uint64_t *used)
{
    uint64_t context = context_of(request, snapshot);
    if (frames->tag != request->loaded_frames || frames->context != context ||
        frames->files.count >= MAX_FILES)
        virtual_frames_forget(frames);
    frames->context = context;
    check_newest_file(frames);
    buffer_truncate(&frames->pcs, 0);
    buffer_truncate(&frames->tids, 0);
    struct update update = {.frames = frames, .base = target->arch->virtual_code_start + *used};
    vector_each (stack, &snapshot->stacks) {
        vector_each (frame, &(*stack)->frames) {
            if (frame->kind != FRAME_PYTHON)
                continue;
            uint64_t pc = address_for(&update, frame) + SYMBOL_PC_OFFSET;
            buffer_append(&frames->pcs, &pc, sizeof(pc));
            buffer_append(&frames->tids, &(*stack)->tid, sizeof(int));
        }
    }
    reset_times(frames);
    if (update.file) {
        AUTO_BUFFER struct buffer bytes = {0};
        *used +=
            symbol_file_write(&(struct symbol_file){.arch = target->arch,
                                                    .directory = snapshot->directory,
                                                    .base = update.base,
                                                    .functions = update.added.items,
                                                    .count = update.added.count,
                                                    .must_be_mapped = update.file->has_numbers},
                              &bytes);
        frames->tag = update.base;
        channel_send(WIRE_FILE, SLOT_FRAMES, bytes.data, bytes.size);
    }
    arena_deinit(&update.arena);
}

static size_t count_of(const struct virtual_frames *frames)
{
    return frames->pcs.size / sizeof(uint64_t);
}

static int tid_of(const struct virtual_frames *frames, size_t index)
{
    return ((const int *)frames->tids.data)[index];
}

uint64_t virtual_frames_pc(const struct virtual_frames *frames, size_t index)
{
    return index < count_of(frames) ? ((const uint64_t *)frames->pcs.data)[index] : UINT64_MAX;
}

struct virtual_place virtual_frames_place_of(const struct virtual_frames *frames, uint64_t pc)
{
    size_t index = 0;
    while (index < count_of(frames) && virtual_frames_pc(frames, index) != pc)
        index++;
    if (index == count_of(frames))
        return (struct virtual_place){.depth = SIZE_MAX};
    struct virtual_place place = {.tid = tid_of(frames, index)};
    while (index--)
        place.depth += tid_of(frames, index) == place.tid;
    return place;
}

uint64_t virtual_frames_pc_at(const struct virtual_frames *frames, struct virtual_place place)
{
    for (size_t index = 0; index < count_of(frames); index++)
        if (tid_of(frames, index) == place.tid && !place.depth--)
            return virtual_frames_pc(frames, index);
    return UINT64_MAX;
}
