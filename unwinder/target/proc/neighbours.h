/** The processes of this machine, and what they have open. Each part is read when first needed. */
#pragma once

#include "unwinder/support/address_map.h"
#include "unwinder/support/buffer.h"

struct neighbour {
    int pid;
    bool is_unreadable; // we may not read its descriptors

    bool has_family;
    int parent, group;
    bool has_exited;
    const char *name; // with the family; may be NULL
};

/** One of the descriptors that refer to something. */
struct opening {
    int pid, tid, number; // /proc has it under `tid`
    int access;           // of a pipe: O_RDONLY, O_WRONLY or O_RDWR
    const struct opening *next;
};

/** Leave it zero at first. The caller frees the arena. */
struct neighbours {
    struct arena arena;
    VECTOR(struct neighbour) list;
    struct address_map by_pid, openings;
    VECTOR(struct neighbour *) hidden; // those that may have descriptors that were not read
    bool has_openings;
    size_t descriptors;
};

/**
 * Read them all now, for the readers that are about to be forked: a search by each would take the
 * square of their number. With `is_wanted` false, drop what was read.
 */
void neighbours_share(bool is_wanted);
/** What was shared, if it has the process and, given a `link`, that descriptor; else NULL. */
struct neighbours *neighbours_shared(int pid, int number, const char *link);

/** Fill in `list`, with each one's family. */
void neighbours_list(struct neighbours *neighbours);
/** As its `comm` has it; NULL if unknown. */
const char *neighbours_name(struct neighbours *neighbours, int pid);
/** Whether `pid` is below `ancestor` in the tree of processes. */
bool neighbours_is_under(struct neighbours *neighbours, int pid, int ancestor);

/**
 * The descriptors whose link in /proc is `link`. Only the last part of a path is compared, because
 * the rest depends on the process's mounts.
 */
const struct opening *neighbours_openings(struct neighbours *neighbours, const char *link);

/**
 * Whether a process whose descriptors were not read may have inherited one together with `pid`, or
 * from it.
 */
bool neighbours_may_hide_sharer(struct neighbours *neighbours, int pid);
