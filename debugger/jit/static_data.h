/**
 * Small ints, None and many strings lie in the interpreter's own variables. gdb names an address
 * there by the variable, and looks for no caption. It goes by the section that starts first, so a
 * file of ours covers those variables with a section that has no symbols, and names them anew.
 */
#pragma once

#include "debugger/session/session.h"

/** Make the reply load that file once a caption needs it, and unload one that no longer fits. */
void static_data_update(struct session *session, struct request *request);
