#include "debugger/frames/threads.h"

#include <string.h>

#include "report/sentences/phrases.h"
#include "unwinder/support/text.h"

enum { MAX_NAME_LENGTH = 200 };

/** The debugger's number for each thread, by its sp. */
static struct address_map read_numbers(struct request *request)
{
    struct address_map numbers = {0};
    char *rest = request_section(request, "numbers");
    for (char *line; (line = strsep(&rest, "\n"));) {
        long number = strtol(line, &line, 10);
        if (number)
            address_map_put(&request->arena, &numbers, strtoull(line, NULL, 16),
                            arena_copy(&request->arena, &number, sizeof(number)));
    }
    return numbers;
}

/** 0 if the debugger does not have it. */
static long number_of(const struct address_map *numbers, const struct thread *thread)
{
    const long *number = address_map_get(numbers, thread->os.registers.value[REGISTER_SP]);
    return number ? *number : 0;
}

static void describe_thread(const struct stack *stack, const char *number, struct buffer *out)
{
    static const char *const gil_states[] = {
        [GIL_UNKNOWN] = "", [GIL_HOLDS] = "holds", [GIL_WAITS] = "waits"};
    AUTO_BUFFER struct buffer name = {0};
    AUTO_BUFFER struct buffer place = {0};
    text_append_escaped(&name, stack->name ? stack->name : "-");
    vector_each (frame, &stack->frames)
        if (frame->python && !place.size)
            phrases_place(frame, &place);
    buffer_printf(out, "%-6s %-8d %-5s %-24s ", number, stack->tid, gil_states[stack->gil],
                  name.data);
    text_append_escaped(out, place.size ? place.data : "-");
    buffer_putc(out, '\n');
}

void threads_handle_list(struct session *session, struct request *request)
{
    if (!request->thread || !session->capture) {
        request_echo(request, "No process or core file could be read: see `pyframes status`.\n");
        return;
    }
    struct address_map numbers = read_numbers(request);
    AUTO_BUFFER struct buffer text = {0};
    buffer_printf(&text, "%-6s %-8s %-5s %-24s %s\n", "  Id", "LWP", "GIL", "Name", "Python frame");
    vector_each (thread, &session->capture->threads) {
        long number = number_of(&numbers, thread);
        char mark = number == request->thread ? '*' : ' ';
        describe_thread(&thread->stack,
                        number ? arena_printf(&request->arena, "%c %ld", mark, number) : "  ?",
                        &text);
    }
    request_echo(request, text.data);
}

static bool has_new_name(const struct session *session, const struct thread *thread)
{
    const char *given = address_map_get(&session->thread_names, thread->os.tid);
    return thread->stack.name && !thread->is_stray &&
           !(given && strcmp(given, thread->stack.name) == 0);
}

bool threads_have_new_names(const struct session *session)
{
    for (size_t i = 0; session->capture && i < session->capture->threads.count; i++)
        if (has_new_name(session, &session->capture->threads.items[i]))
            return true;
    return false;
}

void threads_handle_names(struct session *session, struct request *request)
{
    struct address_map numbers = read_numbers(request);
    for (size_t i = 0; session->capture && i < session->capture->threads.count; i++) {
        const struct thread *thread = &session->capture->threads.items[i];
        if (!has_new_name(session, thread))
            continue;
        address_map_put(&session->arena, &session->thread_names, thread->os.tid,
                        arena_strdup(&session->arena, thread->stack.name));
        if (!number_of(&numbers, thread))
            continue;
        // The name is the rest of the line, which a backslash at its end would continue.
        buffer_printf(&request->reply, "thread apply %ld -q -s thread name ",
                      number_of(&numbers, thread));
        text_append_escaped(&request->reply, arena_printf(&request->arena, "%.*s", MAX_NAME_LENGTH,
                                                          thread->stack.name));
        buffer_puts(&request->reply, " \n");
    }
}
