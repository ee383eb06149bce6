#include "jit-reader/script_buffers.h"

#include <stdio.h>
#include <sys/select.h>
#include <sys/stat.h>
#include <unistd.h>

#include "jit-reader/imports.h"

/** The descriptors of the scripts that are open. */
static fd_set scripts;

static void set_buffer(FILE *stream, char *buffer)
{
    int fd = fileno(stream);
    struct stat status;
    // The program that is debugged shares the standard input, and must get the rest of it.
    if (!buffer && fd > STDERR_FILENO && fd < FD_SETSIZE && fstat(fd, &status) == 0 &&
        S_ISREG(status.st_mode))
        FD_SET(fd, &scripts);
    else
        setbuf(stream, buffer);
}

static int close_stream(FILE *stream)
{
    int fd = fileno(stream);
    if (fd >= 0 && fd < FD_SETSIZE)
        FD_CLR(fd, &scripts);
    return fclose(stream);
}

static int wait_for_input(int count, fd_set *in, fd_set *out, fd_set *errors, struct timeval *limit)
{
    for (int fd = 0; in && !out && !errors && fd < count && fd < FD_SETSIZE; fd++) {
        if (FD_ISSET(fd, in) && FD_ISSET(fd, &scripts)) {
            FD_ZERO(in);
            FD_SET(fd, in);
            return 1;
        }
    }
    return select(count, in, out, errors, limit);
}

void script_buffers_start(void)
{
    if (imports_replace("fclose", (void (*)(void))close_stream) &&
        imports_replace("select", (void (*)(void))wait_for_input))
        imports_replace("setbuf", (void (*)(void))set_buffer);
}
