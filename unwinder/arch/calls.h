/** The system calls in which a thread may wait, on any processor. */
#pragma once

#include "unwinder/arch/arch.h"

/** Calls of one kind have the arguments that matter in the same places. */
enum call_kind {
    CALL_FUTEX,
    CALL_RESUMED, // the kernel is going on with a futex, a poll() or a sleep
    CALL_SLEEP,
    CALL_YIELD,
    CALL_POLL,  // with a timeout in milliseconds
    CALL_PPOLL, // with a pointer to one
    CALL_SELECT,
    CALL_EPOLL,
    CALL_READ,
    CALL_WRITE,
    CALL_RECEIVE,
    CALL_SEND,
    CALL_ACCEPT,
    CALL_CONNECT,
    CALL_WAIT4,
    CALL_WAITID,
    CALL_FLOCK,
    CALL_FCNTL,
    CALL_IOCTL,
    CALL_ON_DESCRIPTOR, // any other whose first argument is a file's descriptor
    CALL_ON_PATH,
    CALL_ON_PATH_AT, // a folder's descriptor, and then a path
};

struct call_type {
    const char *name;
    enum call_kind kind;
    int x86_64, aarch64; // its numbers; ARCH_NO_SYSTEM_CALL where there is no such call
};

/** NULL for a call that is not known. */
const struct call_type *calls_by_number(const struct arch *arch, int number);
/** `name` must be that of a known call. */
const struct call_type *calls_by_name(const char *name);
