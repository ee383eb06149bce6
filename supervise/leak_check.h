/**
 * LeakSanitizer, which AddressSanitizer includes, stops a program's threads by ptrace as it exits.
 * That fails, and fails the program, if they are already traced.
 */
#pragma once

#include <stdbool.h>

/** Whether the process has the sanitizer and has not turned it off. */
bool leak_check_is_planned(int pid);

/** Whether the thread, stopped at a system call, is starting the sanitizer's own tracer. */
bool leak_check_is_starting(int tid);
