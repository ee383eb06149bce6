/**
 * The debugger may have several processes, as after `set detach-on-fork off`. Each has its own
 * trampolines, symbol files and internal breakpoints, and so its own `struct control`.
 */
#pragma once

#include "debugger/control/breakpoints/state.h"

/** That of the request's inferior, with its process opened. NULL if there are too many. */
struct control *processes_select(struct session *session, struct request *request);

/** That of the last request. */
struct control *processes_current(struct session *session);

/** Make `session->parking` that of the inferior. */
void processes_follow(struct session *session, int inferior);

/** The one whose thread, with the registers `frame`, has written `*question`; or NULL. */
struct control *processes_find_asker(const struct registers *frame, uint64_t *question);

/** Give the script and the module what they need to know of them all. */
void processes_tell(struct request *request);

/** One has stopped, and so all have. */
void processes_note_stop(struct request *request);
