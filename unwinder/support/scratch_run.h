/** A program or a function, run apart and under a time limit, to see how it ends. */
#pragma once

#include "unwinder/support/buffer.h"

struct scratch_run {
    pid_t child;
    int fd;
    struct buffer output; // its stdout and stderr
    int status;           // as from waitpid()
    bool timed_out;
};

/** `body` runs in a child with no input, no terminal and no core file. It ends with our process. */
void scratch_run_start(struct scratch_run *run, void (*body)(const void *context),
                       const void *context);

/** `deadline` is by process_now_ms(). The caller frees the output. */
void scratch_run_finish(struct scratch_run *run, int64_t deadline);
