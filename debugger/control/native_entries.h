/** Where a step that enters calls may stop in the user's own native code. */
#pragma once

#include "debugger/control/breakpoints/state.h"

/** Make the reply load a file that has them, unless it is loaded, and set `step.native_set`. */
void native_entries_update(struct control *control, struct request *request);

/** Whether the function that has this address is the user's own. */
bool native_entries_include(struct control *control, struct request *request, uint64_t address);
