#include "collect/gpu_paths.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <glob.h>
#include <string.h>

#include "unwinder/support/text.h"
#include "unwinder/target/proc/procfs.h"

/** NSpid lists its pids from our namespace inwards. Kernels before 4.1 lack the row. */
static long inner_pid(const struct subject *subject)
{
    long pid = subject->pid;
    char *rest = (char *)procfs_status_field(&subject->status, "NSpid");
    for (long next; *rest != '\n' && (next = strtol(rest, &rest, 10));)
        pid = next;
    return pid;
}

void gpu_paths_init(struct gpu_paths *paths, const struct subject *subject)
{
    char host[HOST_NAME_MAX + 1] = {0};
    bool knows_host = !subject_is_apart(subject, "uts") && gethostname(host, sizeof(host) - 1) == 0;
    *paths = (struct gpu_paths){.subject = subject,
                                .root = open(subject_path(subject, "/"), O_PATH | O_CLOEXEC),
                                .directory = open(subject_path(subject, "."), O_PATH | O_CLOEXEC),
                                .host = knows_host ? arena_strdup(subject->arena, host) : "*",
                                .pid = arena_printf(subject->arena, "%ld", inner_pid(subject))};
}

void gpu_paths_deinit(struct gpu_paths *paths)
{
    memory_close_fd(&paths->root);
    memory_close_fd(&paths->directory);
}

/** As a pattern for glob(). A time has ten digits until 2286. */
static void append_pattern(const struct gpu_paths *paths, const char *template, struct buffer *out)
{
    for (const char *at = template; *at; at++) {
        if (*at != '%' || !at[1] || !strchr("hpt", at[1]))
            buffer_printf(out, strchr("*?[\\", *at) ? "\\%c" : "%c", *at);
        else if (*++at != 't')
            buffer_puts(out, *at == 'h' ? paths->host : paths->pid);
        else
            buffer_puts(out, "[0-9][0-9][0-9][0-9][0-9][0-9][0-9][0-9][0-9][0-9]");
    }
}

bool gpu_paths_fits(const struct gpu_paths *paths, const char *template, const char *name)
{
    AUTO_BUFFER struct buffer pattern = {0};
    append_pattern(paths, text_basename(template), &pattern);
    return fnmatch(buffer_text(&pattern), text_basename(name), 0) == 0;
}

void gpu_paths_find(const struct gpu_paths *paths, struct arena *arena, const char *template,
                    struct gpu_files *ret)
{
    bool is_absolute = *template == '/';
    AUTO_BUFFER struct buffer pattern = {0};
    buffer_printf(&pattern, "/proc/self/fd/%d%s", is_absolute ? paths->root : paths->directory,
                  is_absolute ? "" : "/");
    size_t start = pattern.size;
    append_pattern(paths, template, &pattern);
    glob_t found;
    if (glob(pattern.data, 0, NULL, &found) != 0)
        return;
    for (size_t i = 0; i < found.gl_pathc; i++) {
        struct gpu_file file = {.path = arena_strdup(arena, found.gl_pathv[i])};
        file.name = file.path + start;
        if (stat(file.path, &file.status) == 0)
            *vector_push(arena, &ret->list) = file;
    }
    globfree(&found);
}

const char *gpu_paths_output_of(struct arena *arena, const char *command)
{
    // What follows "2>" is not the dump, and what follows ">>" has more than one.
    const char *mark = strrchr(command, '>');
    if (!mark || mark == command || strchr("0123456789>", mark[-1]))
        return NULL;
    const char *name = mark + 1 + strspn(mark + 1, " ");
    size_t size = strcspn(name, " \t\n$`\"'\\~*?[{;&|<()#%");
    return size && !name[size + strspn(name + size, " ")] ? arena_copy(arena, name, size) : NULL;
}
