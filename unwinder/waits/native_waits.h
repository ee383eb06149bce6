/** Waits in the C library and in OpenMP. glibc's layouts and musl's are known. */
#pragma once

#include "unwinder/capture/state/state.h"
#include "unwinder/waits/waits_futex.h"

bool native_waits_is_libc(const struct module *module);
bool native_waits_is_musl(const struct module *module);

/** Whether the thread is in the C library, in a function that has `word` in its name. */
bool native_waits_is_in(struct capture *capture, const struct thread *thread, const char *word);

/** For a thread that sleeps on the futex, while the target is held. */
void native_waits_read(struct capture *capture, struct thread *thread, const struct futex *futex);
/** For a thread on a futex of no other kind: a future, a condition variable or a semaphore. */
void native_waits_read_notification(struct capture *capture, struct thread *thread,
                                    const struct futex *futex);
