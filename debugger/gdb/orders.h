/** Keeping our own doings out of the user's numbers and displays: see jit-reader/bookkeeping.h. */
#pragma once

#include "debugger/gdb/request.h"
#include "jit-reader/wire.h"

/** Make the reply give an order. It holds until the next, which may be WIRE_ORDER_RESTORE. */
void orders_put(struct request *request, enum wire_order order);
