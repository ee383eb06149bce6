#include "debugger/gdb/request.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "jit-reader/wire.h"
#include "report/fold.h"
#include "unwinder/support/address_map.h"
#include "unwinder/support/text.h"

/** The debugger may warn at any command: of a core's registers, or of a frame's language. */
static bool is_warning(const char *line)
{
    return text_starts_with(line, "warning: ") ||
           text_starts_with(line, "Warning: the current language does not match");
}

char *request_section(struct request *request, const char *name)
{
    AUTO_FREE char *heading = memory_printf("%s%s\n", request->marker, name);
    const char *start = strstr(request->text, heading);
    if (!start)
        return arena_strdup(&request->arena, "");
    start += strlen(heading) - 1;
    const char *end = strstr(start, request->marker);
    size_t size = end ? (size_t)(end - start) : strlen(start);
    AUTO_BUFFER struct buffer section = {0};
    for (const char *line = start + 1, *next; line < start + size; line = next) {
        next = MIN(strchrnul(line, '\n') + 1, start + size);
        if (!is_warning(line))
            buffer_append(&section, line, next - line);
    }
    return arena_strdup(&request->arena, buffer_text(&section));
}

const char *request_unquote(const char *text, struct buffer *out)
{
    static const char letters[] = "ntre", meanings[] = "\n\t\r\033";
    for (text++; *text && *text != '"'; text++) {
        if (*text != '\\' || !text[1]) {
            buffer_putc(out, *text);
        } else if (strspn(++text, "01234567") >= 3) {
            buffer_putc(out, (text[0] - '0') << 6 | (text[1] - '0') << 3 | (text[2] - '0'));
            text += 2;
        } else {
            const char *letter = strchr(letters, *text);
            buffer_putc(out, letter ? meanings[letter - letters] : *text);
        }
    }
    return text + (*text != '\0');
}

/** Under MI, gdb 18 pipes its console records, ~"...", and wraps them again at each capture. */
static const char *unwrap_records(struct arena *arena, const char *text)
{
    const int max_nesting = 4;
    if (!text_starts_with(text, "~\""))
        return text;
    for (int round = 0; round < max_nesting && strstr(text, "~\""); round++) {
        AUTO_BUFFER struct buffer plain = {0};
        while (*text) {
            if ((*text == '~' || *text == '&') && text[1] == '"') {
                text = request_unquote(text + 1, &plain);
                text += *text == '\n';
            } else {
                buffer_putc(&plain, *text++);
            }
        }
        text = arena_strdup(arena, buffer_text(&plain));
    }
    return text;
}

void request_parse(const char *text, bool can_read, struct request *ret)
{
    *ret = (struct request){.can_read = can_read};
    ret->text = arena_printf(&ret->arena, "\n%s", unwrap_records(&ret->arena, text));
    const char *first = strstr(ret->text, "\n@");
    ret->marker = first ? arena_copy(&ret->arena, first, strcspn(first, " ") + 1) : "\n@";
    ret->verb = request_section(ret, "verb");
    ret->argument = request_section(ret, "argument");
    char *state = request_section(ret, "state");
    ret->inferior = (int)strtol(state, &state, 10);
    ret->thread = (int)strtol(state, &state, 10);
    ret->debugger_version = (int)strtol(state, &state, 10);
    ret->is_eager = strtol(state, &state, 10);
    ret->loaded_frames = strtoull(state, &state, 16);
    ret->loaded_overlay = strtoull(state, &state, 16);
    ret->noted.pc = strtoull(state, &state, 16);
    ret->noted.sp = strtoull(state, &state, 16);
    ret->noted_python_pc = strtoull(state, &state, 16);
    ret->quiet_serial = strtoull(state, &state, 16);
    ret->is_whole = strstr(ret->text, arena_printf(&ret->arena, "%send\n", ret->marker + 1));
}

void request_deinit(struct request *request)
{
    buffer_deinit(&request->reply);
    arena_deinit(&request->arena);
}

const char *request_plain(struct request *request, const char *text, char separator)
{
    if (!strstr(text, ",hdr=[") && !text_starts_with(text, ",\"") && text[0] != '"')
        return text;
    AUTO_BUFFER struct buffer plain = {0};
    while (*text) {
        if (*text == '"') {
            text = request_unquote(text, &plain);
            buffer_putc(&plain, separator);
        } else if (*text++ == '}') {
            buffer_putc(&plain, '\n');
        }
    }
    return arena_strdup(&request->arena, buffer_text(&plain));
}

