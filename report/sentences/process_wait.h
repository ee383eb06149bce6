/** The part of wait.c for waits whose other end may be in another process. */
#pragma once

#include "unwinder/snapshot/snapshot.h"
#include "unwinder/support/buffer.h"

/** For a semaphore, a file lock, a pipe, a socket, a child or a file. */
void process_wait_tell(const struct wait_record *wait, struct buffer *out);
