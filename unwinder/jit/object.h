/** An object file that LLVM has loaded: relocatable ELF whose sections carry their addresses. */
#pragma once

#include "unwinder/image/module.h"

enum { JIT_OBJECT_MAX_SIZE = 256 << 20 };

struct jit_object {
    const char *original; // as the JIT registered it
    size_t size;
    uint64_t hash;
};

/** Make a module of a copy of `image`, relocated so that libdw can read it. NULL if it is bad. */
struct module *jit_object_open(struct target *target, const void *image, size_t size);

typedef void jit_place_visitor(uint64_t place, const char *symbol, void *context);
/** The name to give a debugger for a symbol, or NULL to leave it as it is. */
typedef const char *jit_namer(struct module *module, const char *symbol, void *context);

/** Call `visit` with each address in the code that linking changes. */
void jit_object_each_linked_place(struct module *module, jit_place_visitor *visit, void *context);
/** The code at `address` as it was before linking; NULL if the object does not have it all. */
const void *jit_object_code(struct module *module, uint64_t address, size_t size);

/** The original image, but with its functions renamed. */
void jit_object_write_readable(struct module *module, jit_namer *namer, void *context,
                               struct buffer *ret);