const char *request_quoted(struct request *request, const char *text, const char *opening,
                           const char *closing)
{
    const char *start = strstr(text, opening), *end = NULL;
    if (!start)
        return NULL;
    start += strlen(opening);
    char *line = arena_copy(&request->arena, start, strcspn(start, "\n"));
    for (const char *found = line; (found = strstr(found, closing)); found++)
        end = found;
    return end ? arena_copy(&request->arena, line, end - line) : NULL;
}

char *request_expression(struct request *request)
{
    char *text = request_section(request, "expression");
    text[strcspn(text, "\n")] = '\0';
    return text;
}

bool request_lists_displays(struct request *request)
{
    return !strstr(request_section(request, "displays"), "no auto-display");
}

const char *request_own_path(struct request *request, const char *path)
{
    static const char self[] = "/proc/self/";
    if (!text_starts_with(path, self))
        return path;
    return arena_printf(&request->arena, "/proc/%d/%s", getppid(), path + strlen(self));
}

/** The debugger reads a script slowly, so only the characters that could matter are escaped. */
static void echo_line(const char *line, struct buffer *out)
{
    buffer_puts(out, "echo ");
    for (const char *at = line; *at; at++) {
        unsigned char byte = *at;
        if (isalnum(byte) || strchr(".,:/_-<>()=\"", byte) || (byte == ' ' && at > line && at[1]))
            buffer_putc(out, byte);
        else
            buffer_printf(out, byte == '\n' ? "\\n" : "\\%03o", byte);
        if (byte == '\n')
            break;
    }
    buffer_putc(out, '\n');
}

void request_echo(struct request *request, const char *text)
{
    const size_t least_looped = 8;
    VECTOR(const char *) lines = {0};
    VECTOR(uint64_t) keys = {0};
    for (size_t size; *text; text += size + (text[size] == '\n')) {
        size = strcspn(text, "\n");
        *vector_push(&request->arena, &lines) = text;
        *vector_push(&request->arena, &keys) = address_map_hash(text, size + 1);
    }
    // A command for each line, so that the pager and MI get whole ones; a loop for recursion.
    for (size_t at = 0; at < lines.count;) {
        struct fold fold = fold_find(keys.items + at, keys.count - at, least_looped);
        if (fold.repeats)
            buffer_printf(&request->reply,
                          "_pyframes-set $pyframes_index %#zx\nwhile $pyframes_index\n",
                          fold.repeats + 1);
        for (size_t i = 0; i < fold.period; i++)
            echo_line(lines.items[at + i], &request->reply);
        if (fold.repeats)
            buffer_puts(&request->reply, "_pyframes-set $pyframes_index $pyframes_index-1\nend\n");
        at += fold.period * (fold.repeats + 1);
    }
}

void request_set(struct request *request, const char *name, uint64_t value)
{
    buffer_printf(&request->reply, "_pyframes-set $pyframes_%s %#" PRIx64 "\n", name, value);
}

void request_note_move(struct request *request, uint64_t old_sp)
{
    buffer_puts(&request->reply, "_pyframes-drop-registers\n");
    // The script would search the whole stack for the frame that it has noted.
    if (request->noted.sp == old_sp && !request->noted_python_pc)
        request_set(request, "pc", 0);
}

void request_run_quietly(struct request *request, const char *command, const char *path)
{
    if (path && strpbrk(path, "\n\r"))
        return;
    buffer_printf(&request->reply, "_pyframes-save-shell-status\npipe -d || %s%s", command,
                  path ? " " : "");
    // With a backslash before each odd character, the path cannot hold the delimiter.
    for (const char *c = path; c && *c; c++)
        buffer_printf(&request->reply, isalnum((unsigned char)*c) || *c == '/' ? "%c" : "\\%c", *c);
    buffer_puts(&request->reply, " || " WIRE_PIPE_DISCARD "\n_pyframes-restore-shell-status\n");
}

void request_run_on_slot(struct request *request, const char *command, int slot)
{
    request_run_quietly(request,
                        arena_printf(&request->arena, "%s /proc/self/fd/%d", command, slot), NULL);
}
