/** `--gpu`: a GPU dump of a live process, asked of its driver. */
#pragma once

#include "cli/arguments/options.h"
#include "unwinder/capture/state/state.h"

/** How long the driver is waited for, in milliseconds. */
int64_t gpu_request_time_limit(const struct options *options);

/**
 * Ask, wait, and add the dump's stacks to the snapshot. The host's threads must have been read and
 * let go: they write the dump, and may not outlive it.
 */
struct error *gpu_request_add(const struct options *options, struct capture *capture);
