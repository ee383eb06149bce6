#include "guard/marks.h"

void marks_report(const struct mark *mark, const void *pointer, bool is_object)
{
    state_report(&(struct guard_finding){.kind = GUARD_DEAD_CANARY,
                                         .is_object = is_object,
                                         .start = (uintptr_t)pointer,
                                         .size = mark->size,
                                         .allocated_by = marks_origin(mark),
                                         .offset = mark->size});
}
