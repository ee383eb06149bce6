/**
 * What only the debugger may do to a thread that it traces. The module runs on the debugger's
 * tracing thread, so these work for a local thread that is stopped, and fail for any other.
 */
#pragma once

#include <sys/types.h>

#include "jit-reader/wire.h"

/** The NT_PRSTATUS set. Returns its size, or 0. */
size_t tracee_read_registers(pid_t tid, void *ret, size_t room);
bool tracee_write_registers(pid_t tid, const void *set, size_t size);

/** `payload` is an address, and then the bytes. */
bool tracee_write(pid_t tid, const void *payload, size_t size);
bool tracee_is_stepped(pid_t tid);

/** Take the thread out of single-stepping, if it may be in it. It runs no instruction. */
void tracee_end_step(pid_t pid, pid_t tid);
void tracee_clear_watches(pid_t tid);
