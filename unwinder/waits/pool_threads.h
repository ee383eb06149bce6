/** The thread that each busy thread of an OpenMP or a TBB pool works for. */
#pragma once

#include "unwinder/capture/state/state.h"

void pool_threads_link(struct capture *capture);
