/** Keeping the debugger's selected frame while the Python frames come and go. */
#pragma once

#include "debugger/session.h"
#include "debugger/splice.h"

/** A Python frame is selected. Make the script note the real frame that runs it in its place. */
void selected_handle_host(struct session *session, struct request *request);

/** The noted Python frame's number among those of all threads; SIZE_MAX if there is none. */
size_t selected_python_index(const struct session *session, const struct request *request);

/** Make the script note that Python frame, or else a frame that the new view does not hide. */
void selected_follow_splice(const struct session *session, struct request *request,
                            size_t python_index, const struct splice *splice);
