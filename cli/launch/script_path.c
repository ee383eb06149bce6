#include "cli/launch/script_path.h"

#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "unwinder/support/text.h"

static bool is_same_file(const char *path, const char *real)
{
    AUTO_FREE char *resolved = realpath(path, NULL);
    return resolved && strcmp(resolved, real) == 0;
}

struct error *script_path_find(char **ret)
{
    char folder[PATH_MAX] = {0};
    if (readlink("/proc/self/exe", folder, sizeof(folder) - 1) > 0 && strchr(folder, '/'))
        *strrchr(folder, '/') = '\0';
    AUTO_FREE char *built = memory_printf("%s/../gdbinit/pyframes", folder);
    AUTO_FREE char *installed = memory_printf("%s/%s", folder, SCRIPT_FROM_PROGRAM);
    *ret = text_ends_with(folder, "/cli") ? realpath(built, NULL) : NULL;
    if (!*ret)
        *ret = realpath(installed, NULL);
    // The configured name may be a link that outlives this version.
    if (*ret ? is_same_file(INSTALLED_SCRIPT, *ret) : access(INSTALLED_SCRIPT, R_OK) == 0) {
        free(*ret);
        *ret = memory_printf("%s", INSTALLED_SCRIPT);
    }
    if (!*ret)
        return error_advise(error_create("%s is missing", installed),
                            "install pyframes again, and keep its folders together");
    if (strchr(*ret, '\n'))
        return error_advise(error_create("gdb cannot name %s, which has a line break", *ret),
                            "move the installation");
    return NULL;
}

char *script_path_folder_command(const char *script)
{
    struct buffer command = {0};
    buffer_puts(&command, "with language c -- set var $pyframes_folder = \"");
    for (const char *next = script, *end = strrchr(script, '/'); next < end; next++)
        buffer_printf(&command,
                      *next < ' ' || *next > '~' || strchr("\"\\", *next) ? "\\%03o" : "%c",
                      (unsigned char)*next);
    buffer_putc(&command, '"');
    return command.data;
}
