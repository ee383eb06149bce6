#include "collect/output_file.h"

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

static char *full_pattern(const struct output_file *file)
{
    const char *pattern = file->pattern;
    return is_folder(pattern)
               ? memory_printf("%s%s%s", pattern, text_ends_with(pattern, "/") ? "" : "/",
                               file->usual_name)
               : memory_printf("%s", pattern);
}

/** "hang.json" gives "hang.HOST.PID.json", and for the second report "hang.HOST.PID.2.json". */
static char *name_of(const struct output_file *file, int pid, int number)
{
    AUTO_FREE char *pattern = full_pattern(file);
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

struct error *output_file_open(struct output_file *file)
{
    AUTO_FREE char *pattern = full_pattern(file);
    file->path =
        memory_printf("%.*s.pyframes-XXXXXX", (int)(text_basename(pattern) - pattern), pattern);
    file->fd = mkostemp(file->path, O_CLOEXEC);
    return file->fd < 0 ? error_create("cannot write beside %s: %s", pattern, strerror(errno))
                        : NULL;
}

struct error *output_file_check(struct output_file file)
{
    struct stat status;
    if (!*file.pattern || text_matches_any(file.pattern, "- /dev/std* /dev/fd/*") ||
        (stat(file.pattern, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode)))
        return error_create("%s takes the name of a file or a folder, and not a stream or a device",
                            file.option);
    AUTO_FREE char *name = name_of(&file, INT_MAX, 2);
    if (strlen(text_basename(name)) > NAME_MAX)
        return error_create("%s %s is too long, with the host and the pid", file.option,
                            file.pattern);
    struct error *error = output_file_open(&file);
    if (!error) {
        close(file.fd);
        unlink(file.path);
    }
    free(file.path);
    return error;
}

/** Unlike rename(), link() fails if another process has taken the name. Not all systems have it. */
static bool move_unless_taken(const char *from, const char *to)
{
    struct stat status;
    if (link(from, to) == 0)
        return unlink(from) == 0;
    if (lstat(to, &status) != 0)
        return rename(from, to) == 0;
    errno = EEXIST;
    return false;
}

struct error *output_file_close(struct output_file *file, bool is_whole, enum naming naming,
                                int pid)
{
    // A file system on the network may say only now that it is full.
    int code = is_whole ? 0 : errno;
    if (close(file->fd) != 0 && !code)
        code = errno;
    if (code) {
        unlink(file->path);
        return error_create("cannot write %s: %s", file->pattern, strerror(code));
    }
    const char *base = text_basename(file->pattern);
    bool is_plain = naming != NAMING_UNIQUE && !is_folder(file->pattern) && !strstr(base, "%h") &&
                    !strstr(base, "%p");
    for (int number = !is_plain;; number++) {
        char *name = number ? name_of(file, pid, number) : memory_printf("%s", file->pattern);
        bool is_named = !number && naming == NAMING_REPLACING ? rename(file->path, name) == 0
                                                              : move_unless_taken(file->path, name);
        bool is_taken = !is_named && errno == EEXIST;
        free(is_named ? file->path : name);
        if (is_named)
            file->path = name;
        if (!is_taken)
            return NULL;
    }
}
