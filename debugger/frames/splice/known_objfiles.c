#include "debugger/frames/splice/known_objfiles.h"

#include <string.h>

#include "debugger/gdb/debuggee.h"
#include "unwinder/image/module_files.h"
#include "unwinder/support/text.h"

enum { FIRST_GDB_WITH_RELR = 12, SECTION_RELR = 19 };

void known_objfiles_update(struct known_objfiles *objfiles, struct request *request,
                           const struct capture *capture)
{
    arena_deinit(&objfiles->arena);
    *objfiles =
        (struct known_objfiles){.misreads_relr = request->debugger_version < FIRST_GDB_WITH_RELR,
                                .inferior = request->inferior};
    if (capture && capture->target->is_local_process)
        objfiles->pid = capture->target->pid;
    objfiles->sysroot = arena_strdup(&objfiles->arena, request_section(request, "sysroot"));
    // `info target` has lines of the form "START - END is NAME in FILE".
    char *rest = request_section(request, "files");
    for (char *line; (line = strsep(&rest, "\n"));) {
        struct mapping section = {.start = strtoull(line, &line, 16)};
        section.end = text_starts_with(line, " - ") ? strtoull(line + 3, &line, 16) : 0;
        if (text_starts_with(line, " is .") && strstr(line, "text"))
            *vector_push(&objfiles->arena, &objfiles->code) = section;
    }
}

bool known_objfiles_are_for(const struct known_objfiles *objfiles, struct request *request)
{
    return objfiles->pid && objfiles->inferior == request->inferior &&
           strcmp(objfiles->sysroot, request_section(request, "sysroot")) == 0 &&
           debuggee_is_traced(objfiles->pid);
}

static bool has_code_at(const struct known_objfiles *objfiles, uint64_t address)
{
    vector_each (section, &objfiles->code)
        if (address >= section->start && address < section->end)
            return true;
    return false;
}

bool known_objfiles_cover(const struct known_objfiles *objfiles, const struct capture *capture)
{
    if (!capture || !objfiles->pid || capture->target->pid != objfiles->pid)
        return false;
    vector_each (thread, &capture->threads)
        vector_each (frame, &thread->native.frames)
            if (frame->module && !frame->module->jit && !has_code_at(objfiles, frame->instruction))
                return false;
    return true;
}

enum objfile_state known_objfiles_state(const struct native_frame *frame, void *context)
{
    const struct known_objfiles *objfiles = context;
    if (frame->is_signal && objfiles->misreads_relr &&
        module_has_section_type(frame->module, SECTION_RELR))
        return OBJFILE_MISREAD;
    return has_code_at(objfiles, frame->instruction) ? OBJFILE_READ : OBJFILE_UNREAD;
}
