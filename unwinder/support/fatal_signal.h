/** The signal that ended a process, that stopped it in a debugger, or that a handler swallowed. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/** What the program's own handler has made of a fault. */
enum handling {
    HANDLING_NONE,
    HANDLING_STUCK,   // it has not returned
    HANDLING_RETURNS, // to the same fault, again and again
    HANDLING_EXITS,
};

struct fatal_signal {
    int number; // 0 if there was none
    int tid;
    int code;   // si_code: above 0 if the kernel raised it
    int sender; // the pid that sent it; 0 if unknown
    bool has_address;
    uint64_t address;
    int64_t time; // in microseconds since 1970; 0 unless it was seen to come
    enum handling handling;
    uint64_t pc; // at which that handler interrupted the thread; 0 if unknown
};
