#include "unwinder/target/live/privileges.h"

#include <errno.h>
#include <linux/capability.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "unwinder/target/proc/procfs.h"

static bool are_dropped;

static bool are_raised(void)
{
    return getauxval(AT_SECURE) && !are_dropped;
}

static struct error *become_user(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[2] = {{0}, {0}};
    are_dropped = true;
    if (setresgid(getgid(), getgid(), getgid()) != 0 ||
        setresuid(getuid(), getuid(), getuid()) != 0 ||
        (getuid() != 0 && syscall(SYS_capset, &header, none) != 0))
        return error_create("cannot give up the privileges that pyframes is installed with: %s",
                            strerror(errno));
    return NULL;
}

bool privileges_drop_when_holding(void)
{
    if (!are_raised())
        return false;
    struct error *error = become_user();
    if (error) {
        error_report(error);
        _exit(EXIT_FAILURE);
    }
    prctl(PR_SET_DUMPABLE, 0, 0, 0, 0);
    return true;
}

struct error *privileges_drop(void)
{
    if (!are_raised())
        return NULL;
    struct error *error = become_user();
    if (error)
        return error;
    prctl(PR_SET_DUMPABLE, 1, 0, 0, 0);
    // The C library has removed TMPDIR, LD_LIBRARY_PATH and the like, which are now safe again.
    static struct arena arena;
    struct strings settings = {0};
    procfs_read_strings(&arena, "/proc/self/environ", &settings);
    vector_each (setting, &settings)
        if (strchr(*setting, '='))
            putenv((char *)*setting);
    return NULL;
}
