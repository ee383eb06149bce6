/** Numba's parallel regions, whose work runs on other threads and under a name of its own. */
#pragma once

#include "unwinder/capture/state/state.h"

/** The symbol of the function that the prange loop `loop`, which is in `home`, was written in. */
const char *numba_parallel_owner(struct jit_list *jit, struct module *home,
                                 const struct numba_name *loop);

/** Call `visit` for each prange loop that `module` starts, with the symbol that starts it. */
void numba_parallel_each_loop(struct module *module,
                              void (*visit)(const char *loop, const char *owner, void *),
                              void *context);

/** Set `launcher` in each thread that is doing another's parallel work. */
void numba_parallel_link_threads(struct capture *capture);
