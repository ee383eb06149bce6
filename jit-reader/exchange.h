/**
 * One request to the worker, and all that follows until its reply. Reading memory can throw a C++
 * exception through this code, on Ctrl-C, so it keeps no state that would need unwinding.
 */
#pragma once

#include "jit-reader/interface.h"
#include "jit-reader/wire.h"

/**
 * Act on what the script has left in SLOT_SIGNAL. `read_memory` is NULL outside a callback. Returns
 * 0, or a signal that needs exchange_fast_stop().
 */
int exchange_poll(reader_read_memory *read_memory);
void exchange_fast_stop(reader_read_memory *read_memory, int signal, const struct registers *frame);
/** Offer a JIT object to the worker. Returns whether its functions were given to the debugger. */
enum reader_status exchange_object(struct symbol_callbacks *callbacks, const void *image,
                                   long size);

/** Whether every frame is to be claimed, so that the debugger's Python unwinder never runs. */
bool exchange_has_shield(void);

/** Have the worker unwind one frame. */
bool exchange_frame(reader_read_memory *read_memory, const struct registers *frame,
                    struct wire_rule *ret);

/** The table has no registers until the worker has named a processor. */
const struct wire_processor *exchange_processor(void);

/** Whether a breakpoint's condition has left a question in the target's mailbox. */
bool exchange_has_question(reader_read_memory *read_memory);
/** Have the worker answer it there. `frame` is the innermost one of the thread that has stopped. */
void exchange_question(reader_read_memory *read_memory, const struct registers *frame);
