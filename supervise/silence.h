/**
 * Telling when the traced processes have stopped printing. Their output does not pass through us,
 * as that would change their terminal and their buffering: inotify says when it is written to.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct silence {
    int64_t length; // in milliseconds
    int events;     // the inotify descriptor; -1 if the output cannot be watched
    int64_t last_output, next_check;
    uint64_t bytes_written; // by the traced processes, to anything
    bool is_reported;
    bool follows_report; // the last output may have been a report of ours
};

/** Watch what are now the standard output and error of process `command`. */
void silence_start(struct silence *silence, int command, double seconds);

/** Whether a silence has become long enough. Each is told once. */
bool silence_is_due(struct silence *silence);

/** Call these around a report, so that it is not taken for output. */
void silence_pause(struct silence *silence);
void silence_resume(struct silence *silence);
