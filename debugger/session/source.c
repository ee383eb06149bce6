#include "debugger/session/source.h"

#include <string.h>
#include <sys/param.h>

#include "unwinder/support/text.h"
#include "unwinder/target/files.h"

enum { MAX_SOURCE_SIZE = 16 << 20, MAX_LINE_LENGTH = 1000 };

bool source_read(const struct target *target, const char *path, struct buffer *ret)
{
    return files_read(target, path, MAX_SOURCE_SIZE, ret);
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
