/**
 * evaluate PID: evaluate each line of the input in the frame of that process's look(), and print it
 * as JSON: ["error", MESSAGE], ["object", ADDRESS], or a new value's type with its text or its
 * items.
 */

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "unwinder/capture/capture.h"
#include "unwinder/cpython/eval/eval.h"
#include "unwinder/cpython/eval/items.h"
#include "unwinder/cpython/eval/text.h"
#include "unwinder/target/live/live.h"

enum { MAX_ITEMS = 1000 };

static void put_pair(const char *kind, const char *text, struct buffer *out)
{
    buffer_printf(out, "[\"%s\",\"", kind);
    for (; *text; text++)
        buffer_printf(out,
                      strchr("\"\\", *text)        ? "\\%c"
                      : (unsigned char)*text < ' ' ? "?"
                                                   : "%c",
                      *text);
    buffer_puts(out, "\"]");
}

static void put_value(struct evaluator *ev, const struct eval_value *value, struct buffer *out)
{
    AUTO_BUFFER struct buffer text = {0};
    if (value->object) {
        buffer_printf(out, "[\"object\",%" PRIu64 "]", value->object);
    } else if (value->kind < EVAL_TUPLE || value->kind == EVAL_DTYPE) {
        eval_text_append(ev, value, &repr_whole, &text);
        put_pair(eval_type_name(ev, value), buffer_text(&text), out);
    } else {
        struct item_walk walk = {.over = value};
        buffer_printf(out, "[\"%s\",[", eval_type_name(ev, value));
        for (struct eval_value item; walk.index < MAX_ITEMS && items_next(ev, &walk, &item);) {
            buffer_puts(out, walk.index > 1 ? "," : "");
            put_value(ev, &item, out);
            if (value->kind == EVAL_DICT) {
                buffer_putc(out, ',');
                put_value(ev, (struct eval_value[]){items_mapped(ev, &walk)}, out);
            }
        }
        buffer_puts(out, "]]");
    }
}

static void evaluate(struct cpython *py, const struct python_frame *frame, const char *text)
{
    AUTO_ARENA struct arena arena = {0};
    struct evaluator ev = {.py = py, .arena = &arena};
    AUTO_BUFFER struct buffer out = {0};
    struct parsed parsed = parser_parse(&arena, text, PARSE_EXPRESSION);
    struct eval_value value =
        parsed.tree ? eval_tree(&ev, &(struct eval_scope){.frame = frame}, parsed.tree)
                    : eval_raise(&ev, "", "%s", parsed.problem);
    if (!ev.error)
        put_value(&ev, &value, &out);
    if (ev.error) {
        buffer_truncate(&out, 0);
        put_pair("error", ev.error->message, &out);
    }
    puts(buffer_text(&out));
    error_destroy(ev.error);
}

int main(int argc, char **argv)
{
    struct target *target = NULL;
    struct error *error = argc == 2 ? live_open((int)strtol(argv[1], NULL, 10), NULL, &target)
                                    : error_create("usage: evaluate PID");
    if (error) {
        error_report(error);
        return EXIT_FAILURE;
    }
    struct program *program = program_create(target);
    struct capture *capture = capture_take(program, &(struct capture_options){0});
    char *line = NULL;
    size_t room = 0;
    vector_each (frame, &capture->threads.items->python.frames) {
        while (strcmp(frame->code->name, "look") == 0 && getline(&line, &room, stdin) > 0) {
            line[strcspn(line, "\n")] = '\0';
            evaluate(&capture->python, frame, line);
        }
    }
    free(line);
    capture_discard(capture);
    program_destroy(program);
    return EXIT_SUCCESS;
}
