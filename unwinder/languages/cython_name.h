/** The names that Cython gives to the C functions that it makes. */
#pragma once

#include "unwinder/image/module.h"

/** The C functions that one function of a .pyx file may become, in their calling order. */
enum cython_layer {
    CYTHON_GETTER,  // of a property
    CYTHON_WRAPPER, // unpacks the arguments of a call from Python
    CYTHON_DEF,     // the body of a `def`, a lambda or a generator; of a `cpdef`, a second wrapper
    CYTHON_CDEF,    // the body of a `cdef` or a `cpdef`
    CYTHON_MODULE,  // the module's own statements
};

struct cython_name {
    const char *function;   // "package.module.Class.method"
    const char *c_function; // as the generated file spells it; NULL if unknown
    enum cython_layer layer;
    bool is_outlined; // a piece that the C compiler has made a function of, such as a prange loop
};

/**
 * Fails unless `symbol` is made from a function of the user's. Some names can be read only with the
 * help of the module's other symbols. The strings are in the module's arena.
 */
bool cython_name_parse(struct module *module, const char *symbol, struct cython_name *ret);

/** Whether Cython has made the module, or a part of it. It need have no symbols. */
bool cython_name_is_in(struct module *module);
/**
 * For a module of Cython's that has no symbols: the `def` whose wrapper starts at `entry`. The name
 * is without its module and its class.
 */
bool cython_name_of_entry(struct module *module, uint64_t entry, struct cython_name *ret);
