#include "supervise/report_file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "unwinder/support/text.h"

static bool is_folder(const char *path)
{
    struct stat status;
    return text_ends_with(path, "/") || (stat(path, &status) == 0 && S_ISDIR(status.st_mode));
}

static char *full_pattern(const char *pattern)
{
    return memory_printf("%s%s", pattern,
                         !is_folder(pattern)            ? ""
                         : text_ends_with(pattern, "/") ? "pyframes.json"
                                                        : "/pyframes.json");
}

/** "hang.json" gives "hang.HOST.PID.json", and for the second report "hang.HOST.PID.2.json". */
static char *name_of(const char *given, int pid, int number)
{
    AUTO_FREE char *pattern = full_pattern(given);
    char host[HOST_NAME_MAX + 1] = {0};
    gethostname(host, sizeof(host) - 1);
    for (char *slash; (slash = strchr(host, '/'));)
        *slash = '_';
    const char *base = text_basename(pattern), *extension = strrchr(base, '.');
    if (!extension || extension == base || strchr(extension, '%'))
        extension = base + strlen(base);
    struct buffer name = {0};
    buffer_append(&name, pattern, base - pattern);
    for (const char *at = base; at < extension; at++) {
        if (text_starts_with(at, "%h"))
            buffer_puts(&name, host);
        else if (text_starts_with(at, "%p"))
            buffer_printf(&name, "%d", pid);
        else
            buffer_putc(&name, *at);
        at += text_starts_with(at, "%h") || text_starts_with(at, "%p");
    }
    if (!strstr(base, "%h"))
        buffer_printf(&name, ".%s", host);
    if (!strstr(base, "%p"))
        buffer_printf(&name, ".%d", pid);
    if (number > 1)
        buffer_printf(&name, ".%d", number);
    buffer_puts(&name, extension);
    return name.data;
}

/** Only its owner can read it, as a report may hold secrets. */
static struct error *create_temporary(const char *given, struct report_file *file)
{
    AUTO_FREE char *pattern = full_pattern(given);
    AUTO_FREE char *path =
        memory_printf("%.*s.pyframes-XXXXXX", (int)(text_basename(pattern) - pattern), pattern);
    int fd = mkostemp(path, O_CLOEXEC);
    if (fd < 0)
        return error_create("cannot write beside %s: %s", pattern, strerror(errno));
    file->fd = fd;
    file->temporary = memory_printf("%s", path);
    return NULL;
}

struct error *report_file_check(const char *pattern)
{
    struct stat status;
    if (!*pattern || text_matches_any(pattern, "- /dev/std* /dev/fd/*") ||
        (stat(pattern, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode)))
        return error_create("--output takes the name of a file or a folder, to which the host and "
                            "the pid are added; without it, reports go to stderr");
    AUTO_FREE char *name = name_of(pattern, INT_MAX, 2);
    if (strlen(text_basename(name)) > NAME_MAX)
        return error_create("--output %s is too long, with the host and the pid", pattern);
    struct report_file file = {0};
    struct error *error = create_temporary(pattern, &file);
    if (file.temporary) {
        close(file.fd);
        unlink(file.temporary);
        free(file.temporary);
    }
    return error;
}

void report_file_open(struct report_file *file, const struct options *options, int pid,
                      const char *reason)
{
    *file = (struct report_file){STDERR_FILENO, options->watch.output, reason, pid, NULL};
    struct error *error = file->pattern ? create_temporary(file->pattern, file) : NULL;
    if (error)
        error_report(error);
    if (!file->temporary && options->format == FORMAT_TEXT)
        fprintf(stderr, "pyframes: %s\n", reason);
}

void report_file_close(struct report_file *file)
{
    if (!file->temporary)
        return;
    close(file->fd);
    AUTO_FREE char *name = NULL;
    struct stat status;
    for (int number = 1; !name || lstat(name, &status) == 0; number++) {
        free(name);
        name = name_of(file->pattern, file->pid, number);
    }
    bool is_named = rename(file->temporary, name) == 0;
    error_report(
        error_create("%s: the report is in %s", file->reason, is_named ? name : file->temporary));
    free(file->temporary);
}
