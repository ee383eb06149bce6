/** The code that the debugger has files for, and so can unwind. Listing it anew is slow. */
#pragma once

#include "debugger/frames/splice/splice.h"
#include "debugger/gdb/request.h"

struct known_objfiles {
    struct arena arena;
    VECTOR(struct mapping) code;
    bool misreads_relr;

    // What it was listed for.
    int inferior, pid; // pid is 0 unless the process is on this machine
    const char *sysroot;
};

/** From a request that lists the debugger's files. `snapshot` may be NULL. */
void known_objfiles_update(struct known_objfiles *objfiles, struct request *request,
                           const struct capture *capture);

/** Whether a request that does not list them is about the same process, which is still traced. */
bool known_objfiles_are_for(const struct known_objfiles *objfiles, struct request *request);

/** Whether it has the file of every frame. If not, the debugger may have loaded one since. */
bool known_objfiles_cover(const struct known_objfiles *objfiles, const struct capture *capture);

/** For struct splice_options, with a struct known_objfiles as the context. */
enum objfile_state known_objfiles_state(const struct native_frame *frame, void *context);
