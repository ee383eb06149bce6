/** Making the debugger and the target ready for the Python breakpoints that there are. */
#pragma once

#include "debugger/control/breakpoints/state.h"

/** Read the debugger's breakpoints. Fails if the reply changes them, so that it must ask again. */
bool arming_update(struct control *control, struct request *request);

/** Decide which can be armed, and tell the user what is new. */
void arming_plan(struct control *control, struct request *request);

/** The target is about to run. */
void arming_arm(struct control *control, struct request *request);

/** The debugger is about to leave its process. With `will_run`, it is to start another. */
void arming_leave(struct control *control, struct request *request, bool will_run);

/** Whether the debugger has a Python breakpoint or a py-condition, even one that is disabled. */
bool arming_is_needed(const struct control *control);

/** Only find out which sites the debugger has breakpoints on. */
void arming_read_locations(struct control *control, struct request *request);

/** Turn to the monitor if watchpoints cannot work, and that is allowed. */
void arming_choose_watcher(struct control *control, struct request *request);
/** As the debugger does, for one whose frame or process has ended. */
void arming_delete_ended_watchpoints(struct control *control, struct request *request);
