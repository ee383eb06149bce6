#include "debugger/values/captions.h"

#include <string.h>
#include <sys/resource.h>

static void set_text(struct caption *caption, const char *text)
{
    vector_each (symbol, &caption->symbols)
        loaded_bytes_set(symbol, text, strlen(text) + 1);
}

/** The text for a backtrace, if that is another; else NULL. */
static char *cut_short(const char *text)
{
    enum { SHORT_SIZE = 48 };
    int kept = SHORT_SIZE - (int)strlen("...");
    if (strlen(text) <= SHORT_SIZE)
        return NULL;
    while (kept && (text[kept] & 0xc0) == 0x80)
        kept--;
    return memory_printf("%.*s...", kept, text);
}

static void keep_long_text(struct caption *caption, const char *text)
{
    free(caption->long_text);
    caption->long_text = text ? memory_printf("%s", text) : NULL;
}

void captions_show(struct captions *captions, bool is_whole)
{
    vector_each (caption, &captions->shown) {
        AUTO_FREE char *cut = (*caption)->long_text ? cut_short((*caption)->long_text) : NULL;
        if (cut)
            set_text(*caption, is_whole ? (*caption)->long_text : cut);
    }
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
    captions->stop++;
    captions->has_long = false;
    bool may_add = count && may_add_file(captions);
    for (size_t i = 0; i < count; i++) {
        struct caption *caption = address_map_get(&captions->by_address, objects[i].address);
        AUTO_FREE char *cut = file->is_for_cli ? cut_short(objects[i].text) : NULL;
        struct symbol_caption shown = objects[i];
        shown.long_text = cut ? shown.text : NULL;
        shown.text = cut ? arena_strdup(arena, cut) : shown.text;
        captions->has_long |= cut != NULL;
        if (caption) {
            note_shown(captions, caption);
            keep_long_text(caption, shown.long_text);
            set_text(caption, shown.text);
        }
        if (may_add && (!caption || caption->epoch != captions->epoch))
            *vector_push(arena, &file->captions) = shown;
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

void captions_note_file(struct captions *captions, const struct symbol_file *file,
                        struct loaded_file *loaded)
{
    struct arena *arena = &captions->arena;
    captions->file_count += file->captions.count && !loaded->has_captions;
    loaded->has_captions |= file->captions.count != 0;
    vector_each (added, &file->captions) {
        struct caption *caption = address_map_get(&captions->by_address, added->address);
        if (!caption)
            address_map_put(arena, &captions->by_address, added->address,
                            caption = arena_alloc(arena, sizeof(*caption)));
        caption->address = added->address;
        if (!caption->resting_text)
            caption->resting_text = added->variable ? arena_strdup(arena, added->variable) : "?";
        caption->epoch = captions->epoch;
        keep_long_text(caption, added->long_text);
        note_shown(captions, caption);
        *vector_push(arena, &caption->symbols) = (struct loaded_bytes){
            loaded, added->offset, address_map_hash(added->text, strlen(added->text) + 1)};
    }
}

void captions_clear(struct captions *captions)
{
    captions_update(captions, NULL, 0, NULL, NULL);
}

void captions_deinit(struct captions *captions)
{
    captions_clear(captions);
    for (size_t i = 0; i < captions->by_address.capacity; i++)
        if (captions->by_address.entries[i].value)
            keep_long_text(captions->by_address.entries[i].value, NULL);
    arena_deinit(&captions->arena);
    *captions = (struct captions){0};
}
