#include "cli/worker/request.h"

#include <ctype.h>
#include <string.h>
#include <unistd.h>

#include "unwinder/support/text.h"

char *request_section(struct request *request, const char *name)
{
    AUTO_FREE char *heading = memory_printf("\n@%s\n", name);
    const char *start = strstr(request->text, heading);
    if (!start)
        return arena_strdup(&request->arena, "");
    start += strlen(heading) - 1;
    const char *end = strstr(start, "\n@");
    size_t size = end ? (size_t)(end - start) : strlen(start);
    return arena_copy(&request->arena, start + 1, size ? size - 1 : 0);
}

void request_parse(const char *text, bool can_read, struct request *ret)
{
    *ret = (struct request){.can_read = can_read};
    ret->text = arena_printf(&ret->arena, "\n%s", text);
    ret->verb = request_section(ret, "verb");
    ret->argument = request_section(ret, "argument");
    char *state = request_section(ret, "state");
    ret->inferior = (int)strtol(state, &state, 10);
    ret->thread = (int)strtol(state, &state, 10);
    ret->is_eager = strtol(state, &state, 10);
    ret->loaded_frames = strtoull(state, &state, 16);
    ret->loaded_overlay = strtoull(state, &state, 16);
}

void request_deinit(struct request *request)
{
    buffer_deinit(&request->reply);
    arena_deinit(&request->arena);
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

const char *request_own_path(struct request *request, const char *path)
{
    static const char self[] = "/proc/self/";
    if (!text_starts_with(path, self))
        return path;
    return arena_printf(&request->arena, "/proc/%d/%s", getppid(), path + strlen(self));
}

void request_echo(struct request *request, const char *text)
{
    // A command for each line, so that the pager and MI get whole ones.
    for (bool is_open = false; *text; text++) {
        unsigned char byte = *text;
        buffer_puts(&request->reply, is_open ? "" : "echo ");
        buffer_printf(&request->reply, isalnum(byte) ? "%c" : "\\%03o", byte);
        is_open = byte != '\n' && text[1];
        buffer_puts(&request->reply, is_open ? "" : "\n");
    }
}

void request_run_quietly(struct request *request, const char *command, const char *path)
{
    if (path && strpbrk(path, "\n\r"))
        return;
    buffer_printf(&request->reply, "pyframes-save-shell-status\npipe -d || %s%s", command,
                  path ? " " : "");
    // With a backslash before each odd character, the path cannot hold the delimiter.
    for (const char *c = path; c && *c; c++)
        buffer_printf(&request->reply, isalnum((unsigned char)*c) || *c == '/' ? "%c" : "\\%c", *c);
    buffer_puts(&request->reply, " || cat >/dev/null\npyframes-restore-shell-status\n");
}
