#include "jit-reader/script_lines.h"

#include <stdbool.h>
#include <string.h>

enum { MAX_DEPTH = 16, MAX_LINE_SIZE = 2048 };

static bool is_guarding;

/** Those that are being read, the outermost first. */
static struct script {
    FILE *stream;
    char line[MAX_LINE_SIZE];
    size_t size;
    bool has_ended;
} scripts[MAX_DEPTH];
static size_t depth;

static char comment[MAX_LINE_SIZE + 4];
static const char *rest = "";

void script_lines_guard(void)
{
    if (is_guarding)
        return;
    is_guarding = true;
    // The buffer must have its full size from the start, or it would move.
    memset(comment, '#', MAX_LINE_SIZE);
    comment[MAX_LINE_SIZE] = '\n';
    rest = comment;
}

static struct script *script_of(FILE *stream)
{
    size_t level = 0;
    while (level < depth && scripts[level].stream != stream)
        level++;
    if (level == MAX_DEPTH)
        level = 0;
    if (level == depth || scripts[level].stream != stream) {
        scripts[level].stream = stream;
        scripts[level].size = 0;
        scripts[level].has_ended = false;
    }
    depth = level + 1;
    return &scripts[level];
}

int script_lines_next(FILE *stream)
{
    if (!is_guarding || stream == stdin)
        return getc(stream);
    if (*rest)
        return (unsigned char)*rest++;
    struct script *script = script_of(stream);
    int character = getc(stream);
    if (character != EOF) {
        if (script->size && script->line[script->size - 1] == '\n')
            script->size = 0;
        script->size -= script->size == MAX_LINE_SIZE;
        script->line[script->size++] = (char)character;
    } else if (script > scripts && script[-1].size && !script->has_ended) {
        script->has_ended = true;
        clearerr(stream);
        snprintf(comment, sizeof(comment), "#%.*s", (int)script[-1].size - 1, script[-1].line + 1);
        rest = comment;
        return '\n';
    } else {
        depth--;
    }
    return character;
}
