#include "debugger/frames/splice/known_objfiles.h"

#include <string.h>

#include "debugger/gdb/debuggee.h"
#include "unwinder/image/module_files.h"
#include "unwinder/support/text.h"

enum { FIRST_GDB_WITH_RELR = 12, SECTION_RELR = 19 };

void sight_update(struct sight *sight, struct request *request, const struct capture *capture)
{
    arena_deinit(&sight->arena);
    *sight = (struct sight){.misreads_relr = request->debugger_version < FIRST_GDB_WITH_RELR,
                            .inferior = request->inferior};
    if (capture && capture->target->is_local_process)
        sight->pid = capture->target->pid;
    sight->sysroot = arena_strdup(&sight->arena, request_section(request, "sysroot"));
    // `info target` has lines of the form "START - END is NAME in FILE".
    char *rest = request_section(request, "files");
    for (char *line; (line = strsep(&rest, "\n"));) {
        struct mapping section = {.start = strtoull(line, &line, 16)};
        section.end = text_starts_with(line, " - ") ? strtoull(line + 3, &line, 16) : 0;
        if (text_starts_with(line, " is .") && strstr(line, "text"))
            *vector_push(&sight->arena, &sight->code) = section;
    }
}

bool sight_is_for(const struct sight *sight, struct request *request)
{
    return sight->pid && sight->inferior == request->inferior &&
           strcmp(sight->sysroot, request_section(request, "sysroot")) == 0 &&
           debuggee_is_traced(sight->pid);
}

static bool has_code_at(const struct sight *sight, uint64_t address)
{
    vector_each (section, &sight->code)
        if (address >= section->start && address < section->end)
            return true;
    return false;
}

bool sight_covers(const struct sight *sight, const struct capture *capture)
{
    if (!capture || !sight->pid || capture->target->pid != sight->pid)
        return false;
    vector_each (thread, &capture->threads)
        vector_each (frame, &thread->native.frames)
            if (frame->module && !frame->module->jit && !has_code_at(sight, frame->instruction))
                return false;
    return true;
}

enum splice_sight sight_of(const struct native_frame *frame, void *context)
{
    const struct sight *sight = context;
    if (frame->is_signal && sight->misreads_relr &&
        module_has_section_type(frame->module, SECTION_RELR))
        return SIGHT_MISREAD;
    return has_code_at(sight, frame->instruction) ? SIGHT_CLEAR : SIGHT_NONE;
}
