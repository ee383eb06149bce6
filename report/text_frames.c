#include "report/text_frames.h"

#include <inttypes.h>

#include "report/fold.h"
#include "unwinder/support/address_map.h"
#include "unwinder/support/text.h"

// Recursion is folded where that saves this many frames: more, if they have variables to show.
enum { LEAST_FOLDED = 16, LEAST_FOLDED_WITH_VARIABLES = 200 };
// A stack that is longer than this after folding loses its middle.
enum { MAX_ROWS = 300, INNER_ROWS = 24, OUTER_ROWS = 12 };

static void put_code_address(const struct page *page, const struct frame *frame)
{
    uint64_t pc = frame->pc;
    if (frame->is_in_image) {
        page_put_styled(page, STYLE_PLAIN,
                        frame->function ? frame->function : text_basename(frame->module));
        if (!frame->function)
            buffer_printf(page->out, "+0x%" PRIx64,
                          (frame->entry ? frame->entry : pc) - frame->bias);
        if (frame->entry)
            buffer_printf(page->out, " (pc +0x%" PRIx64 ")", pc - frame->bias);
    } else {
        buffer_printf(page->out, "0x%" PRIx64, pc);
    }
}

static void put_variable(const struct page *page, const struct local *local)
{
    buffer_puts(page->out, "             ");
    page_put_styled(page, STYLE_PLAIN, local->name);
    buffer_printf(page->out, " = %s\n", local->text);
}

static void put_place(const struct page *page, const char *lead, enum style style, const char *file,
                      int line)
{
    if (!file)
        return;
    buffer_puts(page->out, lead);
    page_put_styled(page, style, file);
    if (line)
        buffer_printf(page->out, ":%d", line);
}

static void put_generated_code(const struct page *page, const struct frame *frame)
{
    buffer_puts(page->out, " (");
    if (frame->function)
        page_put_styled(page, STYLE_PLAIN, frame->function);
    else
        put_code_address(page, frame);
    if (frame->inlined)
        buffer_puts(page->out, ", inlined");
    put_place(page, " at ", STYLE_FAINT, frame->file, frame->line);
    buffer_putc(page->out, ')');
}

static void put_frame(const struct page *page, const struct frame *frame)
{
    struct buffer *out = page->out;
    bool is_users = frame_is_high_level(frame);
    struct frame_source written = frame_as_written(frame);
    AUTO_FREE char *label =
        memory_printf("  %-6s ", written.language ? written.language : view_kind_name(frame->kind));
    page_put_styled(page, STYLE_FAINT, label);
    bool is_named = frame->origin || (frame->function && !frame->entry);
    if (is_named)
        page_put_styled(page, is_users ? STYLE_YELLOW : STYLE_PLAIN, written.function);
    else
        put_code_address(page, frame);
    if (frame->numba && frame->numba->signature.text)
        page_put_styled(page, STYLE_FAINT, frame->numba->signature.text);
    if (frame->numba && frame->numba->is_prange)
        buffer_puts(out, " (prange loop)");
    else if (frame->wrapper != NUMBA_BODY)
        buffer_puts(out, " (wrapper)");
    if (frame->inlined && !frame->origin)
        buffer_puts(out, " (inlined)");
    put_place(page, frame->line_is_definition ? " defined at " : " at ",
              is_users ? STYLE_GREEN : STYLE_FAINT, written.file, written.line);
    if (written.is_fused)
        buffer_puts(out, ", or earlier lines that were fused with it");
    if (frame->origin && page->is_full)
        put_generated_code(page, frame);
    if (frame_is_native(frame) && frame->module && (is_named || !frame->is_in_image)) {
        buffer_puts(out, " in ");
        page_put_styled(page, STYLE_FAINT, text_basename(frame->module));
    }
    buffer_putc(out, '\n');
    if (frame->source_text)
        page_put_line(page, "           | ", STYLE_PLAIN, frame->source_text);
    vector_each (local, &frame->locals)
        put_variable(page, local);
    for (size_t i = 0; page->has_variables && !frame->locals.count && i < frame->arguments.count;
         i++)
        put_variable(page, &frame->arguments.items[i]);
}

static uint64_t key_of(const struct frame *frame)
{
    return address_map_mix(frame->code, frame->line);
}

/** A frame, or the note that the ones before it repeat. */
struct row {
    const struct frame *frame;
    struct fold fold;
};

static void put_rows(const struct page *page, const struct row *rows, size_t count, bool may_cut)
{
    size_t left_out = 0;
    for (size_t i = 0; i < count; i++) {
        const struct fold *fold = &rows[i].fold;
        if (may_cut && i >= INNER_ROWS && count - i > OUTER_ROWS) {
            left_out += rows[i].frame ? 1 : fold->period * fold->repeats;
            continue;
        }
        if (left_out)
            buffer_printf(page->out, "  ... %zu frames are left out; --json has them all\n",
                          left_out);
        left_out = 0;
        if (rows[i].frame)
            put_frame(page, rows[i].frame);
        else if (fold->period == 1)
            buffer_printf(page->out, "  ... the frame above repeats %zu more times\n",
                          fold->repeats);
        else
            buffer_printf(page->out, "  ... the %zu frames above repeat %zu more times\n",
                          fold->period, fold->repeats);
    }
}

void text_frames_put(const struct page *page, const struct view *view, const struct stack *stack)
{
    AUTO_ARENA struct arena arena = {0};
    VECTOR(struct row) shown = {0}, rows = {0};
    VECTOR(uint64_t) keys = {0};
    vector_each (frame, &stack->frames) {
        if (view_shows(view, frame)) {
            vector_push(&arena, &shown)->frame = frame;
            *vector_push(&arena, &keys) = key_of(frame);
        }
    }
    for (size_t at = 0; at < shown.count;) {
        struct fold fold =
            fold_find(keys.items + at, keys.count - at,
                      page->has_variables ? LEAST_FOLDED_WITH_VARIABLES : LEAST_FOLDED);
        for (size_t i = 0; i < fold.period; i++)
            *vector_push(&arena, &rows) = shown.items[at + i];
        if (fold.repeats)
            vector_push(&arena, &rows)->fold = fold;
        at += fold.period * (fold.repeats + 1);
    }
    put_rows(page, rows.items, rows.count, rows.count > MAX_ROWS && !view->full);
}
