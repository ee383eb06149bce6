/** The driver's two libraries: libcuda, and the backend that it loads for a debugger. */

#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "doctor/checks.h"
#include "doctor/libraries.h"
#include "doctor/trial_load.h"
#include "unwinder/support/text.h"

enum { FIRST_DRIVER_WITH_BACKEND = 520 };

static const char backend_name[] = "libcudadebugger.so.1";

static const char *or_unknown(const char *version)
{
    return version ? version : "unknown";
}

static bool differ(const char *a, const char *b)
{
    return a && b && strcmp(a, b) != 0;
}

static const char *kernel_version(const struct subject *subject)
{
    const char *text = subject_read(subject, "%s/proc/driver/nvidia/version", subject->prefix);
    if (!text)
        text = subject_read(subject, "%s/sys/module/nvidia/version", subject->prefix);
    return text ? libraries_version_in(subject->arena, text) : NULL;
}

static const char *put_first(const struct subject *subject, const struct libraries *copies,
                             const char *version)
{
    vector_each (copy, &copies->list) {
        if (version && copy->version && strcmp(copy->version, version) == 0) {
            const char *folder = arena_copy(subject->arena, copy->path,
                                            MAX(text_basename(copy->path) - copy->path - 1, 0));
            return arena_printf(
                subject->arena,
                "export LD_LIBRARY_PATH=%s:$LD_LIBRARY_PATH  # and start the job again",
                text_shell_word(subject->arena, folder));
        }
    }
    return NULL;
}

void check_driver(const struct subject *subject, struct check *ret)
{
    struct libraries mapped = {0}, copies = {0};
    libraries_mapped(subject, "libcuda.so", &mapped);
    libraries_on_path(subject, "libcuda.so.1", NULL, &copies);
    const struct library *used = mapped.list.count ? mapped.list.items
                                 : subject->pid    ? NULL
                                                   : copies.list.items;
    const char *kernel = kernel_version(subject), *fix = put_first(subject, &copies,
                                                                   kernel ? kernel
                                                                   : used ? used->version
                                                                          : NULL);
    if (!fix)
        fix = "ldconfig -p | grep libcuda.so; cat /proc/driver/nvidia/version  # keep the one that "
              "matches, and start the job again";
    if (!used) {
        check_say(ret, CHECK_SKIPPED, NULL,
                  !subject->pid                      ? "No libcuda is on the library path"
                  : subject->process->mappings.count ? "It has not loaded libcuda"
                                                     : "Its mappings cannot be read");
        return;
    }
    check_say(ret, CHECK_OK, NULL, "%s %s, version %s",
              subject->pid ? "It has mapped" : "A program would load", used->path,
              or_unknown(used->version));
    for (size_t i = 1; i < mapped.list.count; i++)
        check_say(ret, CHECK_BLOCKER, fix, "It has also mapped %s, version %s",
                  mapped.list.items[i].path, or_unknown(mapped.list.items[i].version));
    if (!kernel)
        check_say(ret, CHECK_OK, NULL, "No NVIDIA kernel module is loaded");
    else if (!differ(kernel, used->version))
        check_say(ret, CHECK_OK, NULL, "The kernel module's is %s", kernel);
    else if (strverscmp(used->version, kernel) > 0 && strstr(used->path, "compat"))
        check_say(ret, CHECK_WARNING, fix,
                  "The kernel module's is the older %s, which only data-centre GPUs allow", kernel);
    else
        check_say(ret, CHECK_BLOCKER, fix, "The kernel module's is %s", kernel);
    vector_each (copy, &copies.list)
        if (differ(copy->version, used->version))
            check_say(ret, CHECK_WARNING, fix,
                      "Another copy is on the library path: %s, version %s", copy->path,
                      copy->version);
}

static void try_backend(const struct subject *subject, const struct library *driver,
                        const struct library *backend, const char *fix, struct check *ret)
{
    const char *why;
    switch (trial_load(subject, driver->path, backend->path, &why)) {
    case TRIAL_LOADED:
        check_say(ret, CHECK_OK, NULL, "It loads in a scratch process");
        break;
    case TRIAL_NOT_TRIED:
        check_say(ret, CHECK_WARNING,
                  "pyframes doctor PID  # as the job's user, inside its container",
                  "Whether it loads is not known: %s", why);
        break;
    case TRIAL_FAILED:
        check_say(ret, CHECK_BLOCKER, fix, "It does not load: %s", why);
        break;
    case TRIAL_KILLED:
        ret->kills = true;
        ret->fix = NULL;
        check_say(
            ret, CHECK_BLOCKER,
            subject->pid
                ? arena_printf(
                      subject->arena,
                      "pyframes dump %d  # this is safe; for cuda-gdb, replace the library first",
                      subject->pid)
                : fix,
            "Loading it ended a scratch process (%s). cuda-gdb's attach loads it in the target, "
            "and so would kill the job",
            why);
    }
}

void check_backend(const struct subject *subject, struct check *ret)
{
    struct libraries drivers = {0}, backends = {0};
    if (subject->pid)
        libraries_mapped(subject, "libcuda.so", &drivers);
    else
        libraries_on_path(subject, "libcuda.so.1", NULL, &drivers);
    const struct library *driver = drivers.list.items;
    const char *legacy = text_setting(&subject->process->environment, "CUDBG_USE_LEGACY_DEBUGGER");
    if (!driver) {
        check_say(ret, CHECK_SKIPPED, NULL, "There is no libcuda to need one");
        return;
    }
    if (driver->version && strtol(driver->version, NULL, 10) < FIRST_DRIVER_WITH_BACKEND) {
        check_say(ret, CHECK_OK, NULL, "Driver %s needs no %s", driver->version, backend_name);
        return;
    }
    libraries_mapped(subject, "libcudadebugger.so", &backends);
    bool is_loaded = backends.list.count;
    libraries_on_path(subject, backend_name, driver->path, &backends);
    const struct library *backend = backends.list.items;
    const char *fix = arena_printf(
        subject->arena,
        "sudo install libcudadebugger.so.%s /usr/lib/%s  # from the driver of that version",
        driver->version ? driver->version : "VERSION", backend_name);
    if (!backend) {
        const char *beside = arena_printf(subject->arena, "%.*s%s",
                                          (int)(text_basename(driver->path) - driver->path),
                                          driver->path, backend_name);
        if (access(subject_path(subject, beside), F_OK) == 0)
            fix = arena_printf(
                subject->arena, "sudo ln -s %s %s", text_shell_word(subject->arena, beside),
                text_shell_word(subject->arena,
                                subject_path(subject, arena_printf(subject->arena, "/usr/lib/%s",
                                                                   backend_name))));
        check_say(ret, legacy && *legacy == '1' ? CHECK_WARNING : CHECK_BLOCKER, fix,
                  "%s is not on its library path, so an attach fails with "
                  "CUDBG_ERROR_INITIALIZATION_FAILURE",
                  backend_name);
        return;
    }
    check_say(ret, CHECK_OK, NULL, "It %s %s, version %s", is_loaded ? "has loaded" : "would load",
              backend->path, or_unknown(backend->version));
    if (differ(backend->version, driver->version)) {
        const char *reorder = put_first(subject, &backends, driver->version);
        check_say(ret, CHECK_BLOCKER, reorder ? reorder : fix, "The driver's is %s",
                  driver->version);
    }
    if (!is_loaded)
        try_backend(subject, driver, backend, fix, ret);
}
