#include "debugger/session/main_module.h"

#include "debugger/gdb/channel.h"
#include "debugger/gdb/debuggee.h"
#include "unwinder/cpython/discover.h"
#include "unwinder/cpython/threads.h"
#include "unwinder/cpython/variables.h"

const char *main_module_name(uint64_t address)
{
    // The last answer holds for as long as the debugger has the same process or core.
    static struct debuggee debuggee;
    static char *known;
    if (known && debuggee_is_current(&debuggee, false))
        return known;
    free(known);
    known = NULL;
    if (!debuggee_open(address, &debuggee))
        return NULL;
    struct modules modules = {.target = debuggee.target};
    struct cpython py;
    cpython_find(&modules, &modules.target->arena, &py);
    const char *name = py.state == CPYTHON_RUNNING
                           ? variables_name_of_globals(&py, threads_module_globals(&py, "__main__"))
                           : NULL;
    if (name && !channel_was_abandoned())
        known = memory_printf("%s", name);
    modules_deinit(&modules);
    target_destroy(debuggee.target);
    debuggee.target = NULL;
    return known;
}
