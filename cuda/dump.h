/** GPU core dumps, as the CUDA driver writes them. */
#pragma once

#include "unwinder/capture/snapshot.h"

/** Whether the file, which may be compressed, is one. */
bool gpu_dump_is_at(const char *path);

/** Fill in `snapshot->gpu_threads`. The snapshot is of the host's process, or of nothing. */
struct error *gpu_dump_read(const char *path, struct snapshot *snapshot);

/** The same from an open file that is not compressed. `path` is for messages. */
struct error *gpu_dump_read_file(int fd, const char *path, struct snapshot *snapshot);
