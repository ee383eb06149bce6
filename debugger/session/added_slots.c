#include "debugger/session/added_slots.h"

#include "debugger/gdb/channel.h"
#include "debugger/gdb/orders.h"

int added_slots_descriptor(const struct session *session, const struct added_object *object)
{
    return SLOT_FIRST_OBJECT + (int)(object - session->record.added);
}

bool added_slots_load(struct session *session, struct request *request, const char *command,
                      struct added_object object, const struct buffer *file)
{
    for (struct added_object *slot = session->record.added;
         slot < session->record.added + COUNT_OF(session->record.added); slot++) {
        if (slot->inferior || slot->is_leaving)
            continue;
        *slot = object;
        channel_send(WIRE_FILE, added_slots_descriptor(session, slot), file->data, file->size);
        request_run_on_slot(request, command, added_slots_descriptor(session, slot));
        return true;
    }
    return false;
}

void added_slots_put_removal(const struct session *session, struct request *request,
                             const struct added_object *object)
{
    // `thread apply -s` swallows the error for a file that the user has unloaded already.
    buffer_puts(&request->reply, "if $_thread\n");
    request_run_quietly(
        request,
        arena_printf(
            &request->arena,
            "eval \"thread apply %%d -q -s remove-symbol-file /proc/self/fd/%d\", $_thread",
            added_slots_descriptor(session, object)),
        NULL);
    buffer_puts(&request->reply, "else\n");
    request_run_on_slot(request, "remove-symbol-file", added_slots_descriptor(session, object));
    buffer_puts(&request->reply, "end\n");
}

void added_slots_unload(struct session *session, struct request *request,
                        struct added_object *object)
{
    bool spares_displays = object->has_rows || object->is_static_data;
    if (spares_displays)
        orders_put(request, WIRE_ORDER_HIDE_DISPLAYS);
    added_slots_put_removal(session, request, object);
    if (spares_displays)
        orders_put(request, WIRE_ORDER_RESTORE);
    object->is_leaving = true;
    object->inferior = 0;
}

void added_slots_settle(struct session *session)
{
    for (size_t i = 0; i < COUNT_OF(session->record.added); i++)
        session->record.added[i].is_leaving = false;
}
