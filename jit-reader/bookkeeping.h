/**
 * Two things that the debugger keeps for the user, and that no command can spare: the count of
 * breakpoints, which each of ours would raise, and the displays, which unloading a file deletes.
 * The module finds their words in the debugger's own data, and sets them aside for a moment.
 *
 * A reply is read whole before it is run, so it gives each order by opening a file: see
 * WIRE_ORDER_PATH. Where the words are not found, an order does nothing.
 */
#pragma once

#include <stdbool.h>

/** Start to take orders. `displays` is what `info display` prints, or "". */
bool bookkeeping_follow(const char *displays);

/** Put back what is set aside, in case an error has cut a reply short. */
void bookkeeping_restore(void);
