#include "debugger/control/typed_watch.h"

#include <string.h>

#include "debugger/control/breakpoints/mailbox.h"
#include "debugger/control/watch/rebindings.h"
#include "debugger/expressions/expressions.h"
#include "debugger/gdb/orders.h"
#include "unwinder/cpython/eval/lexer.h"
#include "unwinder/cpython/variables.h"
#include "unwinder/support/text.h"

static struct site *made;

struct site *typed_watch_site(void)
{
    return made;
}

static bool names_variable(struct cpython *py, const struct python_frame *frame, const char *text)
{
    struct token last = {.start = text, .end = text};
    for (struct token token = lexer_next(text); token.kind != TOKEN_END;
         last = token, token = lexer_next(token.end)) {
        const char *name = arena_copy(py->arena, token.start, token.end - token.start), *scope;
        if (token.kind == TOKEN_NAME && !lexer_is(last, ". -> -") &&
            (variables_lookup(py, frame, name, &scope) ? *scope != 'b' : *scope == 'l'))
            return true;
    }
    return false;
}

static uint64_t state_of(const struct capture *capture, const struct frame *wanted)
{
    vector_each (thread, &capture->threads)
        if (wanted >= thread->stack.frames.items && wanted < vector_end(&thread->stack.frames))
            return thread->state ? thread->state->address : 0;
    return 0;
}

static struct error *make_site(struct control *control, const struct typed_command *command,
                               const struct frame *frame, struct arena *arena)
{
    struct capture *capture = control->session->capture;
    const char *text = command->arguments;
    if (strcmp(command->name, "watch") != 0)
        return error_create(
            "in Python, only the `watch` command works, and it stops at a rebinding");
    if (!capture->target->is_local_process || capture->target->arch->elf_machine != EM_X86_64 ||
        !cpython_since(&capture->python, 3, 10))
        return error_create("a Python variable can be watched only in a live process on this "
                            "machine, on x86-64, from Python 3.10");
    if (text_starts_with(text, "-l"))
        text += strcspn(text, " ") + strspn(text + strcspn(text, " "), " ");
    const char *condition = strstr(text, " if ");
    struct rebinding *watch = NULL;
    struct error *error = rebindings_find(
        &capture->python, frame->python, state_of(capture, frame),
        arena_copy(arena, text, condition ? (size_t)(condition - text) : strlen(text)),
        &control->sites.arena, &watch);
    // The same words may name another frame's variable, or another object's attribute.
    static int serial;
    if (!error)
        error = sites_add_argument(&control->sites,
                                   arena_printf(arena, SITE_WATCH "%s #%d%s", watch->text, ++serial,
                                                condition ? condition : ""),
                                   &made);
    if (!error)
        made->rebinding = watch;
    return error;
}

/** A macro lets the debugger announce its watchpoint in the user's words. */
static void put_stand_in(const struct typed_command *command, struct request *request)
{
    const char *text = made->rebinding->text;
    bool is_name = !*lexer_next(text).end;
    if (!typed_commands_replace(command, command->arguments, "",
                                is_name
                                    ? text
                                    : arena_printf(&request->arena, "py(%s)",
                                                   typed_commands_quote(&request->arena, text))))
        typed_commands_replace(command, command->arguments, "", "$pyframes_zero");
    buffer_printf(&request->reply,
                  "_pyframes-wake-control\nmacro define %1$s%2$s $pyframes_zero\n"
                  "define _pyframes-after-watch\nmacro undef %1$s\ndelete $bpnum\n",
                  is_name ? text : "py", is_name ? "" : "(text)");
    orders_put(request, WIRE_ORDER_REUSE_NUMBER);
    buffer_puts(&request->reply, "_pyframes-control py-watch\n_pyframes-note-breakpoint\nend\n");
    request_set(request, "watching", true);
}

bool typed_watch_note(struct control *control, const struct typed_commands *commands,
                      struct request *request)
{
    const struct frame *frame = expressions_frame_at(control->session, commands->pc);
    vector_each (command, &commands->list) {
        bool is_mi = !*command->name && strstr(command->arguments, "-break-watch ");
        const struct mi_words words =
            is_mi ? typed_commands_split(&request->arena, command->arguments)
                  : (struct mi_words){0};
        const struct mi_word *last = is_mi ? vector_end(&words.list) - 1 : NULL;
        if (!frame || !frame->python || !(is_mi || text_ends_with(command->name, "watch")) ||
            !names_variable(&control->session->capture->python, frame->python,
                            last ? last->text : command->arguments))
            continue;
        struct error *error = make_site(control, command, frame, &request->arena);
        const char *failure =
            error ? typed_commands_error(&request->arena, command, error->message) : NULL;
        if (failure)
            typed_commands_replace(command, last ? last->start : command->arguments,
                                   last ? last->end : "",
                                   last ? typed_commands_quote(&request->arena, failure) : failure);
        else
            put_stand_in(command, request);
        error_destroy(error);
        return true;
    }
    return false;
}
