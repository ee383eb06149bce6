#include <string.h>

#include "doctor/checks.h"
#include "doctor/debugger_probe.h"
#include "unwinder/support/process.h"
#include "unwinder/support/text.h"

static void add_program(struct arena *arena, const char *path, struct debugger_command *found)
{
    vector_each (known, &found->words)
        if (path && strcmp(*known, path) == 0)
            return;
    if (path)
        *vector_push(arena, &found->words) = path;
}

static void report(const struct subject *subject, const struct probe *probe, struct check *ret)
{
    const char *path = probe->command.words.items[0];
    const char *fix = arena_printf(
        subject->arena, "PYFRAMES_GDB=%s pyframes %s -p %s", text_shell_word(subject->arena, path),
        strstr(text_basename(path), "cuda-gdb") ? "cuda-gdb" : "gdb",
        subject->pid ? arena_printf(subject->arena, "%d", subject->pid) : "PID");
    switch (probe->verdict) {
    case PROBE_SOUND:
    case PROBE_NO_PYTHON:
        check_say(ret, CHECK_OK, NULL, "%s starts, and %s", path,
                  probe->verdict == PROBE_SOUND ? "its Python works" : "has no Python");
        break;
    case PROBE_UNKNOWN:
        check_say(
            ret, CHECK_WARNING,
            arena_printf(subject->arena, "time %s -batch", text_shell_word(subject->arena, path)),
            "%s gave no answer in %d ms", path, CHECK_TIME_MS);
        break;
    case PROBE_TOO_OLD:
        check_say(ret, CHECK_WARNING, "conda install -c conda-forge gdb cuda-gdb",
                  "%s is too old for pyframes: " PROBE_NEEDED_VERSION, path);
        break;
    case PROBE_DOES_NOT_START:
        check_say(ret, CHECK_WARNING,
                  arena_printf(subject->arena, "ldd %s", text_shell_word(subject->arena, path)),
                  "%s does not start (%s)", path, probe->evidence);
        break;
    default:
        check_say(ret, CHECK_WARNING, fix, "%s has a broken Python, and gives %s (%s)", path,
                  probe->verdict == PROBE_PYTHON_WARNS ? "warnings" : "no backtrace",
                  probe->evidence);
    }
}

void check_debugger(const struct subject *subject, struct check *ret)
{
    struct arena *arena = subject->arena;
    const char *const names[] = {getenv("PYFRAMES_GDB"), "cuda-gdb", "gdb"};
    struct debugger_command found = {0};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *path = names[i] && *names[i] ? probe_find_program(arena, names[i]) : NULL;
        add_program(arena, path, &found);
        add_program(arena, path ? probe_find_minimal(arena, path) : NULL, &found);
        if (!path && names[i] && *names[i])
            check_say(ret, i ? CHECK_OK : CHECK_WARNING, i ? NULL : "unset PYFRAMES_GDB",
                      "There is no %s%s", names[i],
                      i ? " on the PATH" : ", which PYFRAMES_GDB names");
    }
    struct probe *probes = arena_alloc(arena, found.words.count * sizeof(*probes));
    int64_t deadline = process_now_ms() + CHECK_TIME_MS;
    for (size_t i = 0; i < found.words.count; i++)
        probe_start(arena, &(struct debugger_command){.words = {&found.words.items[i], 1, 1}},
                    &probes[i]);
    bool is_any_usable = false;
    for (size_t i = 0; i < found.words.count; i++) {
        probe_finish(arena, &probes[i], deadline);
        report(subject, &probes[i], ret);
        is_any_usable |=
            probes[i].verdict <= PROBE_UNKNOWN || probes[i].verdict == PROBE_PYTHON_WARNS;
    }
    if (!is_any_usable)
        check_say(ret, CHECK_BLOCKER,
                  ret->fix ? NULL : "export PATH=/usr/local/cuda/bin:$PATH  # or install gdb",
                  "No debugger works as it is; `pyframes dump` needs none");
}
