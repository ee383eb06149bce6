#include "report/import/intake.h"

#include <ctype.h>
#include <limits.h>
#include <string.h>
#include <sys/param.h>

#include "unwinder/support/text.h"

enum { MAX_LINE_START = 256, MAX_KEY_DISTANCE = 64, MAX_REPORT_GIB = 2, MAX_STREAMS = 1 << 20 };

struct intake_stream {
    const char *label;
    struct buffer text; // from its opening brace
    size_t first_line;
    int depth;
    bool in_string, is_escaped;
    bool is_laid_out; // over many lines
    bool is_line_done;
    bool is_broken; // its last report was left out, and pieces of that one may still come
    bool is_padded; // a space follows its label
};

/** By either of its keys, within its first bytes. */
static bool is_report(const struct buffer *text)
{
    size_t size = MIN(text->size, MAX_KEY_DISTANCE);
    return text_starts_with(buffer_text(text), "{\"sch") ||
           memmem(buffer_text(text), size, "\"schema\"", strlen("\"schema\"")) ||
           strstr(buffer_text(text), "\"processes\"");
}

static void end_text(struct intake *intake, struct intake_stream *stream, const char *why)
{
    AUTO_FREE char *where =
        memory_printf("%s:%zu%s%s%s", intake->name, stream->first_line,
                      *stream->label ? " (task " : "", stream->label, *stream->label ? ")" : "");
    const char *text = buffer_text(&stream->text);
    // Other text with braces in it is a log line.
    if (is_report(&stream->text)) {
        stream->is_broken = why || !intake->take(&stream->text, where, intake->context);
        if (stream->is_broken)
            intake->reject(where, why ? why : "is damaged, or mixed with other output",
                           intake->context);
    } else if (!stream->is_broken && text_starts_with(text, "{\"tid\": ") &&
               strstr(text, "\"frames\": [")) {
        stream->is_broken = true;
        intake->reject(where, "has lost its start", intake->context);
    }
    buffer_deinit(&stream->text);
    *stream = (struct intake_stream){.label = stream->label, .is_broken = stream->is_broken};
}

static const char cut_off[] = "is cut off";
static const char tag_ends[] = "]<stdout>:* ]<stderr>:*";
enum { TAG_END_SIZE = 10, MAX_TAG_SIZE = 128 };

/** Nothing inside a report starts so: a variable of that name has a string for its value. */
static bool starts_report(const char *at, const char *end)
{
    static const char start[] = "{\"schema\":";
    size_t size = strlen(start);
    return (size_t)(end - at) > size + 1 && memcmp(at, start, size) == 0 &&
           isdigit((unsigned char)at[size + (at[size] == ' ')]);
}

static void scan(struct intake *intake, struct intake_stream *stream, const char *at,
                 const char *end)
{
    const char *kept = at;
    for (; at < end; at++) {
        if (*at == '{' && stream->depth && starts_report(at, end)) {
            buffer_append(&stream->text, kept, at - kept);
            end_text(intake, stream, cut_off);
        }
        if (!stream->depth) {
            kept = at;
            stream->depth = *at == '{';
            stream->first_line = intake->line + 1;
        } else if (stream->in_string) {
            stream->in_string = stream->is_escaped || *at != '"';
            stream->is_escaped = !stream->is_escaped && *at == '\\';
        } else if (*at == '"') {
            stream->in_string = true;
        } else if (*at == '{' && stream->depth < INT_MAX) {
            stream->depth++;
        } else if (*at == '}' && !--stream->depth) {
            buffer_append(&stream->text, kept, at + 1 - kept);
            end_text(intake, stream, NULL);
        }
    }
    if (stream->depth)
        buffer_append(&stream->text, kept, end - kept);
    if (stream->text.size >> 30 >= MAX_REPORT_GIB)
        end_text(intake, stream, "is larger than the limit of 2 GiB");
}

