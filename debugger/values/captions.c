#include "debugger/values/captions.h"

#include <string.h>
#include <sys/resource.h>

#include "jit-reader/wire.h"

static void set_text(struct caption *caption, const char *text)
{
    vector_each (symbol, &caption->symbols)
        loaded_bytes_set(symbol, text, strlen(text) + 1);
}

static void note_shown(struct captions *captions, struct caption *caption)
{
    if (!caption->stop)
        *vector_push(&captions->arena, &captions->shown) = caption;
    caption->stop = captions->stop;
}

/** A file's descriptor is held for good, since without it a caption would go stale. */
static bool may_add_file(const struct captions *captions)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_NOFILE, &limit) == 0 && captions->file_count < limit.rlim_cur / 4;
}

void captions_update(struct captions *captions, const struct symbol_caption *objects, size_t count,
                     struct arena *arena, struct symbol_file *file)
{
    if (captions->newest)
        loaded_file_open(captions->newest, SLOT_FRAMES);
    captions->stop++;
    bool may_add = count && may_add_file(captions);
    for (size_t i = 0; i < count; i++) {
        struct caption *caption = address_map_get(&captions->by_address, objects[i].address);
        if (caption) {
            note_shown(captions, caption);
            set_text(caption, objects[i].text);
        }
        if (may_add && (!caption || caption->epoch != captions->epoch))
            *vector_push(arena, &file->captions) = objects[i];
    }
    size_t kept = 0;
    vector_each (caption, &captions->shown) {
        if ((*caption)->stop == captions->stop) {
            captions->shown.items[kept++] = *caption;
        } else {
            (*caption)->stop = 0;
            set_text(*caption, (*caption)->resting_text);
        }
    }
    captions->shown.count = kept;
}

void captions_note_file(struct captions *captions, const struct symbol_file *file)
{
    struct arena *arena = &captions->arena;
    if (!file->captions.count)
        return;
    captions->newest =
        arena_copy(arena, &(struct loaded_file){.fd = -1}, sizeof(struct loaded_file));
    captions->file_count++;
    vector_each (added, &file->captions) {
        struct caption *caption = address_map_get(&captions->by_address, added->address);
        if (!caption)
            address_map_put(arena, &captions->by_address, added->address,
                            caption = arena_alloc(arena, sizeof(*caption)));
        caption->address = added->address;
        if (!caption->resting_text)
            caption->resting_text = added->variable ? arena_strdup(arena, added->variable) : "?";
        caption->epoch = captions->epoch;
        note_shown(captions, caption);
        *vector_push(arena, &caption->symbols) =
            (struct loaded_bytes){captions->newest, added->offset,
                                  address_map_hash(added->text, strlen(added->text) + 1)};
    }
}

void captions_clear(struct captions *captions)
{
    captions_update(captions, NULL, 0, NULL, NULL);
}
