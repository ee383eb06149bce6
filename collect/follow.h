/** The other processes that `why` reads, because one that it has read leads to them. */
#pragma once

#include "collect/selection.h"

/** Whether a thread of the process waits for another process, or for other ranks. */
bool follow_has_peers(const struct snapshot *snapshot);

/**
 * In the process that read the snapshot: append its leads. Those are the processes that its threads
 * wait for, a launcher's children, and the fellows of a rank that is in a collective call.
 */
void follow_list_leads(const struct selected *selected, const struct snapshot *snapshot,
                       struct buffer *out);

/** Add those of the leads that the selection lacks, up to a limit. Fails if that left any out. */
bool follow_leads(struct selection *selection, const struct buffer *leads);
