/** The signal that ended a process, or that stopped it in a debugger. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct fatal_signal {
    int number; // 0 if there was none
    int tid;
    int code;   // si_code: above 0 if the kernel raised it
    int sender; // the pid that sent it; 0 if unknown
    bool has_address;
    uint64_t address;
};
