#include "debugger/jit/added_files.h"

#include "debugger/jit/numba_frames.h"
#include "debugger/session/added_slots.h"
#include "debugger/symfile/names_file.h"
#include "unwinder/frames/describe.h"
#include "unwinder/image/cfi.h"
#include "unwinder/jit/object.h"

void added_files_remove(struct session *session, struct request *request)
{
    for (size_t i = 0; i < COUNT_OF(session->record.added); i++)
        if (session->record.added[i].inferior == request->inferior &&
            !session->record.added[i].has_rows)
            added_slots_unload(session, request, &session->record.added[i]);
    session->driver_functions = (struct address_map){0};
}

static void add_file(struct session *session, struct request *request, struct added_object object,
                     const struct buffer *file)
{
    if (!added_slots_load(session, request, "add-symbol-file", object, file))
        target_warn(session->capture->target,
                    "only %zu JIT objects are given to this debugger; py-bt has the rest",
                    COUNT_OF(session->record.added));
}

static void add_jit_object(struct session *session, struct request *request, struct module *module)
{
    for (struct added_object *object = session->record.added;
         object < session->record.added + COUNT_OF(session->record.added); object++) {
        bool overlaps = object->inferior == request->inferior && !object->numba.locations_size &&
                        object->start < module->end && module->start < object->end;
        if (overlaps && object->hash == module->jit->hash)
            return;
        if (overlaps)
            added_slots_unload(session, request, object); // other code was there, in an earlier run
    }
    if (address_map_get(&session->offered, module->jit->hash))
        return;
    AUTO_BUFFER struct buffer file = {0};
    jit_object_write_readable(module, describe_symbol, session->capture, &file);
    add_file(session, request,
             (struct added_object){.inferior = request->inferior,
                                   .start = module->start,
                                   .end = module->end,
                                   .hash = module->jit->hash},
             &file);
}

static void add_driver_names(struct session *session, struct request *request)
{
    int pid = session->capture->target->pid;
    for (struct added_object *object = session->record.added;
         object < session->record.added + COUNT_OF(session->record.added); object++) {
        if (object->inferior == request->inferior && object->pid && object->pid != pid) {
            added_slots_unload(session, request, object);
            session->driver_functions = (struct address_map){0};
        }
    }
    VECTOR(struct symbol) functions = {0};
    vector_each (thread, &session->capture->threads) {
        vector_each (frame, &thread->stack.frames) {
            struct symbol function = {.name = frame->function};
            if (!frame->entry || !frame->function ||
                address_map_get(&session->driver_functions, frame->entry) ||
                !cfi_function_at(frame->native->module, frame->entry, &function.address,
                                 &function.size))
                continue;
            address_map_put(&session->arena, &session->driver_functions, frame->entry, session);
            *vector_push(&request->arena, &functions) = function;
        }
    }
    if (!functions.count)
        return;
    AUTO_BUFFER struct buffer file = {0};
    names_file_write(session->capture->target->arch, functions.items, functions.count, &file);
    add_file(session, request, (struct added_object){.inferior = request->inferior, .pid = pid},
             &file);
}

void added_files_update(struct session *session, struct request *request)
{
    vector_each (module, &session->capture->jit.opened)
        add_jit_object(session, request, *module);
    add_driver_names(session, request);
    numba_frames_update(session, request);
    added_slots_settle(session);
}
