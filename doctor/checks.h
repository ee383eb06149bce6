/** Whether cuda-gdb could attach to a process and, if not, why. */
#pragma once

#include "doctor/subject.h"
#include "unwinder/support/buffer.h"

enum check_status { CHECK_OK, CHECK_SKIPPED, CHECK_WARNING, CHECK_BLOCKER };

struct check {
    enum check_status status;
    struct buffer detail; // the values that were seen
    const char *fix;      // for a shell; may be NULL
    bool kills;           // an attach would end the process
    const char *tmpdir;   // what the debugger's TMPDIR should be, if it is not
};

/** Add a sentence. The gravest status so far stands, with its fix, which may be NULL. */
void check_say(struct check *check, enum check_status status, const char *fix, const char *format,
               ...) PRINTF_LIKE(4);

/** Append its lines of text. */
void check_format(const char *id, const struct check *check, struct buffer *out);

const char *check_status_name(enum check_status status);

typedef void check_function(const struct subject *subject, struct check *ret);

check_function check_ptrace, check_tmpdir, check_open_files, check_memory, check_processes,
    check_driver, check_backend, check_mps, check_checkpoint, check_watchdog, check_debugger,
    check_core_dumps;

struct check_entry {
    const char *id;
    check_function *run;
    bool before_attach; // the launcher runs it
};

enum { CHECK_COUNT = 12, CHECK_TIME_MS = 1500 };
extern const struct check_entry checks[CHECK_COUNT];
