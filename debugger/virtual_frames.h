/**
 * The function that each Python frame is to the debugger. Loading a symbol file is slow, so a frame
 * gets the function of an earlier one that differed only in its numbers, and those are rewritten in
 * the file, which the debugger has mapped.
 */
#pragma once

#include "debugger/request.h"
#include "unwinder/capture/snapshot.h"
#include "unwinder/target/target.h"

/** A Python frame, in terms that hold from one snapshot of a stop to the next. */
struct virtual_place {
    int tid;
    size_t depth; // SIZE_MAX for no frame
};

struct virtual_frames {
    struct arena arena;
    struct address_map functions; // that the debugger has, by their shape
    VECTOR(struct loaded_file *) files;
    uint64_t tag;     // of the newest file; the script has the same once it has loaded that
    uint64_t context; // a hash of what they were all made for

    struct buffer pcs;  // a uint64_t for each Python frame of the last snapshot, in its order
    struct buffer tids; // and an int
};

/**
 * Give each Python frame of the snapshot a pc. If any needs a new function, this sends a file that
 * the reply must load, and `frames->tag` changes. `*used` counts the virtual addresses taken.
 */
void virtual_frames_update(struct virtual_frames *frames, const struct request *request,
                           const struct target *target, const struct snapshot *snapshot,
                           uint64_t *used);

/** Take it that the debugger has none of the files. */
void virtual_frames_forget(struct virtual_frames *frames);

/** The pc of Python frame number `index`, counting through all stacks; UINT64_MAX if it has none.
 */
uint64_t virtual_frames_pc(const struct virtual_frames *frames, size_t index);

struct virtual_place virtual_frames_place_of(const struct virtual_frames *frames, uint64_t pc);
/** UINT64_MAX if there is no such frame. */
uint64_t virtual_frames_pc_at(const struct virtual_frames *frames, struct virtual_place place);
