#include "unwinder/arch/calls.h"

#include <string.h>

#include "unwinder/arch/aarch64.h"
#include "unwinder/support/memory.h"

enum { NONE = ARCH_NO_SYSTEM_CALL };

static const struct call_type types[] = {
    {"futex", CALL_FUTEX, 202, 98},
    {"restart_syscall", CALL_RESUMED, 219, 128},
    {"nanosleep", CALL_SLEEP, 35, 101},
    {"clock_nanosleep", CALL_SLEEP, 230, 115},
    {"pause", CALL_SLEEP, 34, NONE},
    {"sched_yield", CALL_YIELD, 24, 124},
    {"poll", CALL_POLL, 7, NONE},
    {"ppoll", CALL_PPOLL, 271, 73},
    {"select", CALL_SELECT, 23, NONE},
    {"pselect6", CALL_SELECT, 270, 72},
    {"epoll_wait", CALL_EPOLL, 232, NONE},
    {"epoll_pwait", CALL_EPOLL, 281, 22},
    {"epoll_pwait2", CALL_EPOLL, 441, 441},
    {"read", CALL_READ, 0, 63},
    {"readv", CALL_READ, 19, 65},
    {"pread64", CALL_READ, 17, 67},
    {"preadv", CALL_READ, 295, 69},
    {"preadv2", CALL_READ, 327, 286},
    {"write", CALL_WRITE, 1, 64},
    {"writev", CALL_WRITE, 20, 66},
    {"pwrite64", CALL_WRITE, 18, 68},
    {"pwritev", CALL_WRITE, 296, 70},
    {"pwritev2", CALL_WRITE, 328, 287},
    {"recvfrom", CALL_RECEIVE, 45, 207},
    {"recvmsg", CALL_RECEIVE, 47, 212},
    {"sendto", CALL_SEND, 44, 206},
    {"sendmsg", CALL_SEND, 46, 211},
    {"sendmmsg", CALL_SEND, 307, 269},
    {"accept", CALL_ACCEPT, 43, 202},
    {"accept4", CALL_ACCEPT, 288, 242},
    {"connect", CALL_CONNECT, 42, 203},
    {"wait4", CALL_WAIT4, 61, 260},
    {"waitid", CALL_WAITID, 247, 95},
    {"flock", CALL_FLOCK, 73, 32},
    {"fcntl", CALL_FCNTL, 72, 25},
    {"ioctl", CALL_IOCTL, 16, 29},
    {"fstat", CALL_ON_DESCRIPTOR, 5, 80},
    {"fstatfs", CALL_ON_DESCRIPTOR, 138, 44},
    {"fsync", CALL_ON_DESCRIPTOR, 74, 82},
    {"fdatasync", CALL_ON_DESCRIPTOR, 75, 83},
    {"ftruncate", CALL_ON_DESCRIPTOR, 77, 46},
    {"fallocate", CALL_ON_DESCRIPTOR, 285, 47},
    {"getdents", CALL_ON_DESCRIPTOR, 78, NONE},
    {"getdents64", CALL_ON_DESCRIPTOR, 217, 61},
    {"lseek", CALL_ON_DESCRIPTOR, 8, 62},
    {"open", CALL_ON_PATH, 2, NONE},
    {"stat", CALL_ON_PATH, 4, NONE},
    {"lstat", CALL_ON_PATH, 6, NONE},
    {"access", CALL_ON_PATH, 21, NONE},
    {"truncate", CALL_ON_PATH, 76, 45},
    {"chdir", CALL_ON_PATH, 80, 49},
    {"rename", CALL_ON_PATH, 82, NONE},
    {"mkdir", CALL_ON_PATH, 83, NONE},
    {"rmdir", CALL_ON_PATH, 84, NONE},
    {"unlink", CALL_ON_PATH, 87, NONE},
    {"readlink", CALL_ON_PATH, 89, NONE},
    {"statfs", CALL_ON_PATH, 137, 43},
    {"openat", CALL_ON_PATH_AT, 257, 56},
    {"mkdirat", CALL_ON_PATH_AT, 258, 34},
    {"newfstatat", CALL_ON_PATH_AT, 262, 79},
    {"unlinkat", CALL_ON_PATH_AT, 263, 35},
    {"renameat", CALL_ON_PATH_AT, 264, 38},
    {"renameat2", CALL_ON_PATH_AT, 316, 276},
    {"readlinkat", CALL_ON_PATH_AT, 267, 78},
    {"faccessat", CALL_ON_PATH_AT, 269, 48},
    {"faccessat2", CALL_ON_PATH_AT, 439, 439},
    {"statx", CALL_ON_PATH_AT, 332, 291},
};

const struct call_type *calls_by_number(const struct arch *arch, int number)
{
    for (size_t i = 0; number != NONE && i < COUNT_OF(types); i++)
        if ((arch == &aarch64_arch ? types[i].aarch64 : types[i].x86_64) == number)
            return &types[i];
    return NULL;
}

const struct call_type *calls_by_name(const char *name)
{
    const struct call_type *type = types;
    while (strcmp(type->name, name) != 0)
        type++;
    return type;
}
