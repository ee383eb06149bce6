/**
 * gdb reads a script with two system calls for each byte: it takes the stream's buffer away, and
 * waits for input each time. A regular file needs neither.
 */
#pragma once

void script_buffers_start(void);
