/** Getting the symbols of virtual frames into the debugger, and out again. */
#pragma once

#include "debugger/gdb/request.h"
#include "debugger/symfile/blank_file.h"

struct frame_file {
    struct loaded_file loaded;
    uint64_t base;
};

struct frame_files {
    struct arena arena;
    VECTOR(struct frame_file *) list; // that have not been unloaded
    size_t first_open;                // those before it are open only if they have captions
    size_t sent;                      // how often symbols have been sent to those
    size_t results;                   // and how often values of expressions
    uint64_t tag;   // of the newest symbols; the script has the same once the debugger has them
    uint64_t epoch; // counts the times that the debugger may have lost the files of results

    struct blank_file blanks;
    struct loaded_file *with_blanks; // while they have room
    bool reads_blanks;               // as soon as it has them, so the debugger gets no more

    // What the reply is to do.
    int slot;         // of the file to load; 0 for none
    const char *mark; // of the set to read; may be NULL
};

/**
 * Give `file` its base, and send it. Returns where it is, which lasts until frame_files_unload().
 * `*used` counts the virtual addresses taken.
 */
struct loaded_file *frame_files_send(struct frame_files *files, struct symbol_file *file,
                                     uint64_t *used);

/** An expression's value has been sent. If in a new file, that is at `base`, and goes with these.
 */
void frame_files_note_result(struct frame_files *files, const struct request *request,
                             uint64_t base);

/** Make the reply give the debugger what has been sent. */
void frame_files_load(struct frame_files *files, struct request *request);
/** For the end of that reply, as it may start another request. */
void frame_files_check(struct frame_files *files, struct request *request);

/** Whether the debugger still has what was last sent. */
bool frame_files_are_loaded(struct frame_files *files, const struct request *request);
/** Take it that the debugger may have none of them. */
void frame_files_forget(struct frame_files *files);

/** Whether it is time to close them, or to unload them. */
bool frame_files_use_many_descriptors(const struct frame_files *files);
bool frame_files_slow_debugger(const struct frame_files *files);

/** Only captions can be rewritten afterwards. */
void frame_files_close(struct frame_files *files);
void frame_files_unload(struct frame_files *files, struct request *request);
