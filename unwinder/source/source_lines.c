#include "unwinder/source/source_lines.h"

#include <string.h>
#include <sys/param.h>

#include "unwinder/source/source_line_check.h"
#include "unwinder/source/source_line_files.h"
#include "unwinder/support/source_path.h"
#include "unwinder/tasks/task_set.h"

enum { MAX_FILES = 256, MAX_PLACES = 2000, MAX_SHOWN_LENGTH = 200 };

struct source_file {
    const char *path;     // NULL if it is not to be read
    struct strings lines; // none if it cannot be read, or has changed
};

struct place {
    struct source_file *file;
    const struct code_outline *outline;
    int line;
    int64_t offset;
    const char *text;
};

struct source_search {
    struct arena *arena;
    struct source_files reader;
    struct address_map files;    // by the hash of a path
    struct address_map outlines; // by code object
    struct address_map places;   // by place_key()
    VECTOR(struct source_file *) users_files;
    VECTOR(struct place *) users_places;
};

static struct source_file *file_at(struct source_search *search, const char *path)
{
    uint64_t key = address_map_text(path);
    struct source_file *file = address_map_get(&search->files, key);
    if (file)
        return file;
    file = arena_alloc(search->arena, sizeof(*file));
    address_map_put(search->arena, &search->files, key, file);
    if (!source_path_is_in_library(path) && search->users_files.count < MAX_FILES) {
        file->path = path;
        *vector_push(search->arena, &search->users_files) = file;
        source_files_read_cell(&search->reader, path, &file->lines);
    }
    return file;
}

/** NULL for a frame that has no line of Python. */
static const struct code *code_of(const struct frame *frame)
{
    if (!frame->line || frame->line_is_definition || frame->origin)
        return NULL;
    return frame->python                                   ? frame->python->code
           : frame->kind == FRAME_NUMBA && !frame->inlined ? frame->source
                                                           : NULL;
}

static uint64_t place_key(const struct code *code, int line)
{
    // This key is made for every frame, so it must be cheap. The multiplier spreads lines far
    // apart.
    return code->address + (uint64_t)line * 0x9e3779b97f4a7c15;
}

static void add_places(struct source_search *search, const struct stack *stack)
{
    vector_each (frame, &stack->frames) {
        const struct code *code = code_of(frame);
        if (!code || address_map_get(&search->places, place_key(code, frame->line)))
            continue;
        struct place *place = arena_alloc(search->arena, sizeof(*place));
        address_map_put(search->arena, &search->places, place_key(code, frame->line), place);
        struct source_file *file = file_at(search, code->file);
        if (!file->path || search->users_places.count == MAX_PLACES)
            continue;
        struct code_outline *outline = address_map_get(&search->outlines, code->address);
        if (!outline)
            outline = source_line_outline(search->reader.py, code);
        address_map_put(search->arena, &search->outlines, code->address, outline);
        *place = (struct place){file, outline, frame->line,
                                frame->python ? frame->python->offset : -1, NULL};
        *vector_push(search->arena, &search->users_places) = place;
    }
}

void source_lines_read(struct capture *capture)
{
    struct source_search *search = capture->sources = arena_alloc(capture->arena, sizeof(*search));
    *search = (struct source_search){.arena = capture->arena, .reader.py = &capture->python};
    vector_each (thread, &capture->threads) {
        add_places(search, &thread->stack);
        for (const struct thread_exception *link = thread->stack.exception; link;
             link = link->cause)
            add_places(search, link->traceback);
    }
    for (size_t i = 0; capture->tasks && i < capture->tasks->entries.count; i++)
        if (!capture->tasks->entries.items[i]->task.shares_frames)
            add_places(search, &capture->tasks->entries.items[i]->stack);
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

/** One line that does not fit condemns its file. */
static void check_places(struct source_search *search)
{
    vector_each (entry, &search->users_places) {
        struct place *place = *entry;
        struct strings *lines = &place->file->lines;
        if (source_line_fits(place->outline, place->line, place->offset, lines))
            place->text = shown_text(search->arena, lines->items[place->line - 1]);
        else
            lines->count = 0;
    }
}

static void put_texts(const struct source_search *search, struct stack *stack)
{
    vector_each (frame, &stack->frames) {
        const struct code *code = code_of(frame);
        const struct place *place =
            code ? address_map_get(&search->places, place_key(code, frame->line)) : NULL;
        if (place && place->text && place->file->lines.count)
            frame->source_text = place->text;
    }
}

void source_lines_complete(struct capture *capture)
{
    struct source_search *search = capture->sources;
    struct arena scratch = {0};
    vector_each (file, &search->users_files)
        if (!(*file)->lines.count && (*file)->path[0] != '<')
            source_files_read(&search->reader, &scratch, (*file)->path, &(*file)->lines);
    check_places(search);
    arena_deinit(&scratch);
    vector_each (stack, &capture->snapshot->stacks) {
        if (!(*stack)->task || !(*stack)->task->shares_frames)
            put_texts(search, *stack);
        for (const struct thread_exception *link = (*stack)->exception; link; link = link->cause)
            put_texts(search, link->traceback);
    }
}
