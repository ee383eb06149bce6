/** Unwind rows of the JIT objects that the module has taken. They outlive the worker. */
#pragma once

#include <stddef.h>

#include "jit-reader/interface.h"
#include "jit-reader/wire.h"

/** Keep a copy of a WIRE_FUNCTION payload, in place of any that it overlaps. Gives its name. */
const char *jit_rows_add(const void *payload, size_t size);
bool jit_rows_are_set(void);
/** The row for `pc`, and where its function starts; NULL if there is none. */
const struct wire_row *jit_rows_find(uint64_t pc, reader_read_memory *read_memory, uint64_t *entry);
