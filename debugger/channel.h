/** The worker's end of the socket to the module. The worker exits when that closes. */
#pragma once

#include "jit-reader/wire.h"
#include "unwinder/target/target.h"

/** Wait for the next request, and return its type. */
enum wire_type channel_next_request(struct buffer *ret);
/** Send a part of the reply to the current request. */
void channel_send(enum wire_type type, uint64_t argument, const void *payload, size_t size);
/** Whether Ctrl-C made the debugger give the request up. What was read for it has holes. */
bool channel_was_abandoned(void);
bool channel_read_page(struct target *target, uint64_t address, uint8_t *page);
/** Tell the module now and then that long work is going on. */
void channel_progress(void);
