#include "doctor/checks.h"

#include <sys/param.h>

#include "unwinder/support/text.h"

const struct check_entry checks[CHECK_COUNT] = {
    {"ptrace", check_ptrace, true},         {"tmpdir", check_tmpdir, true},
    {"open-files", check_open_files, true}, {"memory", check_memory, true},
    {"processes", check_processes, true},   {"driver", check_driver, true},
    {"backend", check_backend, true},       {"mps", check_mps, true},
    {"checkpoint", check_checkpoint, true}, {"watchdog", check_watchdog, true},
    {"debugger", check_debugger, false},    {"core-dumps", check_core_dumps, false},
};

void check_say(struct check *check, enum check_status status, const char *fix, const char *format,
               ...)
{
    AUTO_FREE char *text = MEMORY_FORMAT(format);
    buffer_printf(&check->detail, "%s%s.", check->detail.size ? " " : "", text);
    if (fix && (status > check->status || !check->fix))
        check->fix = fix;
    check->status = MAX(check->status, status);
}

const char *check_status_name(enum check_status status)
{
    static const char *const names[] = {[CHECK_OK] = "ok",
                                        [CHECK_SKIPPED] = "skipped",
                                        [CHECK_WARNING] = "warning",
                                        [CHECK_BLOCKER] = "blocker"};
    return names[status];
}

void check_format(const char *id, const struct check *check, struct buffer *out)
{
    buffer_printf(out, "%-7s %s: ", check_status_name(check->status), id);
    text_append_escaped(out, buffer_text(&check->detail));
    if (check->fix) {
        buffer_puts(out, "\n        fix: ");
        text_append_escaped(out, check->fix);
    }
    buffer_putc(out, '\n');
}
