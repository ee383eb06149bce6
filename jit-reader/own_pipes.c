#include "jit-reader/own_pipes.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "jit-reader/imports.h"
#include "jit-reader/wire.h"

enum { MAX_NESTING = 16 };

/** Those that are open, the innermost last. */
static struct {
    FILE *stream;
    bool is_request;
} pipes[MAX_NESTING];
static size_t count;

static FILE *open_pipe(const char *command, const char *mode)
{
    bool is_request = strcmp(command, WIRE_PIPE_REQUEST) == 0;
    if (!is_request && strcmp(command, WIRE_PIPE_DISCARD) != 0)
        return popen(command, mode); // NOLINT(cert-env33-c): it is the user's own
    char slot[sizeof("/proc/self/fd/1000")];
    snprintf(slot, sizeof(slot), "/proc/self/fd/%d", SLOT_REQUEST);
    FILE *stream = count < MAX_NESTING ? fopen(is_request ? slot : "/dev/null", "we") : NULL;
    if (stream)
        pipes[count++] = (__typeof__(*pipes)){stream, is_request};
    return stream;
}

static int close_pipe(FILE *stream)
{
    if (!count || pipes[count - 1].stream != stream)
        return pclose(stream);
    fclose(stream);
    return pipes[--count].is_request && pwrite(SLOT_SIGNAL, &(char){WIRE_SIGNAL_ASK}, 1, 0) != 1;
}

/** The debugger asks several times for each character that it echoes. */
static int is_terminal(int fd)
{
    return !(count && fileno(pipes[count - 1].stream) == fd) && isatty(fd);
}

bool own_pipes_start(void)
{
    imports_replace("isatty", (void (*)(void))is_terminal);
    return imports_replace("pclose", (void (*)(void))close_pipe) &&
           imports_replace("popen", (void (*)(void))open_pipe);
}
