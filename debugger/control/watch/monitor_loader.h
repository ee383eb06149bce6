#pragma once

#include "debugger/control/breakpoints/state.h"

/** Having the interpreter run monitor.py, at a time of its own choice. */

#define MONITOR_MESSAGE_START "#pyframes "

/** The C function of ascii(), by which the loader and the monitor ask the debugger; or 0. */
uint64_t monitor_loader_find_ascii(struct inferior *inferior);
/**
 * Put the loader in the process, and give its address or 0. When run, it ends any monitor that is
 * there, and asks for a new one. But if the process has an audit hook, which would see all that and
 * may forbid it, the loader only calls ascii(), with its own address in the place of the module.
 */
uint64_t monitor_loader_put(struct control *control);
/** Make the reply queue the loader as a pending call. Fails if that cannot be done at this stop. */
bool monitor_loader_send(struct control *control, struct request *request, uint64_t loader);
/** The same while the target runs, for a thread at the start of a function of up to three
 * arguments. */
bool monitor_loader_queue(struct control *control);
