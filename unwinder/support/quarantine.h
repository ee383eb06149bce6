/**
 * libdw and libelf can crash or hang on a damaged file. A reader says which file it is in. If it
 * then crashes or stalls, that file is put in quarantine, and the reader starts again without it.
 */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { QUARANTINE_MAX_FILES = 32 };

struct quarantined_file {
    uint64_t key;
    bool has_stalled;      // or else it crashed the reader
    char detail[PATH_MAX]; // as it was given
};

/** Without pointers, so that it can be handed to the next reader as bytes. */
struct quarantine {
    size_t count;
    struct quarantined_file files[QUARANTINE_MAX_FILES];
};

/**
 * Watch this process. `restart` is called in a signal handler, once a bad file has been added to
 * `quarantine`, and must not return. PYFRAMES_TIMEOUT sets how long a file may take.
 */
void quarantine_watch(struct quarantine *quarantine, void (*restart)(void));

/** An empty one that is shared with the children made after this; NULL if there is no room. */
struct quarantine *quarantine_share(void);
/** `shared` may be NULL. */
void quarantine_unshare(struct quarantine *shared);
/** In such a child: watch it, and end it at a bad file. Its parent then sees `count` grow. */
void quarantine_watch_child(struct quarantine *shared);

/**
 * Go on in a child that is watched. If it meets a bad file, another goes on from here in its
 * place. This process ends as the last child does.
 */
void quarantine_fork_reader(void);

/** NULL unless the file with that key is in quarantine. */
const struct quarantined_file *quarantine_find(uint64_t key);

/** A stretch of work inside one file. They nest. */
struct quarantine_scope {
    uint64_t key;
    const char *const *detail; // `*detail` may be NULL, and may change meanwhile
    const struct quarantine_scope *outer;
};

void quarantine_enter(struct quarantine_scope *scope, uint64_t key, const char *const *detail);
void quarantine_leave(const struct quarantine_scope *scope);

/** The time between these two is spent waiting for a debugger or a server, and does not count. */
void quarantine_pause(void);
void quarantine_resume(void);
