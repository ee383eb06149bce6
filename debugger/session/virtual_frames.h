/**
 * The function that each virtual frame is to the debugger. Loading a symbol file is slow, so a
 * frame keeps the function that it had while its variables keep their types. Their values are
 * rewritten in the file, which the debugger has mapped.
 */
#pragma once

#include "debugger/session/frame_files.h"
#include "debugger/values/captions.h"
#include "debugger/values/followers.h"

/** A virtual frame, in terms that hold from one snapshot of a stop to the next. */
struct virtual_place {
    int tid;
    size_t depth; // SIZE_MAX for no frame
};

struct virtual_frames {
    struct arena arena;
    struct address_map functions; // that the debugger has, by what they say
    struct frame_files files;
    struct followers followers;
    uint64_t context; // a hash of what they were all made for

    // The captions outlast the files that are forgotten.
    struct captions captions;
    struct class_names class_names;
    struct buffer pcs;  // a uint64_t for each virtual frame of the last snapshot, in its order
    struct buffer tids; // and an int
};

/** How the debugger uses variables. */
struct virtual_use {
    int debugger_version;
    bool hides_addresses;
    bool may_unload; // as in `struct session`
    struct parking *parking;
    const struct parked_threads *parked;
};

/**
 * Give each virtual frame of the capture a pc, and each object in a native frame its caption. If
 * any needs a new symbol, this sends it, and the reply needs frame_files_load().
 * `*used` counts the virtual addresses taken.
 */
void virtual_frames_update(struct virtual_frames *frames, struct request *request,
                           struct capture *capture, struct virtual_use use, uint64_t *used);

/** There are none to show, so no variable has a value and no object a caption. */
void virtual_frames_clear(struct virtual_frames *frames);

/** Make the reply unload their files. Nothing of the debugger's may be using those. */
void virtual_frames_unload(struct virtual_frames *frames, struct request *request);

/** Take it that the debugger may have none of the files. */
void virtual_frames_forget(struct virtual_frames *frames);

/** The pc of virtual frame `index`, counting through all stacks; UINT64_MAX if none. */
uint64_t virtual_frames_pc(const struct virtual_frames *frames, size_t index);

struct virtual_place virtual_frames_place_of(const struct virtual_frames *frames, uint64_t pc);
/** UINT64_MAX if there is no such frame. */
uint64_t virtual_frames_pc_at(const struct virtual_frames *frames, struct virtual_place place);
