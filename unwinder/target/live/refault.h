/**
 * A thread that faults again and again is nearly always stopped at the fault, whatever it does in
 * between: once it is traced, the signal stops it. So only following it shows how it gets there.
 */
#pragma once

enum refault {
    REFAULT_RETURNS, // the signal's handler returns, and the thread then takes that signal again
    REFAULT_NOT_SEEN,
    REFAULT_REFUSED, // the thread cannot be traced
};

enum refault refault_follow(int tid, int number);
