#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cli/arguments/options.h"
#include "cli/launch/launch.h"
#include "cli/launch/preload.h"
#include "cli/launch/rescue.h"
#include "cli/launch/script_path.h"
#include "debugger/gdb/gdb_arguments.h"
#include "doctor/checks.h"
#include "unwinder/target/decompress.h"
#include "unwinder/target/files.h"

/** A debugger cannot read a compressed core, so it inherits a plain copy that has no name. */
static struct error *replace_compressed_core(int argc, char **argv)
{
    struct gdb_arguments arguments;
    gdb_arguments_parse(argc, argv, &arguments);
    int original = arguments.core ? files_open_regular(arguments.core) : -1, fd = original;
    if (original < 0)
        return NULL;
    bool damaged = false;
    struct error *error = decompress_core(arguments.core, &fd, &damaged);
    if (fd == original) {
        close(fd);
        return error;
    }
    if (damaged)
        error_report(error_create("warning: the compressed data of %s is damaged or truncated",
                                  arguments.core));
    fcntl(fd, F_SETFD, 0);
    char **argument = &argv[arguments.core_index];
    *argument =
        memory_printf("%.*s/proc/self/fd/%d", (int)(arguments.core - *argument), *argument, fd);
    return NULL;
}

/** Another user's folder is not adopted: the debugger would write where that user chose. */
static void adopt_tmpdir(const struct subject *subject)
{
    struct check check = {0};
    check_tmpdir(subject, &check);
    if (check.tmpdir && subject->uid == geteuid() && access(check.tmpdir, W_OK) == 0) {
        setenv("TMPDIR", check.tmpdir, true);
        error_report(error_create("using the target's TMPDIR, %s", check.tmpdir));
    }
    buffer_deinit(&check.detail);
}

/** cuda-gdb's attach runs code in the target. */
static struct error *check_attach(struct arena *arena, int pid, bool is_forced)
{
    struct subject subject;
    struct error *error = subject_open(arena, pid, &subject);
    if (error)
        return error;
    adopt_tmpdir(&subject);
    bool kills = false;
    for (const struct check_entry *entry = checks; entry < checks + CHECK_COUNT; entry++) {
        struct check check = {0};
        AUTO_BUFFER struct buffer text = {0};
        if (entry->before_attach)
            entry->run(&subject, &check);
        if (check.status >= CHECK_WARNING) {
            check_format(entry->id, &check, &text);
            fprintf(stderr, "pyframes: %s", text.data);
        }
        kills |= check.kills;
        buffer_deinit(&check.detail);
    }
    target_destroy(subject.process);
    if (!kills || is_forced)
        return NULL;
    return error_advise(
        error_create("not attaching: it would kill process %d", pid),
        "`pyframes dump %d`, which is safe, or `pyframes gdb -p %d`; --force attaches all the same",
        pid, pid);
}

/** Returns the argument, or NULL. */
static const char *remove_flag(int *argc, char **argv, const char *flag)
{
    struct gdb_arguments arguments;
    gdb_arguments_parse(*argc, argv, &arguments);
    for (int i = 1; i < arguments.options_end; i++) {
        const char *found = argv[i];
        if (text_matches_any(found, flag)) {
            memmove(&argv[i], &argv[i + 1], (*argc - i) * sizeof(char *));
            --*argc;
            return found;
        }
    }
    return NULL;
}

static struct error *plan_rescue(struct arena *arena, const char *debugger, char **argv,
                                 int options_end, struct rescue *ret)
{
    struct debugger_command own = {0};
    *vector_push(arena, &own.words) = debugger;
    for (int i = 1; i < options_end; i++)
        for (int word = 0, size = gdb_arguments_setup_size(&argv[i]); word < size; word++)
            *vector_push(arena, &own.words) = argv[i + word];
    return rescue_plan(arena, &own, ret);
}

static struct error *plan_guard(struct arena *arena, const char *flag,
                                const struct gdb_arguments *arguments, struct strings *ret)
{
    const char *equals = strchr(flag, '=');
    if (equals && !options_is_placement(equals + 1))
        return error_create("--guard takes what a report has suggested, not %s", equals + 1);
    if (arguments->pid > 0 || arguments->core)
        return error_advise(error_create("--guard is for a program that the debugger starts"),
                            "`pyframes gdb --guard --args python sim.py`");
    return preload_commands(arena, equals ? equals + 1 : "", ret);
}

static struct error *start(struct arena *arena, const struct rescue *plan, const char *script,
                           const struct strings *commands, int argc, char **argv, int options_end)
{
    // -ix: before the target is loaded, as an attach may already need the module.
    AUTO_FREE char *folder = script_path_folder_command(script);
    const char *const ours[] = {
        plan->program, "-iex", folder, "-ix", script, "-ex", "_pyframes-after-startup"};
    VECTOR(const char *) command = {0};
    for (size_t i = 0; i < COUNT_OF(ours); i++)
        *vector_push(arena, &command) = ours[i];
    vector_each (text, commands) {
        *vector_push(arena, &command) = "-iex";
        *vector_push(arena, &command) = *text;
    }
    for (int i = 1; i <= argc; i++) {
        for (size_t extra = 0; i == options_end && extra < plan->extras.words.count; extra++)
            *vector_push(arena, &command) = plan->extras.words.items[extra];
        *vector_push(arena, &command) = argv[i];
    }
    probe_apply_settings(&plan->extras);
    execvp(plan->program, (char *const *)command.items);
    return error_advise(
        error_create("cannot run %s: %s", plan->program, strerror(errno)),
        "without root, `conda install -c conda-forge %s` (or micromamba, or `module load`); or "
        "name its binary in PYFRAMES_GDB; `pyframes dump` needs no debugger",
        strstr(basename(plan->program), "cuda-gdb") ? "cuda-gdb" : "gdb");
}

int launch_main(const char *debugger, int argc, char **argv)
{
    // A launcher that named itself would start itself for ever.
    const char *chosen = getenv("PYFRAMES_GDB");
    bool is_cuda = strcmp(debugger, "cuda-gdb") == 0,
         is_forced = remove_flag(&argc, argv, "--force");
    const char *guard = remove_flag(&argc, argv, "--guard --guard=*");
    if (chosen && *chosen && strcmp(basename(chosen), "pyframes-gdb") != 0)
        debugger = chosen;
    is_cuda |= strstr(basename(debugger), "cuda-gdb") != NULL;

    static struct arena arena;
    struct gdb_arguments arguments;
    gdb_arguments_parse(argc, argv, &arguments);
    struct rescue plan = {.program = debugger};
    AUTO_FREE char *script = NULL;
    struct error *error = script_path_find(&script);
    struct strings commands = {0};
    if (!error && guard)
        error = plan_guard(&arena, guard, &arguments, &commands);
    if (!error && is_cuda && arguments.pid > 0)
        error = check_attach(&arena, arguments.pid, is_forced);
    if (!error && !arguments.only_prints)
        error = plan_rescue(&arena, debugger, argv, arguments.options_end, &plan);
    if (!error)
        error = replace_compressed_core(argc, argv);
    error_report(
        error ? error : start(&arena, &plan, script, &commands, argc, argv, arguments.options_end));
    return EXIT_FAILURE;
}
