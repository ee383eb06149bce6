/** The state of one repr, and the steps that all its forms share. */
#pragma once

#include "unwinder/cpython/object.h"
#include "unwinder/cpython/repr/repr_limits.h"

struct printer {
    struct cpython *py;
    const struct repr_limits *limits;
    struct buffer *out;
    size_t end;                    // of the room in `out`
    uint64_t path[REPR_MAX_DEPTH]; // the containers that are being printed
    int depth, instance_depth;
    void (*print)(struct printer *printer, uint64_t object); // an object of any type
};

/** Start an item of a container. Fails, having written "...", if there is no room for it. */
bool printer_start_item(struct printer *printer, size_t *count);

bool printer_is_inside(const struct printer *printer, uint64_t object);
/** Go into a container. Fails, having written "...", in a cycle and at the limit of depth. */
bool printer_enter(struct printer *printer, uint64_t object);
void printer_leave(struct printer *printer);
/** Print the one object that `holder` has in it. */
void printer_held(struct printer *printer, uint64_t holder, uint64_t object);

/** Take back the text from `start` on. It still counts towards the limit. */
void printer_discard(struct printer *printer, size_t start);

/** `name` may be NULL. */
void printer_name(struct printer *printer, const char *name);
/** A type's name, after that of its module. */
void printer_qualified_name(struct printer *printer, const struct object_type *type);
/** End a form in angle brackets with " at ADDRESS>". */
void printer_close_at(struct printer *printer, uint64_t address);
