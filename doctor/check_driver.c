/** The driver's two libraries: libcuda, and the backend that it loads for a debugger. */

#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "doctor/checks.h"
#include "doctor/gpu_use.h"
#include "doctor/libraries.h"
#include "doctor/trial_load.h"
#include "unwinder/support/text.h"

/** The drivers of CUDA 11.8, 13.0 and 13.1. */
enum { FIRST_WITH_BACKEND = 520, FIRST_WITHOUT_LEGACY = 580, FIRST_WITHOUT_WSL_ATTACH = 590 };

static const char backend_name[] = "libcudadebugger.so.1";

static const char *or_unknown(const char *version)
{
    return version ? version : "unknown";
}

static bool differ(const char *a, const char *b)
{
    return a && b && strcmp(a, b) != 0;
}

/** 0 if it is unknown. */
static long release_of(const struct library *driver)
{
    return driver->version ? strtol(driver->version, NULL, 10) : 0;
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

/** There, one libcuda loads another from Windows's driver store, and their versions may differ. */
static void check_wsl(const struct libraries *mapped, const struct library *used, struct check *ret)
{
    long release = release_of(used);
    vector_each (library, &mapped->list)
        release = MAX(release, release_of(library));
    check_say(ret, CHECK_OK, NULL,
              "This is WSL2, which has no kernel module. Debugging needs the value "
              "EnableInterface=1 in Windows's registry, under "
              "HKEY_LOCAL_MACHINE\\SOFTWARE\\NVIDIA Corporation\\GPUDebugger");
    if (release >= FIRST_WITHOUT_WSL_ATTACH)
        check_say(ret, CHECK_WARNING, "pyframes cuda-gdb --args python ...  # start it there",
                  "NVIDIA lists attaching as not supported on WSL from CUDA 13.1");
}

/** A libcuda that is newer than the module may be a forward-compatible one, under any path. */
static void check_module(const struct subject *subject, const struct library *used,
                         const char *kernel, const char *fix, struct check *ret)
{
    if (!kernel)
        check_say(ret, CHECK_OK, NULL, "No NVIDIA kernel module is loaded");
    else if (!differ(kernel, used->version))
        check_say(ret, CHECK_OK, NULL, "The kernel module's is %s", kernel);
    else if (gpu_use_devices(subject))
        check_say(ret, CHECK_OK, NULL,
                  "The kernel module's is %s, and it has opened a GPU with that", kernel);
    else if (strverscmp(used->version, kernel) > 0)
        check_say(ret, CHECK_WARNING, fix,
                  "The kernel module's is the older %s, which works only with a "
                  "forward-compatibility libcuda, on the GPUs that allow one",
                  kernel);
    else
        check_say(ret, CHECK_BLOCKER, fix, "The kernel module's is the newer %s", kernel);
}

void check_driver(const struct subject *subject, struct check *ret)
{
    struct libraries mapped = {0}, copies = {0};
    libraries_mapped(subject, "libcuda.so", &mapped);
    libraries_on_path(subject, "libcuda.so.1", NULL, &copies);
    const struct library *used = mapped.list.count ? mapped.list.items
                                 : subject->pid    ? NULL
                                                   : copies.list.items;
    const char *kernel = gpu_use_kernel_version(subject), *fix = put_first(subject, &copies,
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
    if (gpu_use_is_wsl(subject)) {
        check_wsl(&mapped, used, ret);
        return;
    }
    for (size_t i = 1; i < mapped.list.count; i++) {
        const struct library *other = &mapped.list.items[i];
        check_say(ret, differ(other->version, used->version) ? CHECK_BLOCKER : CHECK_WARNING, fix,
                  "It has also mapped %s, version %s", other->path, or_unknown(other->version));
    }
    check_module(subject, used, kernel, fix, ret);
    // The module's own libcuda is meant to stay installed beside a forward-compatible one.
    vector_each (copy, &copies.list)
        if (differ(copy->version, used->version) && (!kernel || differ(copy->version, kernel)))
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

/** The legacy backend is inside libcuda. The driver goes by the environment of its own process. */
static bool uses_legacy_backend(const struct subject *subject, const struct library *driver,
                                struct check *ret)
{
    static const char name[] = "CUDBG_USE_LEGACY_DEBUGGER";
    const char *theirs = text_setting(&subject->process->environment, name), *ours = getenv(name);
    bool is_asked = theirs && *theirs == '1';
    if (!is_asked && ours && *ours == '1')
        check_say(ret, CHECK_OK, NULL, "%s is set for us, but not for its driver", name);
    else if (is_asked && release_of(driver) >= FIRST_WITHOUT_LEGACY)
        check_say(ret, CHECK_OK, NULL, "It sets %s, which drivers ignore from %d on", name,
                  FIRST_WITHOUT_LEGACY);
    else if (is_asked)
        check_say(ret, CHECK_OK, NULL, "It sets %s, and so needs no %s", name, backend_name);
    return is_asked && release_of(driver) < FIRST_WITHOUT_LEGACY;
}

void check_backend(const struct subject *subject, struct check *ret)
{
    struct libraries drivers = {0}, backends = {0};
    if (subject->pid)
        libraries_mapped(subject, "libcuda.so", &drivers);
    else
        libraries_on_path(subject, "libcuda.so.1", NULL, &drivers);
    const struct library *driver = drivers.list.items;
    if (!driver) {
        check_say(ret, CHECK_SKIPPED, NULL, "There is no libcuda to need one");
        return;
    }
    if (driver->version && release_of(driver) < FIRST_WITH_BACKEND) {
        check_say(ret, CHECK_OK, NULL, "Driver %s needs no %s", driver->version, backend_name);
        return;
    }
    if (uses_legacy_backend(subject, driver, ret))
        return;
    // Where WSL's driver looks for its backend, and how that is numbered, is not documented.
    enum check_status gravest = gpu_use_is_wsl(subject) ? CHECK_WARNING : CHECK_BLOCKER;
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
        check_say(ret, gravest, fix,
                  "%s is not on its library path, so an attach fails with "
                  "CUDBG_ERROR_INITIALIZATION_FAILURE",
                  backend_name);
        return;
    }
    check_say(ret, CHECK_OK, NULL, "It %s %s, version %s", is_loaded ? "has loaded" : "would load",
              backend->path, or_unknown(backend->version));
    if (differ(backend->version, driver->version)) {
        const char *reorder = put_first(subject, &backends, driver->version);
        check_say(ret, gravest, reorder ? reorder : fix, "The driver's is %s", driver->version);
    }
    if (!is_loaded)
        try_backend(subject, driver, backend, fix, ret);
}
