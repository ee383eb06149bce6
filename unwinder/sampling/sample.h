/** What one sample tells of a thread of a live process, to compare with the next sample. */
#pragma once

#include "unwinder/capture/state/state.h"

struct sample {
    enum doing doing;
    bool is_held;        // by us, which made it sleep and wake once more
    bool is_stopped;     // by a signal, before we came
    bool is_in_bytecode; // its innermost frame is the eval loop
    long sleeps;         // how often it has blocked
    uint64_t time_used;  // of the processor, in nanoseconds

    // Hashes.
    uint64_t python_frames; // with the instruction that each is at
    uint64_t variables;     // which objects the innermost frames have
    uint64_t users_state;   // its Python lines, and the objects that the user's own frames have
    uint64_t native_state;  // its registers and its stack, inside the innermost Python frame

    /** The native frames, from the innermost, that are not the interpreter's or a caller's of it.
     */
    size_t foreign_frames;
    uint64_t python_return; // where it would come back to the eval loop; 0 if nowhere
};

/** While the target is held. */
void sample_take(struct capture *capture, const struct thread *thread, struct sample *ret);

/** Whether the module is the C library, or the kernel's own code. It may be NULL. */
bool sample_is_system_code(const struct module *module);
