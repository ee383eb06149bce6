#include "report/text_frames.h"

#include <inttypes.h>

#include "report/fold.h"
#include "unwinder/support/address_map.h"
#include "unwinder/support/source_path.h"
#include "unwinder/support/text.h"

// Recursion is folded where that saves this many frames: more, if they have variables to show.
enum { LEAST_FOLDED = 16, LEAST_FOLDED_WITH_VARIABLES = 200 };
// A stack that is longer than this after folding loses its middle.
enum { MAX_ROWS = 300, INNER_ROWS = 24, OUTER_ROWS = 12 };
enum { LONGEST_WHOLE_NAME = 100 };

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
    page_put_line(page, " = ", STYLE_PLAIN, local->text);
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

/** A long C++ name, without what is in its brackets. */
static void put_native_name(const struct page *page, const char *name)
{
    AUTO_BUFFER struct buffer cut = {0};
    int depth = 0;
    for (const char *at = name; !page->is_full && strlen(name) > LONGEST_WHOLE_NAME && *at; at++) {
        bool opens = strchr("<(", *at) && !strchr(">)", at[1]) &&
                     !text_starts_with(at, "(anonymous namespace)"),
             closes = strchr(">)", *at) && depth && !strchr("<(-", at[-1]);
        if (!(depth -= closes))
            buffer_putc(&cut, *at);
        if (opens && !depth++)
            buffer_puts(&cut, "...");
        if (depth && text_starts_with(at, "(anonymous namespace)"))
            at = strchr(at, ')');
    }
    // The brackets of an operator's name do not pair up.
    page_put_styled(page, STYLE_PLAIN, cut.size && !depth ? cut.data : name);
}

/** `above` is the file of the frame that was put last; it may be NULL. */
static void put_frame(const struct page *page, const struct frame *frame, const char *above)
{
    struct buffer *out = page->out;
    struct frame_source written = frame_as_written(frame);
    bool is_users = frame_is_high_level(frame) &&
                    !source_path_is_in_library(frame->origin && frame->module ? frame->module
                                               : written.file                 ? written.file
                                                                              : "");
    if (!page->is_full && above && written.file && strcmp(above, written.file) == 0)
        written.file = text_basename(written.file);
    AUTO_BUFFER struct buffer label = {0};
    buffer_puts(&label, "  ");
    buffer_puts(&label, written.language ? written.language : view_kind_names[frame->kind]);
    buffer_append(&label, "       ",
                  label.size < strlen("  native") ? sizeof("  native") - label.size : 1);
    page_put_styled(page, STYLE_FAINT, label.data);
    bool is_named = frame->origin || (frame->function && !frame->entry);
    if (is_named && !frame_is_high_level(frame))
        put_native_name(page, written.function);
    else if (is_named)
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
    for (size_t i = 0; page->has_variables && i < frame->locals.count; i++)
        put_variable(page, &frame->locals.items[i]);
    for (size_t i = 0; page->has_variables && !frame->locals.count && i < frame->arguments.count;
         i++)
        put_variable(page, &frame->arguments.items[i]);
}

static uint64_t key_of(const struct frame *frame)
{
    return address_map_mix(frame->code, frame->pc, frame->line);
}

/** A frame, or the note that the ones before it repeat. */
struct row {
    const struct frame *frame;
    struct fold fold;
};

static void put_rows(const struct page *page, const struct row *rows, size_t count, bool may_cut)
{
    size_t left_out = 0;
    const char *above = NULL;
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
        if (rows[i].frame) {
            put_frame(page, rows[i].frame, above);
            above = frame_as_written(rows[i].frame).file;
        } else if (fold->period == 1)
            buffer_printf(page->out, "  ... the frame above repeats %zu more times\n",
                          fold->repeats);
        else
            buffer_printf(page->out, "  ... the %zu frames above repeat %zu more times\n",
                          fold->period, fold->repeats);
    }
}

/** The frames by which abort() raises its signal say nothing. */
static size_t count_inside_abort(const struct stack *stack)
{
    vector_each (frame, &stack->frames) {
        if (!frame->module || !text_matches_any(text_basename(frame->module), SOURCE_PATH_LIBC))
            break;
        if (frame->function && text_matches_any(frame->function, "abort __GI_abort"))
            return frame - stack->frames.items;
    }
    return 0;
}

void text_frames_put(const struct page *page, const struct view *view, const struct stack *stack)
{
    AUTO_ARENA struct arena arena = {0};
    VECTOR(struct row) shown = {0}, rows = {0};
    VECTOR(uint64_t) keys = {0};
    size_t cut = view->full ? 0 : count_inside_abort(stack);
    vector_each (frame, &stack->frames) {
        if (view_shows(view, frame) && frame >= stack->frames.items + cut) {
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
