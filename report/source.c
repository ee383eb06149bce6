#include "report/source.h"

#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "unwinder/support/text.h"

enum { MAX_SOURCE_SIZE = 16 << 20, MAX_LINE_LENGTH = 1000 };

static bool read_under(const char *root, const char *folder, const char *path, struct buffer *ret)
{
    AUTO_FREE char *full = memory_printf("%s%s%s%s", root, folder, *folder ? "/" : "", path);
    struct stat status;
    return stat(full, &status) == 0 && S_ISREG(status.st_mode) &&
           buffer_read_file(ret, full, MIN(status.st_size, MAX_SOURCE_SIZE));
}

bool source_read(const struct target *target, const char *path, struct buffer *ret)
{
    const char *folder = path[0] != '/' && target->directory ? target->directory : "";
    AUTO_FREE char *own_root = memory_printf("/proc/%d/root", target->pid);
    return (target->paths.sysroot && read_under(target->paths.sysroot, folder, path, ret)) ||
           (target->is_local_process && read_under(own_root, folder, path, ret)) ||
           read_under("", folder, path, ret) || read_under("", "", path, ret);
}

bool source_append_line(const struct buffer *source, int number, bool strip, struct buffer *out)
{
    const char *line = buffer_text(source);
    if (text_starts_with(line, "\xef\xbb\xbf"))
        line += 3;
    for (int at = 1; at < number && *line; at++) {
        line += strcspn(line, "\r\n");
        line += text_starts_with(line, "\r\n") ? 2 : *line != '\0';
    }
    if (number < 1 || !*line)
        return false;
    line += strip ? strspn(line, " \t") : 0;
    size_t length = strcspn(line, "\r\n");
    while (strip && length && strchr(" \t", line[length - 1]))
        length--;
    AUTO_FREE char *copy = memory_printf("%.*s", (int)MIN(length, MAX_LINE_LENGTH), line);
    char *rest = copy;
    while (rest) {
        text_append_escaped(out, strsep(&rest, "\t"));
        buffer_puts(out, rest ? "\t" : "");
    }
    buffer_puts(out, length > MAX_LINE_LENGTH ? "..." : "");
    return true;
}
