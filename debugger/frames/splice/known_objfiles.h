/** The code that the debugger has files for, and so can unwind. Listing it is slow, so it is kept.
 */
#pragma once

#include "debugger/frames/splice/splice.h"
#include "debugger/gdb/request.h"

struct sight {
    struct arena arena;
    VECTOR(struct mapping) code;
    bool misreads_relr;

    // What it was listed for.
    int inferior, pid; // pid is 0 unless the process is on this machine
    const char *sysroot;
};

/** From a request that lists the debugger's files. `snapshot` may be NULL. */
void sight_update(struct sight *sight, struct request *request, const struct capture *capture);

/** Whether a request that does not list them is about the same process, which is still traced. */
bool sight_is_for(const struct sight *sight, struct request *request);

/** Whether it has the file of every frame. If not, the debugger may have loaded one since. */
bool sight_covers(const struct sight *sight, const struct capture *capture);

/** For struct splice_options, with a struct sight as the context. */
enum splice_sight sight_of(const struct native_frame *frame, void *context);
