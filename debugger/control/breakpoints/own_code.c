#include "debugger/control/breakpoints/own_code.h"

#include <fnmatch.h>
#include <regex.h>
#include <stdio.h>
#include <string.h>

#include "debugger/control/breakpoints/python_names.h"
#include "unwinder/support/source_path.h"
#include "unwinder/support/text.h"

struct skip {
    const char *file, *function; // either may be NULL
    bool is_glob, is_pattern;
    regex_t pattern;
};

static struct {
    struct arena arena;
    VECTOR(struct skip *) list;
} skips;

static const char *unless_none(const char *text)
{
    return strcmp(text, "<none>") == 0 ? NULL : arena_strdup(&skips.arena, text);
}

/** "NUMBER ENABLED IS_GLOB FILE IS_PATTERN FUNCTION". The file may have blanks in it. */
static void add_skip(char *row)
{
    char enabled, glob;
    int start = 0;
    if (sscanf(row, "%*u %c %c %n", &enabled, &glob, &start) < 2 || enabled != 'y')
        return;
    char *flag = row + start;
    while ((flag = strchr(flag + 1, ' ')) && !text_starts_with(flag, " y ") &&
           !text_starts_with(flag, " n ")) {
    }
    if (!flag)
        return;
    struct skip skip = {.is_glob = glob == 'y', .is_pattern = flag[1] == 'y'};
    char *function = flag + strlen(" y ");
    while (flag > row + start && flag[-1] == ' ')
        flag--;
    *flag = function[strcspn(function, " ")] = '\0';
    skip.file = unless_none(row + start);
    skip.function = unless_none(function);
    struct skip *kept = arena_copy(&skips.arena, &skip, sizeof(skip));
    if (!skip.is_pattern ||
        (skip.function && regcomp(&kept->pattern, skip.function, REG_EXTENDED | REG_NOSUB) == 0))
        *vector_push(&skips.arena, &skips.list) = kept;
}

void own_code_read_skips(struct request *request)
{
    vector_each (skip, &skips.list)
        if ((*skip)->is_pattern)
            regfree(&(*skip)->pattern);
    arena_deinit(&skips.arena);
    memset(&skips, 0, sizeof(skips));
    char *rest = arena_strdup(&request->arena,
                              request_plain(request, request_section(request, "skips"), ' '));
    for (char *row; (row = strsep(&rest, "\n"));)
        add_skip(row);
}

/** As in the debugger, a glob fits the end of the path that has as many parts as itself. */
static bool fits_glob(const char *glob, const char *path)
{
    for (const char *end = path; end; end = strchr(end, '/') ? strchr(end, '/') + 1 : NULL)
        if (fnmatch(glob, end, FNM_PATHNAME | FNM_NOESCAPE) == 0)
            return true;
    return false;
}

static bool is_skipped(const struct skip *skip, const struct target *target,
                       const struct code *code)
{
    if (skip->file && !(skip->is_glob ? fits_glob(skip->file, code->file)
                                      : python_names_file_is(target, skip->file, code->file)))
        return false;
    if (!skip->is_pattern)
        return !skip->function ||
               python_names_function_is(skip->function, code->file, code->qualified_name);
    const char *module = text_basename(code->file);
    AUTO_FREE char *whole =
        memory_printf("%.*s.%s", (int)strcspn(module, "."), module, code->qualified_name);
    return regexec(&skip->pattern, whole, 0, NULL, 0) == 0 ||
           regexec(&skip->pattern, code->qualified_name, 0, NULL, 0) == 0;
}

enum code_kind own_code_kind(const struct control *control, const struct code *code)
{
    if (strcmp(code->file, MONITOR_FILE) == 0 ||
        (control->awaits_monitor && strcmp(code->file, "<string>") == 0))
        return CODE_MONITOR;
    bool is_choosy = !control->session->record.steps_everywhere;
    if (is_choosy && source_path_is_standard(code->file))
        return CODE_STANDARD;
    vector_each (skip, &skips.list)
        if (is_skipped(*skip, control->inferior.target, code))
            return CODE_SKIPPED;
    return is_choosy && strcmp(code->file, "<string>") == 0 ? CODE_GENERATED : CODE_OWN;
}
