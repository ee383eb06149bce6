/** Keeping the debugger's selected frame while the Python frames come and go. */
#pragma once

#include "debugger/frames/splice/splice.h"
#include "debugger/session/session.h"

/** A Python frame is selected. Make the script note the real frame that runs it in its place. */
void selected_handle_host(struct session *session, struct request *request);

/** The Python frame that the script has noted, if any. */
struct virtual_place selected_python_place(const struct session *session,
                                           const struct request *request);

/** Make the script note that Python frame, or else a frame that the new view does not hide. */
void selected_follow_splice(const struct session *session, struct request *request,
                            struct virtual_place python, const struct splice *splice);
