#include "debugger/frames/selected.h"

#include <inttypes.h>

static void note(struct request *request, const struct registers *registers)
{
    buffer_printf(&request->reply,
                  "_pyframes-set $pyframes_pc %#" PRIx64 "\n_pyframes-set $pyframes_sp %#" PRIx64
                  "\n_pyframes-set $pyframes_inlined 0\n",
                  registers->value[REGISTER_PC], registers->value[REGISTER_SP]);
}

struct virtual_place selected_python_place(const struct session *session,
                                           const struct request *request)
{
    return virtual_frames_place_of(&session->frames,
                                   request->noted.sp ? request->noted_python_pc : 0);
}

void selected_handle_host(struct session *session, struct request *request)
{
    struct virtual_place place = selected_python_place(session, request);
    for (size_t i = 0; session->capture && i < session->capture->threads.count; i++) {
        const struct thread *thread = &session->capture->threads.items[i];
        if (thread->os.tid != place.tid)
            continue;
        vector_each (frame, &thread->stack.frames) {
            if (!frame_has_virtual(frame) || place.depth--)
                continue;
            if (frame->native)
                note(request, &frame->native->registers);
            else if (thread->native.frames.count)
                note(request,
                     &thread->native.frames
                          .items[thread->hosts[frame->python - thread->python.frames.items]]
                          .registers);
            return;
        }
    }
}

void selected_follow_splice(const struct session *session, struct request *request,
                            struct virtual_place python, const struct splice *splice)
{
    uint64_t python_pc = virtual_frames_pc_at(&session->frames, python);
    vector_each (rule, &splice->rules) {
        if (python.depth != SIZE_MAX
                ? rule->wire.caller.value[REGISTER_PC] == python_pc && !rule->is_hidden
                : rule->is_hidden && rule->wire.pc == request->noted.pc &&
                      rule->wire.sp == request->noted.sp) {
            note(request, &rule->shown_caller);
            break;
        }
    }
    if (splice->rules.count && request->noted_python_pc)
        buffer_puts(&request->reply, "_pyframes-set $pyframes_python_pc 0\n");
}
