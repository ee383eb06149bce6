/** Where in the user's own code a thread is. */
#pragma once

#include "unwinder/snapshot/snapshot.h"

/**
 * The frame that a place_search finds among the Python, Numba and Cython frames, from `first` or,
 * if that is NULL, from the innermost. NULL if there is none.
 */
const struct frame *place_of_user(const struct stack *stack, const struct frame *first);
/** The same among Python frames alone. */
const struct frame *place_of_python_caller(const struct stack *stack, const struct frame *first);

/** From the least likely to be the user's to the most. */
enum place_owner { OWNER_NONE, OWNER_PYTHON, OWNER_FRAMEWORK, OWNER_PACKAGE, OWNER_USER };

enum { PLACE_MAX_PACKAGES = 8 };

/**
 * Finds the innermost frame that is no library's. With none, the program is itself installed: it
 * is the outermost package that is not a well-known framework. A zeroed search is at its start.
 */
struct place_search {
    const void *found; // NULL if there was no frame
    enum place_owner owner;

    struct {
        const char *path; // of a file in it
        size_t length;    // of the part of that which names the package
        const void *innermost;
    } packages[PLACE_MAX_PACKAGES];
    size_t package_count;
};

/**
 * Give the search a frame, innermost first, until this returns true. `library` is the file of
 * compiled code, and NULL for Python's. `written.function` and `written.file` may be NULL.
 */
bool place_search_ends_at(struct place_search *search, const void *frame,
                          struct frame_source written, const char *library);

/** Whether the file is of a server or a task runner, which calls the user's code in workers. */
bool place_is_in_server(const char *path);

/** Whether native code only passes a call on, or is what any program calls. Either may be NULL. */
bool place_is_common_code(const char *library, const char *function);
