#include "cli/worker/hooks.h"

#include <string.h>

#include "unwinder/support/text.h"

static const struct {
    const char *action;
    const char *hooks; // comma-separated
} groups[] = {
    {"pyframes-show",
     "hook-backtrace,info hook-stack,hook-frame,info hook-frame,hook-up,hook-down,"
     "hook-select-frame,select-frame hook-level,frame hook-level,frame hook-function,"
     "frame hook-apply,frame apply hook-all,frame apply hook-level,hook-interpreter-exec"},
    // With Python frames in place, these would run to a virtual address, or write one.
    {"pyframes-before-resuming",
     "hook-finish,hook-next,hook-step,hook-nexti,hook-stepi,hook-until,hook-advance,hook-continue,"
     "hook-jump,hook-signal"},
    {"pyframes-hide",
     "hook-return,hook-watch,hook-rwatch,hook-awatch,hook-kill,hook-disconnect,hook-reverse-finish,"
     "hook-reverse-next,hook-reverse-step,hook-reverse-nexti,hook-reverse-stepi,"
     "hook-reverse-continue"},
    {"pyframes-before-running", "hook-run,hook-start,hook-starti"},
    {"pyframes-before-attaching", "hook-attach"},
    {"pyframes-before-new-target",
     "hook-detach,hook-file,hook-core-file,target hook-core,target hook-remote,"
     "target hook-extended-remote"},
    {"pyframes-after-new-target", "hookpost-core-file,target hookpost-core"},
    {"pyframes-claim-commands", "hookpost-file,hookpost-sharedlibrary"},
    {"pyframes-note-breakpoint", "hookpost-break,hookpost-tbreak,hookpost-hbreak,hookpost-dprintf"},
    {"pyframes-stopped", "hook-stop"},
    {"pyframes-new-ui", "hookpost-new-ui"},
    {"pyframes-before-reader-load", "hook-jit-reader-load"},
    {"pyframes-before-reader-unload", "hook-jit-reader-unload"},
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

void hooks_install(struct request *request)
{
    const char *listing = request_section(request, "user");
    for (size_t i = 0; i < COUNT_OF(groups); i++) {
        char *rest = arena_strdup(&request->arena, groups[i].hooks);
        for (const char *name; (name = strsep(&rest, ","));) {
            const char *body = body_of(request, listing, name);
            // Inside `if`, a command is replaced without a question.
            if (!strstr(body, groups[i].action))
                buffer_printf(&request->reply, "if 1\ndefine %s\n%s\n%s\nend\nend\n", name,
                              groups[i].action, body);
        }
    }
}
