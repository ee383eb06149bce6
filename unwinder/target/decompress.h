/** Cores compressed by gzip, zstd, lz4 or xz, known by their first bytes. */
#pragma once

#include <stdbool.h>

#include "unwinder/support/error.h"

/**
 * If `*fd` is compressed or is a pipe, close it and put a sparse, unlinked temporary file with its
 * contents in its place. Contents that are no core are given up after their first block. `*damaged`
 * is set if the stream broke off; what came before is kept. Fails, and names the way to unpack it,
 * for a container that is not read.
 */
struct error *decompress_core(const char *path, int *fd, bool *damaged);

/** The first bytes of the file, or of what it holds if it is compressed. */
bool decompress_head(int fd, void *ret, size_t size);
