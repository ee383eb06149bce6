/**
 * After each command of a file that it sources, the debugger runs the commands of the breakpoint
 * that it has stopped at. In hook-stop that is too early, and a `continue` among them would leave
 * later stops without the hook. So there the script takes a reply from the padding, line by line.
 */
#pragma once

#include "debugger/control/breakpoints/state.h"

/** Returns its address, or 0. */
uint64_t quiet_reply_make_room(struct control *control);

/** Does nothing if the reply is too long, or has a command of several lines. */
void quiet_reply_write(struct control *control, const struct request *request);
