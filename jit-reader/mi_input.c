#include "jit-reader/mi_input.h"

#include <ctype.h>
#include <elf.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "jit-reader/imports.h"
#include "jit-reader/mi_hook.h"
#include "jit-reader/script_lines.h"
#include "jit-reader/unwind_rules.h"

static bool needs_script, has_floating_object;
/** The command that waits for its hook to end. */
static char *held;

/** The command that has been read ahead, and the part that the debugger has yet to take. */
static struct {
    FILE *stream;
    char *line;
    const char *rest;
} ahead;

static const char *after_word(const char *text, const char *word)
{
    size_t length = strlen(word);
    return strncmp(text, word, length) == 0 && isspace((unsigned char)text[length]) ? text + length
                                                                                    : NULL;
}

/** Any command may have these first, each with a value. */
static const char *after_context(const char *text)
{
    static const char *const options[] = {"--thread", "--frame", "--thread-group", "--language"};
    for (size_t i = 0; i < sizeof(options) / sizeof(*options); i++) {
        const char *value = after_word(text + strspn(text, " "), options[i]);
        if (value) {
            value += strspn(value, " ");
            return after_context(value + strcspn(value, " \r\n"));
        }
    }
    return text;
}

static bool names_python_file(const char *text)
{
    static const char *const suffixes[] = {".py", ".pyx", ".pxi", ".pxd"};
    for (size_t i = 0; i < sizeof(suffixes) / sizeof(*suffixes); i++)
        for (const char *at = text; (at = strstr(at, suffixes[i]));)
            if (!isalnum((unsigned char)*(at += strlen(suffixes[i]))))
                return true;
    return false;
}

/** NULL to leave it as it is. */
static char *rewrite(const char *line)
{
    const char *command = line + strspn(line, "0123456789"), *name_end;
    char *text = NULL;
    if (((name_end = after_word(command, "-break-insert")) ||
         (name_end = after_word(command, "-dprintf-insert"))) &&
        names_python_file(name_end)) {
        const char *rest = after_context(name_end);
        needs_script = true;
        return asprintf(&text, "%.*s -f%s", (int)(rest - line), line, rest) < 0 ? NULL : text;
    }
    if (needs_script && (name_end = after_word(command, "-exec-return"))) {
        const char *rest = after_context(name_end), *value = rest + strspn(rest, " \"");
        int size = (int)strlen(value);
        while (size && strchr(" \"\r\n", value[size - 1]))
            size--;
        return asprintf(
                   &text, "%.*s-interpreter-exec%.*s console \"with confirm off -- return %.*s\"\n",
                   (int)(command - line), line, (int)(rest - name_end), name_end, size, value) < 0
                   ? NULL
                   : text;
    }
    if (!needs_script || !(name_end = after_word(command, "-exec-continue")))
        return NULL;
    const char *rest = after_context(name_end);
    if (strstr(rest, "--reverse"))
        return NULL;
    return asprintf(&text, "%.*s-interpreter-exec%.*s console \"_pyframes-continue %d\"\n",
                    (int)(command - line), line, (int)(rest - name_end), name_end,
                    strstr(line, "--all") || strstr(line, "--thread-group")) < 0
               ? NULL
               : text;
}

static void give(FILE *stream, char *line)
{
    char *rewritten = rewrite(line);
    if (rewritten)
        free(line);
    free(ahead.line);
    ahead.stream = stream;
    ahead.rest = ahead.line = rewritten ? rewritten : line;
}

/** The command that runs the script's hook for `line`, in the same frame; NULL if it needs none. */
static char *hook_for(const char *line)
{
    static const char *const evaluating[] = {"-data-evaluate-expression", "-var-create",
                                             "-var-update"},
                             *const conditioning[] = {"-break-insert", "-dprintf-insert",
                                                      "-break-condition"};
    const char *command = line + strspn(line, "0123456789"), *name_end = NULL, *hook = NULL;
    for (size_t i = 0; i < sizeof(evaluating) / sizeof(*evaluating) && !hook; i++) {
        if (unwind_rules_are_set() && (name_end = after_word(command, evaluating[i])))
            hook = i < 2 ? "\"_pyframes-route 1\"" : "\"_pyframes-send-command $pc\"";
        else if ((name_end = after_word(command, conditioning[i])) &&
                 (i < 2 ? names_python_file(name_end) && strstr(name_end, " -c ") : needs_script))
            hook = "_pyframes-before-break";
    }
    if (!hook && unwind_rules_are_set() && (name_end = after_word(command, "-break-watch")))
        hook = "\"_pyframes-route 0\"";
    if (!hook && needs_script &&
        ((name_end = after_word(command, "-break-list")) ||
         (name_end = after_word(command, "-break-info"))))
        hook = "_pyframes-tidy";
    char *text;
    return hook && asprintf(&text, MI_HOOK_TOKEN "-interpreter-exec%.*s console %s\n",
                            (int)(after_context(name_end) - name_end), name_end, hook) >= 0
               ? text
               : NULL;
}

/** The debugger itself would now read to the end of the line, so this waits no longer than it. */
static void read_ahead(FILE *stream)
{
    char *line = NULL;
    size_t room = 0;
    if (getline(&line, &room, stream) < 0) {
        free(line);
        return;
    }
    has_floating_object |= after_word(line + strspn(line, "0123456789"), "-var-create") &&
                           (strstr(line, " @ ") || strstr(line, " \"@\" "));
    char *hook = hook_for(line);
    if (hook && mi_hook_begin(stream)) {
        held = line;
        line = hook;
    } else {
        free(hook);
    }
    give(stream, line);
}

static int next_character(FILE *stream)
{
    static int last = '\n';
    if (held && stream == ahead.stream && !*ahead.rest) {
        mi_hook_end();
        give(stream, held);
        held = NULL;
    }
    if (ahead.rest && *ahead.rest && stream == ahead.stream)
        return last = (unsigned char)*ahead.rest++;
    int character = script_lines_next(stream);
    if ((last == '\n' || last == EOF) && (character == '-' || isdigit(character)) && !held &&
        !(ahead.rest && *ahead.rest) && ungetc(character, stream) != EOF) {
        read_ahead(stream);
        character = ahead.rest && *ahead.rest ? (unsigned char)*ahead.rest++ : EOF;
    }
    return last = character;
}

bool mi_input_follow(bool needs_hooks)
{
    static bool is_following;
    needs_script |= needs_hooks;
    return is_following = is_following || imports_replace("fgetc", (void (*)(void))next_character);
}

bool mi_input_has_floating_object(void)
{
    return has_floating_object;
}

const char *mi_input_held(void)
{
    return held;
}

void mi_input_replace(const char *line)
{
    char *copy = strdup(line);
    if (copy) {
        free(held);
        held = copy;
    }
}
