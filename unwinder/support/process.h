/** This process's own descriptors, clock and processors. */
#pragma once

#include <stdint.h>

/** Close every descriptor but `kept`; a standard one becomes /dev/null. */
void process_keep_only(int kept);

int64_t process_now_ms(void);

/** Those that it may run on. */
int process_count_processors(void);
