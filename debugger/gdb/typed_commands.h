#pragma once

#include "debugger/gdb/request.h"

/** The commands that the module has found, one of which is about to run: see
 * jit-reader/typed_command.h. */

struct typed_command {
    const char *name; // "" for a line of MI, which is then all in `arguments`
    const char *arguments;
    uint64_t number;
    size_t room; // for other arguments
};

struct typed_commands {
    uint64_t pc; // of the selected frame, if the command takes an expression; else 0
    VECTOR(struct typed_command) list;
};

void typed_commands_parse(struct arena *arena, const struct buffer *payload,
                          struct typed_commands *ret);
/** Replace the arguments from `start` to `end` by `text`. Fails if there is no room. */
bool typed_commands_replace(const struct typed_command *command, const char *start, const char *end,
                            const char *text);
/** An expression that fails with this message. gdbinit/commands.gdb knows the one for no command.
 */
const char *typed_commands_error(struct arena *arena, const struct typed_command *command,
                                 const char *message);

struct mi_word {
    const char *start, *end; // in its line
    const char *text;
};

/** The words of an MI command, its name first. */
struct mi_words {
    VECTOR(struct mi_word) list;
};

struct mi_words typed_commands_split(struct arena *arena, const char *line);
/** As a string of C's, which is also one word of MI's. */
const char *typed_commands_quote(struct arena *arena, const char *text);
