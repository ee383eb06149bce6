/** NVIDIA's libraries, as the dynamic loader would find them for the subject. */
#pragma once

#include "doctor/subject.h"
#include "unwinder/support/memory.h"

struct library {
    const char *path;    // as the subject knows it
    const char *version; // such as "550.54.15"; NULL if unknown
};

struct libraries {
    VECTOR(struct library) list;
};

/** The libraries that the subject has mapped whose names start with `prefix`. */
void libraries_mapped(const struct subject *subject, const char *prefix, struct libraries *ret);

/** The different files called `name`, in the loader's order. `opener`, unless NULL, is the library
 * that asks. */
void libraries_on_path(const struct subject *subject, const char *name, const char *opener,
                       struct libraries *ret);

/** The first such number in `text`, or NULL. */
const char *libraries_version_in(struct arena *arena, const char *text);
