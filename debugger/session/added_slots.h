/** The descriptors at which the debugger gets the files that describe native code. */
#pragma once

#include "debugger/session/session.h"

int added_slots_descriptor(const struct session *session, const struct added_object *object);

/** Make the reply load `file` by `command`. Fails if no slot is free. */
bool added_slots_load(struct session *session, struct request *request, const char *command,
                      struct added_object object, const struct buffer *file);

/** Make the reply unload the object's file. That deletes the user's displays. */
void added_slots_unload(struct session *session, struct request *request,
                        struct added_object *object);

/** Only append the commands that would unload it. */
void added_slots_put_removal(const struct session *session, struct request *request,
                             const struct added_object *object);

/** Call this once the reply will load nothing more: it frees the slots of the unloaded files. */
void added_slots_settle(struct session *session);
