/** `why --for`: looking at a process again and again. */
#pragma once

#include "unwinder/capture/capture.h"

/**
 * As capture_take() on a live process, but the capture is the last of those taken over `seconds`,
 * and its stacks have their `progress`. The program's target is replaced by a later one.
 */
struct capture *repeated_samples_take(struct program *program,
                                      const struct capture_options *options, double seconds);

/**
 * Look again at a live process whose snapshot has an unconfirmed fault, and then confirm or drop
 * that. The program's target is replaced by a later one.
 */
void repeated_samples_confirm_fault(struct program *program, struct snapshot *snapshot);
