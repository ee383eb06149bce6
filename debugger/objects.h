/** What became of the JIT objects that the debugger offered. */
#pragma once

#include "debugger/session.h"

/** Whether the module has taken the object, so that the debugger has none of its ELF symbols. */
bool objects_is_taken(const struct session *session, const struct module *module);
