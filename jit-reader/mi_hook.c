#include "jit-reader/mi_hook.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/** The descriptors that lead to the front end, and copies of what they were. */
static struct {
    int number, copy, flags;
} diverted[2];
static size_t count;
static int output, file = -1;

static void divert(int number)
{
    int flags = fcntl(number, F_GETFD), copy = fcntl(number, F_DUPFD_CLOEXEC, 0);
    if (copy < 0)
        return;
    diverted[count++] = (__typeof__(*diverted)){number, copy, flags};
    dup2(file, number);
}

bool mi_hook_begin(FILE *input)
{
    // A file is always ready to be read.
    if ((file = (int)syscall(SYS_memfd_create, "pyframes", 1)) < 0)
        return false;
    int number = fileno(input);
    output = number == STDIN_FILENO ? STDOUT_FILENO : number;
    fflush(NULL);
    divert(number);
    if (output != number)
        divert(output);
    return true;
}

void mi_hook_end(void)
{
    fflush(NULL);
    for (; count; count--) {
        dup3(diverted[count - 1].copy, diverted[count - 1].number,
             diverted[count - 1].flags & FD_CLOEXEC ? O_CLOEXEC : 0);
        close(diverted[count - 1].copy);
    }
    // What has happened meanwhile, such as a stop of another thread, must still be told.
    FILE *said = lseek(file, 0, SEEK_SET) == 0 ? fdopen(file, "r") : NULL;
    char *line = NULL;
    for (size_t room = 0; said && getline(&line, &room, said) > 0;)
        if (strncmp(line, MI_HOOK_TOKEN "^", strlen(MI_HOOK_TOKEN "^")) != 0 && *line != '(' &&
            *line != '&')
            dprintf(output, "%s", line);
    free(line);
    if (said)
        fclose(said);
}
