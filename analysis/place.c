#include "analysis/place.h"

#include <string.h>

#include "unwinder/support/source_path.h"
#include "unwinder/support/text.h"

/** Packages that run a program, or that a program spends its time in. */
static const char frameworks[] =
    "_pytest absl accelerate anyio billiard celery click coverage debugpy deepspeed distributed "
    "django eventlet fastapi fire flask gevent granian gunicorn hydra hypercorn ipykernel* IPython "
    "jax joblib "
    "lightning llvmlite mpi4py numba numpy pandas pluggy pytest pytorch_lightning ray scipy "
    "starlette submitit tensorflow torch tornado traitlets typer typing_extensions* uvicorn "
    "werkzeug";

/** The name of the installed package or module that the file is in, up to a slash; or NULL. */
static const char *package_of(const char *path)
{
    const char *folder = strstr(path, "/site-packages/");
    folder = folder ? folder : strstr(path, "/dist-packages/");
    return folder ? folder + strlen("/site-packages/") : NULL;
}

static bool is_among(const char *package, const char *names)
{
    char name[32] = {0};
    size_t length = strcspn(package, "/");
    return length < sizeof(name) && text_matches_any(memcpy(name, package, length), names);
}

/** The innermost frame that the search has had of the package, which may be this one. */
static const void *innermost_of(struct place_search *search, const void *frame, const char *path)
{
    const char *package = package_of(path);
    size_t length = package - path + strcspn(package, "/");
    for (size_t i = 0; i < search->package_count; i++)
        if (search->packages[i].length == length &&
            strncmp(search->packages[i].path, path, length) == 0)
            return search->packages[i].innermost;
    if (search->package_count < PLACE_MAX_PACKAGES)
        search->packages[search->package_count++] =
            (__typeof__(*search->packages)){path, length, frame};
    return frame;
}

/** pip makes a script in PREFIX/bin that only calls a package under PREFIX/lib. */
static bool is_entry_script(const struct place_search *search, struct frame_source written)
{
    if (search->owner != OWNER_PACKAGE || !written.file || !written.function ||
        strcmp(written.function, "<module>") != 0 || text_ends_with(written.file, ".py"))
        return false;
    size_t folder = text_basename(written.file) - written.file, prefix = folder - strlen("bin/");
    const char *package = search->packages[search->package_count - 1].path;
    return folder > strlen("bin/") && text_starts_with(written.file + prefix - 1, "/bin/") &&
           strncmp(package, written.file, prefix) == 0 && text_starts_with(package + prefix, "lib");
}

/** The frames outside this one are those that a forked worker has from its parent. */
static bool starts_worker(struct frame_source written)
{
    return written.function && written.file && text_ends_with(written.function, "_bootstrap") &&
           (text_ends_with(written.file, "/multiprocessing/process.py") ||
            text_ends_with(written.file, "/multiprocess/process.py") ||
            text_ends_with(written.file, "/billiard/process.py"));
}

static enum place_owner owner_of(const char *path, const char *function)
{
    if (!path)
        return !function || text_starts_with(function, "numba.") ? OWNER_FRAMEWORK : OWNER_USER;
    if (!source_path_is_in_library(path))
        return OWNER_USER;
    const char *package = package_of(path);
    return !package                        ? OWNER_PYTHON
           : is_among(package, frameworks) ? OWNER_FRAMEWORK
                                           : OWNER_PACKAGE;
}

bool place_search_ends_at(struct place_search *search, const void *frame,
                          struct frame_source written, const char *library)
{
    // An installed extension names its sources where they were built, if at all.
    const char *path = library && source_path_is_in_library(library) ? library : written.file;
    enum place_owner owner = owner_of(path, written.function);
    if (search->found && (starts_worker(written) || is_entry_script(search, written)))
        return true;
    if (owner > search->owner || owner == OWNER_PACKAGE) {
        search->found = owner == OWNER_PACKAGE ? innermost_of(search, frame, path) : frame;
        search->owner = owner;
    }
    return owner == OWNER_USER;
}

static const struct frame *find(const struct stack *stack, const struct frame *first,
                                bool takes_compiled)
{
    struct place_search search = {0};
    for (size_t i = first ? (size_t)(first - stack->frames.items) : 0; i < stack->frames.count;
         i++) {
        const struct frame *frame = &stack->frames.items[i];
        if ((takes_compiled ? frame_is_high_level(frame) : frame->kind == FRAME_PYTHON) &&
            place_search_ends_at(&search, frame, frame_as_written(frame),
                                 frame->origin ? frame->module : NULL))
            break;
    }
    return search.found;
}

const struct frame *place_of_user(const struct stack *stack, const struct frame *first)
{
    return find(stack, first, true);
}

const struct frame *place_of_python_caller(const struct stack *stack, const struct frame *first)
{
    return find(stack, first, false);
}

bool place_is_in_server(const char *path)
{
    const char *package = path ? package_of(path) : NULL;
    return package &&
           is_among(package, "gunicorn uvicorn hypercorn granian distributed celery billiard");
}

bool place_is_common_code(const char *library, const char *function)
{
    return (library &&
            text_matches_any(text_basename(library),
                             "python* libpython* _ctypes* _cffi* libffi* libc.* libc-* libm.* "
                             "libm-* libpthread* ld-* libstdc++* libgcc* [vdso]")) ||
           (function && text_starts_with(function, "pybind11::"));
}
