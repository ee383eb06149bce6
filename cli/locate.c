/**
 * `pyframes locate`: run by a script that has been moved, to learn its folder. A gdb script can
 * take nothing from a program but its exit status. So the answer is a script in a new file, which
 * removes itself, and the status is the number in that file's name.
 */
#include <fcntl.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/script_path.h"

// As gdbinit/pyframes.in has them. Statuses from 126 up are the shell's.
enum { FIRST_IN_TMP = 0x40, PAST_LAST = 126 };

int locate_main(void)
{
    AUTO_FREE char *script = NULL;
    struct error *error = script_path_find(&script);
    for (int number = 1; !error && number < PAST_LAST; number++) {
        AUTO_FREE char *path =
            memory_printf("%s/.pyframes-%d", number < FIRST_IN_TMP ? "/dev/shm" : "/tmp", number);
        AUTO_FD int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
        if (fd < 0)
            continue;
        AUTO_FREE char *command = script_path_folder_command(script);
        AUTO_BUFFER struct buffer answer = {0};
        buffer_printf(&answer, "pipe echo | PATH=/usr/bin:/bin:$PATH rm -f %s\n%s\n", path,
                      command);
        if (buffer_write_fd(&answer, fd))
            return number;
        unlink(path);
    }
    error_report(error ? error
                       : error_advise(error_create("cannot write in /dev/shm or /tmp"),
                                      "`pyframes gdb` or `pyframes setup`, which need neither"));
    return 0;
}
