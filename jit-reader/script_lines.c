#include "jit-reader/script_lines.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_DEPTH = 16, LONGEST_OWN_LINE = 2048 };

static bool is_guarding;

/** The scripts that are being read, the outermost first. */
static struct script {
    FILE *stream;
    char *line;
    size_t size, room;
    bool has_ended;
} scripts[MAX_DEPTH];
static size_t depth;

static const char *rest = "";

void script_lines_guard(void)
{
    if (is_guarding)
        return;
    is_guarding = true;
    // The buffer must have its full size from the start, or it would move.
    static char comment[LONGEST_OWN_LINE + 2];
    memset(comment, '#', LONGEST_OWN_LINE);
    comment[LONGEST_OWN_LINE] = '\n';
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

static void keep(struct script *script, char character)
{
    if (script->size && script->line[script->size - 1] == '\n')
        script->size = 0;
    if (script->size + 2 > script->room) {
        char *longer = realloc(script->line, script->room + LONGEST_OWN_LINE);
        if (!longer)
            return;
        script->line = longer;
        script->room += LONGEST_OWN_LINE;
    }
    script->line[script->size++] = character;
    script->line[script->size] = '\0';
}

int script_lines_next(FILE *stream)
{
    if (!is_guarding || stream == stdin)
        return getc(stream);
    if (*rest)
        return (unsigned char)*rest++;
    rest = ""; // It may point into a line that is about to grow.
    struct script *script = script_of(stream);
    int character = getc(stream);
    if (character != EOF) {
        keep(script, (char)character);
    } else if (script > scripts && script[-1].size && !script->has_ended) {
        script->has_ended = true;
        clearerr(stream);
        script[-1].line[0] = '#';
        rest = script[-1].line;
        return '\n';
    } else {
        depth--;
    }
    return character;
}
