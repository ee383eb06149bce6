#include "unwinder/capture/source_lines.h"

#include <string.h>
#include <sys/param.h>

#include "unwinder/capture/source_line_check.h"
#include "unwinder/capture/source_line_files.h"
#include "unwinder/capture/task.h"
#include "unwinder/support/source_path.h"

enum { MAX_FILES = 256, MAX_PLACES = 10000, MAX_SHOWN_LENGTH = 200 };

struct source_file {
    struct strings lines; // none if it is a library's, cannot be read, or has changed
};

struct place {
    const struct source_file *file;
    const char *text;
};

struct search {
    struct capture *capture;
    struct source_files reader;
    struct address_map files;  // by the hash of a path
    struct address_map places; // by the hash of a code object and a line
    size_t files_read, places_checked;
};

static struct source_file *file_at(struct search *search, const char *path)
{
    uint64_t key = address_map_hash(path, strlen(path));
    struct source_file *file = address_map_get(&search->files, key);
    if (file)
        return file;
    file = arena_alloc(&search->reader.arena, sizeof(*file));
    if (!source_path_is_in_library(path) && search->files_read++ < MAX_FILES)
        source_files_read(&search->reader, path, &file->lines);
    address_map_put(&search->reader.arena, &search->files, key, file);
    return file;
}

static const char *shown_text(struct arena *arena, const char *line)
{
    line += strspn(line, " \t\f");
    size_t length = strlen(line);
    while (length && strchr(" \t\f", line[length - 1]))
        length--;
    size_t kept = MIN(length, MAX_SHOWN_LENGTH);
    while (kept && (line[kept] & 0xc0) == 0x80)
        kept--;
    char *text = arena_printf(arena, "%.*s%s", (int)kept, line, kept < length ? "..." : "");
    for (char *tab = text; (tab = strchr(tab, '\t'));)
        *tab = ' ';
    return text;
}

/** NULL for a frame that has no line of Python. One line that does not fit condemns its file. */
static const struct place *place_of(struct search *search, const struct frame *frame)
{
    const struct code *code = frame->python ? frame->python->code : frame->source;
    if (!code || !frame->line || frame->line_is_definition ||
        (!frame->python && (frame->kind != FRAME_NUMBA || frame->inlined)))
        return NULL;
    const uint64_t parts[] = {code->address, frame->line};
    uint64_t key = address_map_hash(parts, sizeof(parts));
    struct place *place = address_map_get(&search->places, key);
    if (place)
        return place;
    struct source_file *file = file_at(search, code->file);
    place = arena_alloc(&search->reader.arena, sizeof(*place));
    place->file = file;
    address_map_put(&search->reader.arena, &search->places, key, place);
    if (!file->lines.count || search->places_checked++ >= MAX_PLACES)
        return place;
    if (source_line_fits(&search->capture->python, code, frame->line,
                         frame->python ? frame->python->offset : -1, &file->lines))
        place->text = shown_text(search->capture->arena, file->lines.items[frame->line - 1]);
    else
        file->lines.count = 0;
    return place;
}

void source_lines_find(struct capture *capture)
{
    struct search search = {.capture = capture, .reader.py = &capture->python};
    // No line is given until all of its file's have been checked.
    for (int has_checked = 0; has_checked <= 1; has_checked++) {
        vector_each (stack, &capture->snapshot->stacks) {
            if ((*stack)->task && (*stack)->task->shares_frames)
                continue;
            vector_each (frame, &(*stack)->frames) {
                const struct place *place = place_of(&search, frame);
                if (has_checked && place && place->file->lines.count)
                    frame->source_text = place->text;
            }
        }
    }
    arena_deinit(&search.reader.arena);
}
