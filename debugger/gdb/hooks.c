#include "debugger/gdb/hooks.h"

#include <string.h>

static const struct {
    const char *action; // one command or several
    const char *hooks;  // comma-separated
    bool wakes;         // it is set at the start, and loads the rest of the script
} groups[] = {
    {"_pyframes-show-anew", "hook-backtrace", true},
    {"_pyframes-show",
     "info hook-stack,hook-frame,hook-up,hook-down,"
     "hook-select-frame,select-frame hook-level,frame hook-level,frame hook-function,"
     "select-frame hook-function,"
     "frame hook-apply,frame apply hook-all,frame apply hook-level,hook-interpreter-exec",
     false},
    // With Python frames in place, these would run to a virtual address, or write one.
    {"_pyframes-before-resuming resume", "hook-nexti,hook-stepi,hook-signal", false},
    {"_pyframes-before-resuming resume\n_pyframes-unload-if-many", "hook-continue", false},
    {"_pyframes-before-jump", "hook-jump", false},
    {"_pyframes-set $pyframes_refused 0\n_pyframes-refuse-in-python return\n_pyframes-hide",
     "hook-return", false},
    {"_pyframes-before-resuming next", "hook-next", false},
    {"_pyframes-before-resuming step", "hook-step", false},
    {"_pyframes-before-resuming finish", "hook-finish", false},
    {"_pyframes-before-until until", "hook-until", false},
    {"_pyframes-before-until advance", "hook-advance", false},
    {"_pyframes-before-break", "hook-break,hook-tbreak,hook-dprintf", true},
    {"_pyframes-before-condition", "hook-condition", false},
    {"_pyframes-tidy", "info hook-breakpoints,info hook-watchpoints,save hook-breakpoints", false},
    {"_pyframes-leave", "hook-quit", false},
    {"_pyframes-set $pyframes_watching 0\n_pyframes-show-again\n_pyframes-route 0\n_pyframes-hide",
     "hook-watch,hook-rwatch,hook-awatch", false},
    {"_pyframes-hide",
     "hook-kill,hook-disconnect,hook-reverse-finish,"
     "hook-reverse-next,hook-reverse-step,hook-reverse-nexti,hook-reverse-stepi,"
     "hook-reverse-continue",
     false},
    {"_pyframes-end-watch", "hookpost-watch", false},
    {"_pyframes-before-line", "info hook-line", false},
    {"_pyframes-end-heading",
     "info hook-registers,hook-disassemble,hook-x,set print hook-address,set print hook-frame-info",
     false},
    {"_pyframes-show-again",
     "hookpost-rwatch,hookpost-awatch,hookpost-return,"
     // `watch` or `return` may have failed, and so not have run its hook.
     "hook-list",
     false},
    {"_pyframes-show-values", "info hook-locals,info hook-args", false},
    {"_pyframes-show-values\n_pyframes-route 1", "hook-print,hook-output,hook-call", false},
    {"_pyframes-route 1", "set hook-variable", false},
    {"_pyframes-route 0", "hook-printf", false},
    {"_pyframes-after-display", "hookpost-display", false},
    {"_pyframes-name-threads", "info hook-threads", false},
    {"_pyframes-show-again\n_pyframes-route 1", "hook-display", false},
    {"_pyframes-note-change", "hookpost-set,set hookpost-variable", false},
    {"_pyframes-before-info-frame",
     "info hook-frame,info frame hook-level,info frame hook-function", false},
    {"_pyframes-follow-selection",
     "info hookpost-frame,info frame hookpost-level,info frame hookpost-function,"
     "hookpost-up,hookpost-down,hookpost-frame,frame hookpost-level,frame hookpost-function,"
     "hookpost-select-frame,select-frame hookpost-level,select-frame hookpost-function",
     false},
    {"_pyframes-end-heading\n_pyframes-stop-trusting", "hook-thread,hook-inferior", false},
    {"_pyframes-before-running", "hook-run,hook-start,hook-starti", false},
    {"_pyframes-after-running", "hookpost-run,hookpost-start", false},
    {"_pyframes-before-new-target\n_pyframes-set $pyframes_attaching 1", "hook-attach", true},
    {"_pyframes-before-new-target",
     "hook-detach,hook-file,hook-core-file,target hook-core,target hook-remote,"
     "target hook-extended-remote",
     false},
    {"_pyframes-after-new-target", "hookpost-core-file,target hookpost-core", true},
    {"_pyframes-claim-commands", "hookpost-file,hookpost-sharedlibrary", false},
    {"_pyframes-claim-commands\n_pyframes-source py-help", "hook-help,hook-apropos", false},
    {"_pyframes-forget-files", "hook-nosharedlibrary,set hook-solib-search-path", false},
    {"_pyframes-before-setting", "hook-define,set hook-sysroot", false},
    {"_pyframes-forget-symbols", "hook-symbol-file,hook-remove-symbol-file", false},
    {"_pyframes-note-breakpoint", "hookpost-break,hookpost-tbreak,hookpost-hbreak,hookpost-dprintf",
     true},
    {"_pyframes-on-stop", "hook-stop", true},
    {"_pyframes-set $pyframes_quiet 0\n_pyframes-set $pyframes_eager "
     "1\n_pyframes-hide\n_pyframes-ask-safely new-ui nothing\n_pyframes-show-if-eager",
     "hook-new-ui", true},
    {"_pyframes-before-reader-load", "hook-jit-reader-load", true},
    {"_pyframes-before-reader-unload", "hook-jit-reader-unload", true},
};

/** The body that `show user` printed for a command, or "". */
static const char *body_of(struct request *request, const char *listing, const char *name)
{
    AUTO_FREE char *heading = memory_printf("User command \"%s\":\n", name);
    const char *start = strstr(listing, heading);
    if (!start)
        return "";
    start += strlen(heading);
    const char *end = strstr(start, "User command \"");
    return request_plain(
        request, arena_copy(&request->arena, start, end ? (size_t)(end - start) : strlen(start)),
        '\n');
}

void hooks_install(struct request *request, bool only_wakers)
{
    const char *listing = request_section(request, "user");
    AUTO_BUFFER struct buffer definitions = {0};
    for (size_t i = 0; i < COUNT_OF(groups); i++) {
        char *rest =
            !only_wakers || groups[i].wakes ? arena_strdup(&request->arena, groups[i].hooks) : NULL;
        for (const char *name; (name = strsep(&rest, ","));) {
            const char *body = body_of(request, listing, name);
            const char *last = strrchr(groups[i].action, '\n');
            if (!strstr(body, last ? last + 1 : groups[i].action))
                buffer_printf(&definitions, "define %s\n%s%s\n%s\nend\n", name,
                              only_wakers && strcmp(name, "hook-stop") != 0 ? "_pyframes-wake\n"
                                                                            : "",
                              groups[i].action, body);
        }
    }
    // Inside `if`, a command is replaced without a question.
    if (definitions.size)
        buffer_printf(&request->reply, "if 1\n%send\n", definitions.data);
}
