/** The Python line that a `break` or a `condition` which is about to run may name. */
#pragma once

#include "debugger/control/state.h"

/** Mark the sites that the texts name. Returns whether any may. */
bool typed_note(struct control *control, const struct buffer *texts);

/** The same for a line number alone, which means the file of the selected frame, and for a
 * breakpoint's number. */
void typed_resolve(struct control *control, struct request *request);

void typed_forget(struct control *control);
