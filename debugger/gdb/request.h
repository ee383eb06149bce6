/** A request from gdbinit/commands.gdb: sections of debugger output, each after an "@name" line. */
#pragma once

#include "unwinder/support/buffer.h"

/** A frame as the debugger knows it. */
struct place {
    uint64_t pc, sp;
};

struct request {
    struct arena arena;
    const char *text;
    const char *marker; // what the heading of each section starts with
    const char *verb, *argument;
    bool is_whole; // the shell has passed all of it on
    bool can_read; // the module is inside a callback
    int inferior, thread;
    int debugger_version; // of the gdb that it is, or is based on
    bool is_eager;
    uint64_t loaded_frames, loaded_overlay; // the tags of the files that the debugger has
    struct place noted;       // the real frame that the script will select again; sp may be 0
    uint64_t noted_python_pc; // of the Python frame that it stands for, or 0
    uint64_t quiet_serial; // see control/breakpoints/quiet_reply.h; 0 if the reply will be sourced
    struct buffer reply;   // a gdb script
};

void request_parse(const char *text, bool can_read, struct request *ret);
void request_deinit(struct request *request);
/** The section's text, or "". */
char *request_section(struct request *request, const char *name);
/**
 * Under MI some commands print fields in place of text. Give the values of those, each followed by
 * `separator`, with a line for each row of a table. Other text is returned as it is.
 */
const char *request_plain(struct request *request, const char *text, char separator);
/** In `text`, what lies between `opening` and the last `closing` of that line; or NULL. */
const char *request_quoted(struct request *request, const char *text, const char *opening,
                           const char *closing);
/** Append the contents of the C string at `text`, and return what follows it. */
const char *request_unquote(const char *text, struct buffer *out);
/** The words that a py-* command was given. */
char *request_expression(struct request *request);

/** Unloading a symbol file would delete them. */
bool request_lists_displays(struct request *request);
/** A path in the debugger's terms, in ours. */
const char *request_own_path(struct request *request, const char *path);

/** Make the reply print `text`. Nothing in it can become a command. */
void request_echo(struct request *request, const char *text);
/** Make the reply set $pyframes_NAME. */
void request_set(struct request *request, const char *name, uint64_t value);
/** A thread whose innermost frame had that sp has been given new registers. */
void request_note_move(struct request *request, uint64_t old_sp);
/** Make the reply run `command` and drop what it prints. `path`, unless NULL, is its last argument.
 */
void request_run_quietly(struct request *request, const char *command, const char *path);

/** The same, with one of the module's descriptors for the path. */
void request_run_on_slot(struct request *request, const char *command, int slot);
