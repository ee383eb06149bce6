/** What became of the JIT objects that the debugger offered. */
#pragma once

#include "debugger/session/session.h"

enum object_fate {
    OBJECT_NOT_OFFERED,
    OBJECT_TAKEN, // by the module, so the debugger has none of its ELF symbols
    OBJECT_LEFT,  // to the debugger, which has its mangled names
};

enum object_fate objects_fate_of(const struct session *session, const struct module *module);
