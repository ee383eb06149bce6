/** An ELF core of the pages that a target has kept. */
#pragma once

#include "unwinder/target/target.h"

/**
 * Write it, with the target's `core.report`. The thread that has the signal becomes the target's
 * first. On failure, errno says why.
 */
bool core_writer_write(struct target *target, int fd);
