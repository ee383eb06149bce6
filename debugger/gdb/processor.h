/** What the module and the script need of a processor's table. Neither knows one by itself. */
#pragma once

#include "unwinder/arch/arch.h"
#include "unwinder/support/buffer.h"

/** Send this ahead of anything that makes the module handle registers. */
void processor_tell_module(const struct arch *arch);

/** Append the definitions of _pyframes-describe-registers and _pyframes-check-processor. */
void processor_define_commands(struct buffer *script);

/** `version` is that of the gdb that the debugger is, or is based on. */
void processor_note_debugger(int version);

/** Whether the module can give this debugger a frame's caller. */
bool processor_allows_claims(const struct arch *arch);
