#include "cli/privileges.h"

#include <errno.h>
#include <linux/capability.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "unwinder/target/procfs.h"

struct error *privileges_drop(void)
{
    if (!getauxval(AT_SECURE))
        return NULL;
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[2] = {{0}, {0}};
    if (setresgid(getgid(), getgid(), getgid()) != 0 ||
        setresuid(getuid(), getuid(), getuid()) != 0 ||
        (getuid() != 0 && syscall(SYS_capset, &header, none) != 0))
        return error_create("cannot give up the privileges that pyframes is installed with: %s",
                            strerror(errno));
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
