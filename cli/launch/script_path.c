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

char *script_path_find_part(const char *in_build, const char *from_program)
{
    char folder[PATH_MAX] = {0};
    if (readlink("/proc/self/exe", folder, sizeof(folder) - 1) > 0 && strchr(folder, '/'))
        *strrchr(folder, '/') = '\0';
    AUTO_FREE char *built = memory_printf("%s/../%s", folder, in_build);
    AUTO_FREE char *installed = memory_printf("%s/%s", folder, from_program);
    char *found = text_ends_with(folder, "/cli") ? realpath(built, NULL) : NULL;
    return found ? found : realpath(installed, NULL);
}

struct error *script_path_find(char **ret)
{
    *ret = script_path_find_part("gdbinit/pyframes", SCRIPT_FROM_PROGRAM);
    // The configured name may be a link that outlives this version.
    if (*ret ? is_same_file(INSTALLED_SCRIPT, *ret) : access(INSTALLED_SCRIPT, R_OK) == 0) {
        free(*ret);
        *ret = memory_printf("%s", INSTALLED_SCRIPT);
    }
    if (!*ret)
        return error_advise(
            error_create("%s, from the program's folder, is missing", SCRIPT_FROM_PROGRAM),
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
