#include "debugger/session/frame_files.h"

#include <inttypes.h>

#include "debugger/gdb/channel.h"

enum { MAX_OPEN_FILES = 512 };

/** The script has this for a tag if a unit was still blank. */
enum { TAG_OF_BLANK = 1 };

static struct loaded_file *add(struct frame_files *files, uint64_t base)
{
    struct frame_file *file = *vector_push(&files->arena, &files->list) =
        arena_alloc(&files->arena, sizeof(*file));
    *file = (struct frame_file){{.fd = -1}, base};
    return &file->loaded;
}

static struct loaded_file *send_file(struct frame_files *files, int slot, uint64_t base,
                                     const struct buffer *bytes)
{
    vector_each (file, &files->list)
        if ((*file)->loaded.slot == slot)
            loaded_file_open(&(*file)->loaded);
    channel_send(WIRE_FILE, slot, bytes->data, bytes->size);
    struct loaded_file *loaded = add(files, base);
    loaded->slot = files->slot = slot;
    return loaded;
}

static struct loaded_file *send_symbols(struct frame_files *files, struct symbol_file *file,
                                        uint64_t *used)
{
    bool has_room =
        blank_file_has_room(&files->blanks) && files->blanks.is_for_cli == file->is_for_cli;
    if (has_room && (files->mark = blank_file_fill(&files->blanks, file, files->with_blanks)))
        return files->with_blanks;
    AUTO_BUFFER struct buffer bytes = {0};
    file->base = file->arch->virtual_code_start + *used;
    // A core or a single backtrace needs only one file, and so no blanks.
    if (files->tag && !has_room && !files->reads_blanks &&
        (files->mark = blank_file_write(&files->blanks, file, &bytes))) {
        *used += BLANK_FILE_SIZE;
        return files->with_blanks = send_file(files, SLOT_FRAME_BLANKS, file->base, &bytes);
    }
    *used += frame_units_write_file(file, &bytes);
    return send_file(files, SLOT_FRAMES, file->base, &bytes);
}

struct loaded_file *frame_files_send(struct frame_files *files, struct symbol_file *file,
                                     uint64_t *used)
{
    files->sent++;
    files->slot = 0;
    files->mark = NULL;
    struct loaded_file *holder = send_symbols(files, file, used);
    files->tag = file->base;
    return holder;
}

void frame_files_note_result(struct frame_files *files, const struct request *request,
                             uint64_t base)
{
    // gdb would crash on the children of a variable object, which still have their types.
    if (request->is_eager)
        return;
    files->results++;
    if (base)
        add(files, base);
}

void frame_files_load(struct frame_files *files, struct request *request)
{
    if (!files->tag || files->tag == request->loaded_frames)
        return;
    if (files->slot) {
        buffer_puts(&request->reply, "_pyframes-forget-symbols\n");
        // -readnow: the next file takes this one's name, so nothing may be left to read.
        request_run_on_slot(request, files->mark ? "add-symbol-file" : "add-symbol-file -readnow",
                            files->slot);
    }
    if (!files->mark) {
        request_set(request, "file", files->tag);
        return;
    }
    request_run_quietly(request,
                        arena_printf(&request->arena,
                                     "_pyframes-set-in-c $pyframes_file %s?%#" PRIx64 ":%d",
                                     files->mark, files->tag, TAG_OF_BLANK),
                        NULL);
    buffer_puts(&request->reply, "_pyframes-drop-registers\n");
}

void frame_files_check(struct frame_files *files, struct request *request)
{
    if (files->mark)
        buffer_puts(&request->reply, "_pyframes-show-if-blank\n");
    files->mark = NULL;
}

bool frame_files_are_loaded(struct frame_files *files, const struct request *request)
{
    // A list of all symbols does that once, but -readnow would do it to each new file.
    files->reads_blanks |=
        request->loaded_frames == TAG_OF_BLANK && files->blanks.sets_left == BLANK_FILE_SETS - 2;
    return files->tag == request->loaded_frames;
}

void frame_files_forget(struct frame_files *files)
{
    blank_file_deinit(&files->blanks);
    files->mark = NULL;
    files->tag = 0;
    files->epoch++;
}

bool frame_files_use_many_descriptors(const struct frame_files *files)
{
    return files->list.count - files->first_open >= MAX_OPEN_FILES;
}

bool frame_files_slow_debugger(const struct frame_files *files)
{
    // It searches every unit at each line of a script.
    return files->sent >= BLANK_FILE_SETS || files->results >= (size_t)4 * BLANK_FILE_SETS;
}

void frame_files_close(struct frame_files *files)
{
    blank_file_deinit(&files->blanks);
    for (; files->first_open < files->list.count; files->first_open++)
        if (!files->list.items[files->first_open]->loaded.has_captions)
            loaded_file_close(&files->list.items[files->first_open]->loaded);
}

void frame_files_unload(struct frame_files *files, struct request *request)
{
    blank_file_deinit(&files->blanks);
    // `thread apply -s` swallows the error for a file that has gone already.
    buffer_puts(&request->reply, "define _pyframes-unload\n");
    vector_each (file, &files->list) {
        loaded_file_close(&(*file)->loaded);
        buffer_printf(&request->reply,
                      "eval \"thread apply %%d -q -s remove-symbol-file -a %#" PRIx64
                      "\", $_thread\n",
                      (*file)->base);
    }
    buffer_puts(&request->reply, "end\n");
    request_run_quietly(request, "_pyframes-unload", NULL);
    arena_deinit(&files->arena);
    files->list = (__typeof__(files->list)){0};
    files->epoch += files->results != 0;
    files->first_open = files->sent = files->results = 0;
}
