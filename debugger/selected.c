#include "debugger/selected.h"

#include <inttypes.h>

static void note(struct request *request, const struct registers *registers)
{
    buffer_printf(&request->reply,
                  "pyframes-set $pyframes_pc %#" PRIx64 "\npyframes-set $pyframes_sp %#" PRIx64
                  "\npyframes-set $pyframes_inlined 0\n",
                  registers->value[REGISTER_PC], registers->value[REGISTER_SP]);
}

size_t selected_python_index(const struct session *session, const struct request *request)
{
    uint64_t offset = request->noted_python_pc - session->frames_base;
    return request->noted.sp && offset < session->frames_size ? offset / SPLICE_FUNCTION_SIZE
                                                              : SIZE_MAX;
}

void selected_handle_host(struct session *session, struct request *request)
{
    size_t index = selected_python_index(session, request);
    for (size_t i = 0; session->snapshot && i < session->snapshot->threads.count; i++) {
        const struct thread *thread = &session->snapshot->threads.items[i];
        if (index < thread->python.frames.count) {
            if (thread->native.frames.count)
                note(request, &thread->native.frames.items[thread->hosts[index]].registers);
            return;
        }
        index -= thread->python.frames.count;
    }
}

void selected_follow_splice(const struct session *session, struct request *request,
                            size_t python_index, const struct splice *splice)
{
    uint64_t python_pc = splice_virtual_pc(session->frames_base, python_index);
    vector_each (step, &splice->steps) {
        if (python_index != SIZE_MAX
                ? step->wire.caller.value[REGISTER_PC] == python_pc && !step->is_hidden
                : step->is_hidden && step->wire.pc == request->noted.pc &&
                      step->wire.sp == request->noted.sp) {
            note(request, &step->shown_caller);
            break;
        }
    }
    if (splice->steps.count)
        buffer_puts(&request->reply, "pyframes-set $pyframes_python_pc 0\n");
}
