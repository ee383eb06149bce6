/** The hooks on the debugger's commands. A command has one hook, so ours must share the user's. */
#pragma once

#include "debugger/gdb/request.h"

/** Make the reply define each hook that does not call us, with what the user had in it after. */
void hooks_install(struct request *request, bool only_wakers);
