#include "jit-reader/link.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "jit-reader/wire_wait.h"

enum { DEFAULT_TIMEOUT_S = 10, LONGEST_TIMEOUT_S = 86400 };

static int channel = -1;
static pid_t worker;
static const char *failure;
static char *received;

static bool find_from(const char *module, const char *name, char ret[static PATH_MAX])
{
    int length = (int)(strrchr(module, '/') - module);
    return snprintf(ret, PATH_MAX, "%.*s/%s", length, module, name) < PATH_MAX &&
           access(ret, X_OK) == 0;
}

/**
 * The worker is linked beside this module, except in a wheel, which can hold no link. dladdr()
 * needs libdl on old systems.
 */
static bool find_worker(char ret[static PATH_MAX])
{
    FILE *maps = fopen("/proc/self/maps", "re");
    if (!maps)
        return false;
    bool found = false;
    for (char line[PATH_MAX + 128]; !found && fgets(line, sizeof(line), maps);) {
        char *rest;
        uintptr_t start = strtoull(line, &rest, 16), end = strtoull(rest + 1, NULL, 16);
        const char *path = strchr(line, '/');
        found = path && (uintptr_t)link_start - start < end - start &&
                (find_from(path, "pyframes", ret) || find_from(path, "../../bin/pyframes", ret));
    }
    fclose(maps);
    return found;
}

void link_start(void)
{
    if (worker || failure)
        return;
    char path[PATH_MAX];
    int ends[2];
    posix_spawn_file_actions_t actions;
    failure = "could not be started";
    if (!find_worker(path) || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return;
    char *arguments[] = {path, "worker", NULL};
    if (posix_spawn_file_actions_init(&actions) == 0) {
        if (posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO) == 0 &&
            posix_spawn(&worker, path, &actions, NULL, arguments, environ) == 0)
            failure = NULL;
        posix_spawn_file_actions_destroy(&actions);
    }
    close(ends[1]);
    if (failure)
        close(ends[0]);
    else
        channel = ends[0];
}

static void shut_down(const char *reason)
{
    failure = reason;
    close(channel);
    channel = -1;
    waitpid(worker, NULL, WNOHANG);
}

void link_fail(const char *reason)
{
    if (channel < 0)
        return;
    // The debugger reaps any child, so the pid is only sure to be the worker's if it has not.
    if (waitpid(worker, NULL, WNOHANG) == 0)
        kill(worker, SIGKILL);
    shut_down(reason);
}

const char *link_failure(void)
{
    return failure;
}

/** If the time runs out, the link goes down. */
static void wait_until_ready(short event)
{
    if (wire_wait_awake(channel, event))
        return;
    const char *setting = getenv("PYFRAMES_TIMEOUT");
    long seconds = setting ? strtol(setting, NULL, 10) : 0;
    if (seconds <= 0 || seconds > LONGEST_TIMEOUT_S)
        seconds = DEFAULT_TIMEOUT_S;
    for (int64_t deadline = wire_now_us() + seconds * 1000000, left;
         (left = (deadline - wire_now_us()) / 1000) > 0;)
        if (poll(&(struct pollfd){.fd = channel, .events = event}, 1, (int)left) > 0)
            return;
    link_fail("stopped answering (PYFRAMES_TIMEOUT sets the seconds to wait)");
}

static bool transfer(short event, char *data, size_t size)
{
    while (size && channel >= 0) {
        ssize_t done = event == POLLIN ? recv(channel, data, size, MSG_DONTWAIT)
                                       : send(channel, data, size, MSG_DONTWAIT | MSG_NOSIGNAL);
        if (done > 0) {
            data += done;
            size -= done;
        } else if (done == 0 || (errno != EINTR && errno != EAGAIN)) {
            shut_down("died");
        } else {
            wait_until_ready(event);
        }
    }
    return channel >= 0;
}

bool link_send(struct wire_header header, const void *payload)
{
    return transfer(POLLOUT, (char *)&header, sizeof(header)) &&
           transfer(POLLOUT, (char *)payload, header.size);
}

const void *link_receive(struct wire_header *ret)
{
    if (!transfer(POLLIN, (char *)ret, sizeof(*ret)))
        return NULL;
    free(received);
    received = ret->size <= WIRE_MAX_SIZE ? malloc(ret->size + 1) : NULL;
    if (!received) {
        link_fail("sent more than fits in memory");
        return NULL;
    }
    received[ret->size] = '\0';
    return transfer(POLLIN, received, ret->size) ? received : NULL;
}
