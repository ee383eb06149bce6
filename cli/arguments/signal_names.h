/** The signals that can ask `run` for a report. */
#pragma once

/** A name, with or without SIG, or a number. 0 if it is none of them. */
int signal_names_parse(const char *text);

/** "SIGTERM", or "signal 34". The caller frees it. */
char *signal_names_print(int number);