/** srun's " 3: ", Open MPI's "[1,3]<stdout>:", MPICH's "[3] ", or pdsh's "node3: ". Else 0. */
static size_t label_size(const char *line)
{
    static const char name[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-";
    size_t size = strspn(line, " ");
    if (line[0] == '[') {
        size = strcspn(line, "]{\"");
        if (text_matches_any(line + size, tag_ends))
            return size + TAG_END_SIZE;
        return size > 1 && text_starts_with(line + size, "] ") ? size + 2 : 0;
    }
    size += text_starts_with(line, "P") ? strspn(line + 1, "0123456789 ") + 1
                                        : 0; // of a heterogeneous job
    size += strspn(line + size, name);
    return size && text_starts_with(line + size, ": ") ? size + 2 : 0;
}

static struct intake_stream *stream_of(struct intake *intake, const char *label, size_t size)
{
    size = intake->streams.count < MAX_STREAMS ? size : 0;
    uint64_t key = address_map_hash(label, size);
    struct intake_stream *stream = address_map_get(&intake->by_label, key);
    if (!stream) {
        stream = *vector_push(&intake->arena, &intake->streams) =
            arena_alloc(&intake->arena, sizeof(*stream));
        char *copy = arena_copy(&intake->arena, label, size);
        while (size && strchr(": ", copy[size - 1]))
            copy[--size] = '\0';
        stream->label = copy + strspn(copy, " ");
        address_map_put(&intake->arena, &intake->by_label, key, stream);
    }
    return stream;
}

/** Whether a line that starts so can be part of a report that is laid out over many. */
static bool is_json_line(const char *line)
{
    line += strspn(line, " \t");
    if (*line == '[')
        return strchr("\"{] ", line[1]);
    const char *rest = line + strspn(line, "-0123456789");
    return strchr("\"{}],", *rest) || text_matches_any(line, "true true, false false, null null,");
}

static void start_line(struct intake *intake)
{
    const char *line = buffer_text(&intake->line_start), *end = line + intake->line_start.size;
    size_t size = label_size(line);
    struct intake_stream *stream = intake->current = stream_of(intake, line, size);
    line += size;
    if (!stream->depth)
        stream->is_padded = size && line[-1] == ':' && text_starts_with(line, " {");
    line += stream->is_padded && *line == ' ';
    // A log line may have left a brace open.
    if (stream->depth && stream->text.size < MAX_LINE_START && *line == '{' &&
        !is_report(&stream->text))
        end_text(intake, stream, cut_off);
    if (stream->depth) {
        const char *inside = stream->text.data + 1, *key = inside + strspn(inside, " \t");
        stream->is_laid_out |= !*inside;
        // An opening brace alone, at the margin, starts a report that is laid out over many lines.
        bool starts_anew =
            strcmp(line, "{") == 0 && (stream->is_laid_out ? key > inside || !*key : !size);
        if (starts_anew || (*key && *key != '"'))
            end_text(intake, stream, cut_off);
    }
    stream->is_line_done = stream->is_laid_out && !is_json_line(line);
    if (!stream->is_line_done)
        scan(intake, stream, line, end);
    buffer_truncate(&intake->line_start, 0);
}

static void feed_lines(struct intake *intake, const char *data, size_t size)
{
    for (const char *end = data + size, *stop; data < end; data = stop) {
        const char *newline = memchr(data, '\n', end - data);
        stop = newline ? newline : end;
        const char *last = stop;
        while (last > data && last[-1] == '\r')
            last--;
        if (!intake->current) {
            size_t part = MIN((size_t)(last - data), MAX_LINE_START - intake->line_start.size);
            buffer_append(&intake->line_start, data, part);
            data += part;
            if (newline || intake->line_start.size == MAX_LINE_START)
                start_line(intake);
        }
        if (intake->current && !intake->current->is_line_done)
            scan(intake, intake->current, data, last);
        if (newline) {
            intake->current = NULL;
            intake->line++;
            stop++;
        }
    }
}

/** Open MPI tags each piece that it reads, in the middle of a line too. */
static void feed_tagged(struct intake *intake, size_t spared)
{
    struct buffer *held = &intake->held_back;
    if (held->size <= spared)
        return;
    const char *done = held->data, *end = done + held->size;
    for (const char *at = done; (at = memmem(at, end - at, "]<std", strlen("]<std"))); at++) {
        const char *tag = memrchr(MAX(done, at - MIN(at - held->data, MAX_TAG_SIZE)), '[',
                                  MIN(at - done, MAX_TAG_SIZE));
        if (!tag || !text_matches_any(at, tag_ends))
            continue;
        feed_lines(intake, done, tag - done);
        done = tag;
        if (intake->current || intake->line_start.size) {
            feed_lines(intake, "\n", 1);
            intake->line--;
        }
    }
    const char *rest = MAX(done, end - spared);
    feed_lines(intake, done, rest - done);
    memmove(held->data, rest, end - rest);
    buffer_truncate(held, end - rest);
}

void intake_feed(struct intake *intake, const char *data, size_t size)
{
    buffer_append(&intake->held_back, data, size);
    feed_tagged(intake, MAX_TAG_SIZE + TAG_END_SIZE);
}

void intake_finish(struct intake *intake)
{
    feed_tagged(intake, 0);
    feed_lines(intake, "\n", 1);
    buffer_deinit(&intake->held_back);
    vector_each (stream, &intake->streams)
        end_text(intake, *stream, cut_off);
    buffer_deinit(&intake->line_start);
    arena_deinit(&intake->arena);
}
