/** GPU core dumps, as the CUDA driver writes them. */
#pragma once

#include "unwinder/capture/state/state.h"

/** Whether the file, which may be compressed, is one. */
bool gpu_dump_is_at(const char *path);

/** Whether the driver has written all of it. A compressed one is read through to tell. */
bool gpu_dump_is_whole(const char *path);

/** Add its stacks to the snapshot. The capture is of the host's process, or of nothing. */
struct error *gpu_dump_read(const char *path, struct capture *capture);

/** The same from an open file that is not compressed. `path` is for messages. */
struct error *gpu_dump_read_file(int fd, const char *path, struct capture *capture);
