#include "cli/script_path.h"

#include <limits.h>
#include <string.h>
#include <unistd.h>

struct error *script_path_find(char **ret)
{
    char program[PATH_MAX] = {0};
    char *slash =
        readlink("/proc/self/exe", program, sizeof(program) - 1) > 0 ? strrchr(program, '/') : NULL;
    if (slash && slash - program >= 4 && strncmp(slash - 4, "/cli", 4) == 0) {
        *ret = memory_printf("%.*s/gdbinit/pyframes", (int)(slash - 4 - program), program);
        if (access(*ret, R_OK) == 0)
            return NULL;
        free(*ret);
    }
    *ret = NULL;
    if (access(INSTALLED_SCRIPT, R_OK) != 0)
        return error_advise(error_create("%s is missing", INSTALLED_SCRIPT),
                            "run `make install` again");
    *ret = memory_printf("%s", INSTALLED_SCRIPT);
    return NULL;
}
