#include "debugger/session/virtual_frames.h"

#include <inttypes.h>
#include <string.h>

#include "debugger/gdb/channel.h"
#include "debugger/values/held_objects.h"

enum { FIRST_GDB_WITH_GAPS_IN_UNITS = 11 };

struct loaded_function {
    uint64_t pc;                    // 0 until its file has been sent
    size_t index;                   // in that file
    struct loaded_bytes *locations; // one for each variable
};

/** Where a parked frame gets its address. */
struct trampolines {
    struct parking *parking;
    struct modules *modules;
};

void virtual_frames_forget(struct virtual_frames *frames)
{
    frames->functions = (struct address_map){0};
    frame_files_forget(&frames->files);
    frames->captions.epoch++;
}

static void drop_functions(struct virtual_frames *frames)
{
    followers_drop(&frames->followers);
    arena_deinit(&frames->arena);
    frames->functions = (struct address_map){0};
}

void virtual_frames_unload(struct virtual_frames *frames, struct request *request)
{
    drop_functions(frames);
    captions_deinit(&frames->captions);
    frame_files_unload(&frames->files, request);
}

void virtual_frames_clear(struct virtual_frames *frames)
{
    followers_update(&frames->followers, &(struct frame_symbols){0});
    captions_clear(&frames->captions);
}

/** Make the function show the frame's values. Fails if they differ and cannot be written. */
static bool rewrite(const struct loaded_function *loaded, const struct symbol_function *function)
{
    struct loaded_bytes *place = loaded->locations;
    vector_each (variable, &function->variables)
        if (!loaded_bytes_set(place++, variable->location.next, variable->location.left))
            return false;
    return true;
}

/** The frame's function, or a new one that `file` is to hold. */
static struct loaded_function *function_for(struct virtual_frames *frames,
                                            struct frame_symbol *frame, struct arena *arena,
                                            struct symbol_file *file,
                                            const struct trampolines *trampolines)
{
    uint64_t key = address_map_mix(frame->identity, frame->tid, frame->is_parked,
                                   symbol_file_hash(&frame->function));
    struct loaded_function *loaded = address_map_get(&frames->functions, key);
    // Threads whose ids are not known may be alike, and still need a pc each.
    if (loaded && loaded->pc && frame->tid && rewrite(loaded, &frame->function))
        return loaded;
    if (frame->is_parked)
        frame->function.trampoline = parking_add_named_trampoline(
            trampolines->parking, trampolines->modules, frame->tid, SYMBOL_TRAMPOLINE_STRIDE);
    loaded = arena_alloc(&frames->arena, sizeof(*loaded));
    loaded->index = file->functions.count;
    address_map_put(&frames->arena, &frames->functions, key, loaded);
    *vector_push(arena, &file->functions) = &frame->function;
    return loaded;
}

static void note_sent(struct virtual_frames *frames, const struct symbol_file *file,
                      struct loaded_file *holder, struct loaded_function *loaded)
{
    const struct symbol_function *function = file->functions.items[loaded->index];
    loaded->pc = function->trampoline
                     ? function->trampoline + SYMBOL_TRAMPOLINE_PC_OFFSET
                     : file->base + loaded->index * SYMBOL_FUNCTION_STRIDE + SYMBOL_PC_OFFSET;
    struct loaded_bytes *place = loaded->locations =
        arena_alloc(&frames->arena, function->variables.count * sizeof(*place));
    vector_each (variable, &function->variables)
        *place++ = (struct loaded_bytes){
            holder, variable->offset,
            address_map_hash(variable->location.next, variable->location.left)};
}

static void place_frames(struct virtual_frames *frames, struct frame_symbols *symbols,
                         struct symbol_file *file, const struct trampolines *trampolines,
                         uint64_t *used)
{
    struct loaded_function **functions =
        arena_alloc(symbols->arena, symbols->list.count * sizeof(void *));
    buffer_truncate(&frames->pcs, 0);
    buffer_truncate(&frames->tids, 0);
    for (size_t i = 0; i < symbols->list.count; i++)
        functions[i] =
            function_for(frames, &symbols->list.items[i], symbols->arena, file, trampolines);
    struct loaded_file *holder = NULL;
    if (file->functions.count || file->captions.count) {
        holder = frame_files_send(&frames->files, file, used);
        captions_note_file(&frames->captions, file, holder);
    }
    for (size_t i = 0; i < symbols->list.count; i++) {
        const struct frame_symbol *frame = &symbols->list.items[i];
        if (!functions[i]->pc)
            note_sent(frames, file, holder, functions[i]);
        buffer_put_integer(&frames->pcs, functions[i]->pc, sizeof(uint64_t));
        buffer_append(&frames->tids, &frame->tid, sizeof(int));
        struct loaded_bytes *place = functions[i]->locations;
        for (size_t n = 0; n < frame->function.variables.count; n++)
            if (frame->function.variables.items[n].is_followed)
                followers_add(&frames->followers, symbols, frame,
                              &frame->function.variables.items[n], &place[n]);
    }
}

static uint64_t context_of(const struct request *request, const struct snapshot *snapshot)
{
    AUTO_FREE char *text = memory_printf("%d %d %s", request->inferior, snapshot->pid,
                                         snapshot->directory ? snapshot->directory : "");
    return address_map_text(text);
}

void virtual_frames_update(struct virtual_frames *frames, struct request *request,
                           struct capture *capture, struct virtual_use use, uint64_t *used)
{
    uint64_t context = context_of(request, capture->snapshot);
    if (!frame_files_are_loaded(&frames->files, request) || frames->context != context)
        virtual_frames_forget(frames);
    // A worker that has started anew does not know which names it gave.
    if (!frames->context)
        frames->class_names.skipped = *used;
    frames->context = context;
    if (use.may_unload && frame_files_slow_debugger(&frames->files)) {
        virtual_frames_unload(frames, request);
    } else if (frame_files_use_many_descriptors(&frames->files)) {
        drop_functions(frames);
        frame_files_close(&frames->files);
    }

    AUTO_ARENA struct arena arena = {0};
    struct frame_symbols symbols = {.arena = &arena,
                                    .names = &frames->class_names,
                                    .parked = use.parked,
                                    .is_browsed = request->is_eager,
                                    .is_followed = request->is_eager};
    struct held_objects held = {.arena = &arena,
                                .captioned = &frames->captions.by_address,
                                .is_thorough = !request->is_eager,
                                .hides_addresses = use.hides_addresses};
    frame_symbols_make(&symbols, capture);
    held_objects_find(&held, capture);
    struct symbol_file file = {.arch = capture->target->arch,
                               .directory = capture->snapshot->directory,
                               .is_for_cli = !request->is_eager,
                               .has_unit_per_caption =
                                   use.debugger_version < FIRST_GDB_WITH_GAPS_IN_UNITS};
    // After Ctrl-C, what was read has holes.
    if (!channel_was_abandoned()) {
        followers_update(&frames->followers, &symbols);
        captions_update(&frames->captions, held.list.items, held.list.count, &arena, &file);
        place_frames(frames, &symbols, &file, &(struct trampolines){use.parking, capture->modules},
                     used);
    }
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
