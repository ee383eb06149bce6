/** The states of a GPU job in which, by cuda-gdb's manual, the driver refuses an attach. */

#include <ctype.h>
#include <limits.h>
#include <string.h>

#include "doctor/checks.h"
#include "doctor/gpu_use.h"
#include "doctor/libraries.h"
#include "unwinder/support/process.h"
#include "unwinder/support/scratch_run.h"
#include "unwinder/support/text.h"
#include "unwinder/target/proc/procfs.h"

static bool has_driver(const struct subject *subject)
{
    struct libraries drivers = {0};
    libraries_mapped(subject, "libcuda.so", &drivers);
    return drivers.list.count;
}

static void run_tool(const void *words)
{
    execvp(*(char *const *)words, (char *const *)words);
    _exit(EXIT_FAILURE);
}

/** What one of NVIDIA's programs prints; NULL if it is missing, fails or takes too long. */
static char *ask_tool(const struct subject *subject, const char *const *words)
{
    struct scratch_run run;
    scratch_run_start(&run, run_tool, words);
    scratch_run_finish(&run, process_now_ms() + CHECK_TIME_MS);
    AUTO_BUFFER struct buffer output = run.output;
    return run.timed_out || run.status ? NULL : arena_strdup(subject->arena, buffer_text(&output));
}

void check_mps(const struct subject *subject, struct check *ret)
{
    static const char fix[] = "export CUDA_MPS_PIPE_DIRECTORY=/nonexistent  # to run the job "
                              "again without MPS; `pyframes dump` works as it is";
    const char *folder;
    enum mps_use use = gpu_use_mps(subject, &folder);
    if (use == MPS_CLIENT)
        check_say(ret, CHECK_BLOCKER, fix,
                  "It is a client of the MPS at %s, and cuda-gdb cannot attach to one", folder);
    else if (use == MPS_NONE)
        check_say(ret, CHECK_OK, NULL, "No MPS daemon has its socket in %s", folder);
    else if (subject->pid && !has_driver(subject))
        check_say(ret, CHECK_OK, NULL, "It has not loaded libcuda, so it is no client of MPS");
    else
        check_say(ret, CHECK_WARNING, fix,
                  "An MPS daemon has its socket in %s. A job that starts CUDA while that runs is "
                  "its client, and cuda-gdb cannot attach to one",
                  folder);
}

/** cuInit() starts threads whose names begin so. */
static bool has_drivers_thread(const struct subject *subject)
{
    procfs_each (task, "%s/task", subject->folder) {
        const char *name = subject_read(subject, "%s/task/%d/comm", subject->folder, task.number);
        if (name && text_matches_any(name, "cuda0* cuda-EvtHandlr"))
            return true;
    }
    return false;
}

void check_checkpoint(const struct subject *subject, struct check *ret)
{
    if (gpu_use_devices(subject)) {
        check_say(ret, CHECK_OK, NULL, "It has a GPU open, so it is not checkpointed now");
        return;
    }
    if (!gpu_use_kernel_version(subject) || !has_drivers_thread(subject)) {
        check_say(ret, CHECK_SKIPPED, NULL, "It has not started CUDA on NVIDIA's kernel module");
        return;
    }
    const char *pid = arena_printf(subject->arena, "%d", subject->pid);
    const char *state =
        ask_tool(subject, (const char *[]){"cuda-checkpoint", "--get-state", "--pid", pid, NULL});
    const char *fix = arena_printf(subject->arena, "pyframes dump %s  # this needs no attach", pid);
    if (state && text_starts_with(state, "checkpointed"))
        check_say(ret, CHECK_BLOCKER, fix,
                  "Its CUDA state is checkpointed, and cuda-gdb cannot attach to such a process");
    else if (state)
        check_say(ret, CHECK_OK, NULL, "cuda-checkpoint says that it is %.*s",
                  (int)strcspn(state, "\n"), state);
    else
        check_say(ret, CHECK_WARNING, fix,
                  "It has started CUDA and has no GPU open. Either that failed, or it is "
                  "checkpointed, and cuda-gdb cannot attach to such a process");
}

/** The N of its /dev/nvidiaN, or -1. nvidia-smi's "00000000:3B:00.0" is /proc's "0000:3b:00.0". */
static long device_number(const struct subject *subject, const char *bus)
{
    char *rest;
    unsigned long domain = strtoul(bus, &rest, 16);
    char *name = arena_printf(subject->arena, "%04lx%s", domain, rest);
    for (char *letter = name; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    const char *facts =
        subject_read(subject, "%s/proc/driver/nvidia/gpus/%s/information", subject->prefix, name);
    const char *row = facts ? strstr(facts, "Device Minor:") : NULL;
    return row ? strtol(strchr(row, ':') + 1, NULL, 10) : -1;
}

void check_watchdog(const struct subject *subject, struct check *ret)
{
    uint64_t devices = subject->pid                      ? gpu_use_devices(subject)
                       : gpu_use_kernel_version(subject) ? UINT64_MAX
                                                         : 0;
    char *rows = devices
                     ? ask_tool(subject, (const char *[]){"nvidia-smi",
                                                          "--query-gpu=pci.bus_id,display_active",
                                                          "--format=csv,noheader", NULL})
                     : NULL;
    if (!rows) {
        check_say(ret, CHECK_SKIPPED, NULL,
                  devices ? "nvidia-smi is missing, or gave no answer in time"
                          : "No GPU is in use");
        return;
    }
    for (char *row; (row = strsep(&rows, "\n"));) {
        const char *bus = strsep(&row, ",");
        long number = row && strstr(row, "Enabled") ? device_number(subject, bus) : LONG_MAX;
        if (number < 0 || (number < 64 && devices >> number & 1))
            check_say(ret, CHECK_WARNING,
                      "export CUDA_VISIBLE_DEVICES=N  # a GPU that has no display, for the next "
                      "run; or start the job under cuda-gdb",
                      "The GPU at %s drives a display, which usually turns its watchdog on, and "
                      "cuda-gdb cannot attach to a process that uses such a GPU",
                      bus);
    }
    if (ret->status == CHECK_OK)
        check_say(ret, CHECK_OK, NULL, "No GPU in use drives a display");
}
