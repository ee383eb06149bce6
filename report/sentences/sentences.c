#include "report/sentences/sentences.h"

#include "report/sentences/cause.h"
#include "report/sentences/fault.h"
#include "report/sentences/gpu.h"
#include "report/sentences/hang.h"
#include "report/sentences/progress.h"

void sentences_tell_clash(const struct clash *clash, struct buffer *out)
{
    if (clash->is_data)
        buffer_printf(
            out,
            "Symbol clash: %s has its own copy of libstdc++, but its variable %s was bound to the "
            "copy in %s, which breaks iostreams. Link libstdc++ dynamically, or hide the static "
            "copy with -Wl,--exclude-libs,ALL",
            clash->caller, clash->symbol, clash->bound);
    else
        buffer_printf(out,
                      "Symbol clash: %s links %s for %s, but its call was bound to %s, which "
                      "comes first in the global scope",
                      clash->caller, clash->linked, clash->symbol, clash->bound);
}

/** Move the text, unless there is none, to the list. */
static void end_sentence(struct arena *arena, struct buffer *text, struct strings *list)
{
    if (text->size)
        *vector_push(arena, list) = arena_printf(arena, "%s.", text->data);
    buffer_truncate(text, 0);
}

void sentences_make(struct arena *arena, const struct snapshot *snapshot,
                    const struct findings *findings, struct sentences *ret)
{
    const struct hang *hang = &findings->hang;
    AUTO_BUFFER struct buffer text = {0};
    *ret = (struct sentences){0};
    if (findings->fault) {
        fault_tell_headline(findings->fault, &text);
        ret->headline = arena_strdup(arena, text.data);
        buffer_truncate(&text, 0);
    }
    for (size_t i = 0; findings->fault && fault_tellers[i]; i++) {
        fault_tellers[i](findings->fault, &text);
        end_sentence(arena, &text, &ret->crash);
    }
    if (findings->clash)
        sentences_tell_clash(findings->clash, &text);
    end_sentence(arena, &text, &ret->crash);
    vector_each (cause, &findings->causes.list) {
        cause_tell(cause, &text);
        end_sentence(arena, &text, &ret->causes);
    }
    vector_each (cycle, &hang->deadlocks) {
        hang_tell_cycle(cycle, &text);
        end_sentence(arena, &text, &ret->deadlocks);
    }
    if (hang->other_deadlocks)
        buffer_printf(&text, "Tasks are in %zu more deadlocks", hang->other_deadlocks);
    end_sentence(arena, &text, &ret->deadlocks);
    progress_tell(arena, snapshot, &ret->progress);
    if (hang->is_stopped)
        buffer_puts(&text,
                    "The process is stopped, by a signal such as SIGSTOP: SIGCONT lets it go on");
    end_sentence(arena, &text, &ret->waits);
    gpu_tell_activity(arena, &findings->gpu, &ret->waits);
    ret->first_of_hang = ret->waits.count;
    vector_each (cycle, &hang->open_cycles) {
        hang_tell_cycle(cycle, &text);
        end_sentence(arena, &text, &ret->waits);
    }
    vector_each (loop, &hang->busy_loops) {
        hang_tell_busy_loop(loop, &text);
        end_sentence(arena, &text, &ret->waits);
    }
    vector_each (waiters, &hang->waiters) {
        hang_tell_waiters(waiters, &text);
        end_sentence(arena, &text, &ret->waits);
    }
    hang_tell_untold(hang, &text);
    end_sentence(arena, &text, &ret->waits);
}
