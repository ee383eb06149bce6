/**
 * Before gdb 13, all scripts are read into one buffer. A hook that sources a file thus overwrites
 * the arguments of its command, if that is a line of a script. So a file gets one more line at its
 * end: the line that sourced it, as a comment, which puts those arguments back.
 */
#pragma once

#include <stdio.h>

void script_lines_guard(void);

/** As getc(). */
int script_lines_next(FILE *stream);
