#include "cli/launch/rescue.h"

#include <string.h>
#include <unistd.h>

#include "cli/launch/script_path.h"
#include "unwinder/support/process.h"
#include "unwinder/support/text.h"

enum { TIME_LIMIT_MS = 10000 };

/** Each keeps those before it, except the first. */
enum remedy {
    REMEDY_MINIMAL,
    REMEDY_PYTHON_SETTINGS,
    REMEDY_LIBRARY_SETTINGS,
    REMEDY_NO_UNWINDERS,
    REMEDY_SHIELD,
    REMEDY_COUNT
};

static struct probe try_plan(struct arena *arena, const struct debugger_command *own,
                             const struct rescue *plan)
{
    struct debugger_command command = {.settings = plan->extras.settings};
    vector_each (word, &own->words)
        *vector_push(arena, &command.words) = word == own->words.items ? plan->program : *word;
    vector_each (word, &plan->extras.words)
        *vector_push(arena, &command.words) = *word;
    struct probe probe;
    probe_start(arena, &command, &probe);
    probe_finish(arena, &probe, process_now_ms() + TIME_LIMIT_MS);
    return probe;
}

static void add_command(struct arena *arena, struct rescue *plan, const char *option,
                        const char *command)
{
    *vector_push(arena, &plan->extras.words) = option;
    *vector_push(arena, &plan->extras.words) = command;
}

/** The debugger loses these variables, and what it starts gets them back. */
static bool withhold(struct arena *arena, const char *patterns, struct rescue *plan)
{
    size_t before = plan->extras.settings.count;
    for (char **setting = environ; *setting; setting++) {
        const char *name = arena_copy(arena, *setting, strcspn(*setting, "="));
        if (!text_matches_any(name, patterns) || !strchr(*setting, '=') || strpbrk(name, " \t\n"))
            continue;
        *vector_push(arena, &plan->extras.settings) = name;
        add_command(arena, plan, "-iex", arena_printf(arena, "set environment %s", *setting));
    }
    return plan->extras.settings.count > before;
}

/** Completes "so ..."; NULL if the remedy does not apply. */
static const char *apply(struct arena *arena, enum remedy remedy, struct rescue *plan)
{
    AUTO_FREE char *script = NULL;
    switch (remedy) {
    case REMEDY_MINIMAL:
        plan->program = probe_find_minimal(arena, plan->program);
        return plan->program ? arena_printf(arena, "%s is run in its place", plan->program) : NULL;
    case REMEDY_PYTHON_SETTINGS:
        return withhold(arena, "PYTHON*", plan) ? "the PYTHON variables are kept from it; a "
                                                  "program that it starts still gets them"
                                                : NULL;
    case REMEDY_LIBRARY_SETTINGS:
        return withhold(arena, "LD_LIBRARY_PATH LD_PRELOAD", plan)
                   ? "the PYTHON and library variables are kept from it; a program that it starts "
                     "still gets them"
                   : NULL;
    case REMEDY_NO_UNWINDERS:
        add_command(arena, plan, "-iex",
                    "python import gdb; gdb._execute_unwinders = lambda frame: None");
        return "its Python unwinders are turned off";
    default:
        error_destroy(script_path_find(&script));
        add_command(arena, plan, "-ix", arena_strdup(arena, script ? script : ""));
        *vector_push(arena, &plan->extras.settings) = "PYFRAMES_SHIELD=1";
        return "pyframes unwinds every frame for it";
    }
}

struct error *rescue_plan(struct arena *arena, const struct debugger_command *own,
                          struct rescue *ret)
{
    const char *path = probe_find_program(arena, own->words.items[0]);
    *ret = (struct rescue){.program = path ? path : own->words.items[0]};
    struct probe first = path ? try_plan(arena, own, ret) : (struct probe){0};
    if (first.verdict < PROBE_DOES_NOT_START)
        return NULL;
    if (first.verdict == PROBE_TOO_OLD)
        return error_advise(error_create("%s is too old for pyframes: " PROBE_NEEDED_VERSION, path),
                            "`conda install -c conda-forge gdb`, or name a newer one in "
                            "PYFRAMES_GDB; `pyframes dump` needs no debugger");
    struct rescue plan = *ret;
    enum probe_verdict best =
        first.verdict == PROBE_DOES_NOT_START ? PROBE_PYTHON_FATAL : first.verdict;
    const char *cure = NULL;
    for (enum remedy remedy = 0; remedy < REMEDY_COUNT && best > PROBE_NO_PYTHON; remedy++) {
        plan.program = path;
        const char *change = apply(arena, remedy, &plan);
        enum probe_verdict verdict = change ? try_plan(arena, own, &plan).verdict : PROBE_UNKNOWN;
        if (verdict <= PROBE_NO_PYTHON || (verdict == PROBE_PYTHON_WARNS && best > verdict)) {
            *ret = plan;
            best = verdict;
            cure = change;
        }
    }
    if (cure)
        error_report(
            error_create("%s fails in a scratch run (%s), so %s", path, first.evidence, cure));
    if (cure || first.verdict <= PROBE_PYTHON_WARNS)
        return NULL;
    return error_advise(
        error_create("%s cannot be saved from its own Python: %s", path, first.evidence),
        "`pyframes dump PID` or `pyframes dump CORE`, which need no debugger; or name another in "
        "PYFRAMES_GDB");
}

bool rescue_needs_shield(const char *name)
{
    AUTO_ARENA struct arena arena = {0};
    const char *path = probe_find_program(&arena, name);
    struct debugger_command own = {.words = {&path, 1, 1}};
    struct probe probe =
        path ? try_plan(&arena, &own, &(struct rescue){.program = path}) : (struct probe){0};
    if (probe.verdict == PROBE_PYTHON_FATAL)
        error_report(error_advise(
            error_create("warning: the Python in %s stops it before any script is read: %s", path,
                         probe.evidence),
            "start it with `pyframes gdb` or `pyframes cuda-gdb`"));
    return probe.verdict == PROBE_UNWINDER_FATAL;
}
