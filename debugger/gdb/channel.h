/** The worker's end of the socket to the module. The worker exits when that closes. */
#pragma once

#include "jit-reader/wire.h"
#include "unwinder/support/buffer.h"

/** Wait for the next request, and return its type. Its payload lasts until the next call. */
enum wire_type channel_next_request(const struct buffer **ret);
/** The request that the module is waiting on, and its payload. */
const char *channel_current_request(struct wire_header *ret);
/** Make this request the next, in a worker that has started anew. This takes the payload. */
void channel_repeat_request(const struct wire_header *header, struct buffer payload);
/** Send a part of the reply to the current request. */
void channel_send(enum wire_type type, uint64_t argument, const void *payload, size_t size);
/** Whether Ctrl-C made the debugger give the request up. What was read for it has holes. */
bool channel_was_abandoned(void);
/** Send a question, and give the WIRE_MEMORY that answers it, which lasts until the next call. */
const struct buffer *channel_ask(enum wire_type type, uint64_t argument, const void *payload,
                                 size_t size);
/** Tell the module now and then that long work is going on. */
void channel_progress(void);
/** What to do before the worker exits for a closed socket; may be NULL. */
void channel_on_close(void (*action)(void));

/** Each request says so: see jit-reader/mi_input.h. */
bool channel_has_floating_object(void);
