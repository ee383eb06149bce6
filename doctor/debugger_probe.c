#include "doctor/debugger_probe.h"

#include <errno.h>
#include <ftw.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "unwinder/support/text.h"

void probe_apply_settings(const struct debugger_command *command)
{
    vector_each (setting, &command->settings) {
        if (strchr(*setting, '='))
            putenv((char *)*setting);
        else
            unsetenv(*setting);
    }
}

static void run_debugger(const void *context)
{
    const struct probe *probe = context;
    // A shield that setup turned on would hide the fault. cuda-gdb leaves files in TMPDIR.
    setenv("PYFRAMES_SHIELD", "0", true);
    if (*probe->folder)
        setenv("TMPDIR", probe->folder, true);
    unsetenv("DEBUGINFOD_URLS");
    probe_apply_settings(&probe->command);
    execvp(probe->command.words.items[0], (char *const *)probe->command.words.items);
    printf("cannot run it: %s\n", strerror(errno));
    fflush(stdout);
}

void probe_start(struct arena *arena, const struct debugger_command *command, struct probe *ret)
{
    static const char *const script[] = {"-q",        "-batch",
                                         "-iex",      "set auto-load off",
                                         "-iex",      "set debug-file-directory",
                                         "-iex",      "echo major=",
                                         "-iex",      "output $_gdb_major",
                                         "-iex",      "echo \\n",
                                         "-ex",       "set startup-with-shell off",
                                         "-ex",       "starti",
                                         "-ex",       "bt 1",
                                         "-ex",       "python print('has ' + 'python')",
                                         "-ex",       "echo went through\\n",
                                         "/bin/true", NULL};
    *ret = (struct probe){.command.settings = command->settings, .folder = "/tmp/pyframes-XXXXXX"};
    vector_each (word, &command->words)
        *vector_push(arena, &ret->command.words) = *word;
    for (size_t i = 0; i < COUNT_OF(script); i++)
        *vector_push(arena, &ret->command.words) = script[i];
    if (!mkdtemp(ret->folder))
        *ret->folder = '\0';
    scratch_run_start(&ret->run, run_debugger, ret);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    remove(path);
    return 0;
}

/** The first line that has one of the `|`-separated texts, or NULL. */
static const char *line_with(struct arena *arena, const char *output, const char *texts)
{
    char *rest = arena_strdup(arena, texts);
    for (const char *text; (text = strsep(&rest, "|"));) {
        const char *found = strstr(output, text);
        while (found && found > output && found[-1] != '\n')
            found--;
        if (found)
            return arena_copy(arena, found, MIN(strcspn(found, "\n"), 300));
    }
    return NULL;
}

static enum probe_verdict judge(struct arena *arena, const struct scratch_run *run,
                                const char **evidence)
{
    const char *output = buffer_text(&run->output);
    if (line_with(arena, output, "major=void|major=9\n"))
        return PROBE_TOO_OLD;
    bool went_through = strstr(output, "went through");
    if (!went_through && (*evidence = line_with(arena, output, "py-unwind.c")))
        return PROBE_UNWINDER_FATAL;
    *evidence =
        line_with(arena, output,
                  "Fatal Python error|Python failed to initialize|Python initialization failed|"
                  "Could not load the Python gdb module|_execute_unwinders|Python not initialized");
    if (went_through)
        return *evidence                      ? PROBE_PYTHON_WARNS
               : strstr(output, "has python") ? PROBE_SOUND
                                              : PROBE_NO_PYTHON;
    if (*evidence ||
        (*evidence = line_with(arena, output,
                               "libpython|symbol: Py|symbol: _Py|ImportError|ModuleNotFoundError")))
        return PROBE_PYTHON_FATAL;
    if (run->timed_out)
        return PROBE_UNKNOWN;
    *evidence = line_with(
        arena, output,
        "Fatal signal|internal-error|error while loading|lookup error|cannot run it|not found");
    return *evidence || run->status ? PROBE_DOES_NOT_START : PROBE_UNKNOWN;
}

void probe_finish(struct arena *arena, struct probe *probe, int64_t deadline)
{
    scratch_run_finish(&probe->run, deadline);
    probe->verdict = judge(arena, &probe->run, &probe->evidence);
    probe->evidence = probe->evidence ? probe->evidence : "";
    buffer_deinit(&probe->run.output);
    if (*probe->folder)
        nftw(probe->folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

static bool is_program(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0;
}

const char *probe_find_program(struct arena *arena, const char *name)
{
    if (strchr(name, '/'))
        return is_program(name) ? name : NULL;
    const char *list = getenv("PATH");
    char *rest = arena_strdup(arena, list ? list : "/usr/bin:/bin");
    for (const char *folder; (folder = strsep(&rest, ":"));) {
        const char *path = arena_printf(arena, "%s/%s", *folder ? folder : ".", name);
        if (is_program(path))
            return path;
    }
    return NULL;
}

const char *probe_find_minimal(struct arena *arena, const char *path)
{
    AUTO_FREE char *real = realpath(path, NULL);
    const char *const places[] = {path, real ? real : path};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        const char *name = text_basename(places[i]);
        const char *minimal =
            arena_printf(arena, "%.*s%s-minimal", (int)(name - places[i]), places[i],
                         strstr(name, "cuda-gdb") ? "cuda-gdb" : "gdb");
        if (is_program(minimal) && !text_ends_with(name, "-minimal"))
            return minimal;
    }
    return NULL;
}
