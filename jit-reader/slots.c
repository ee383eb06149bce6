#include "jit-reader/slots.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool is_ours[SLOT_END - SLOT_SIGNAL];

static bool write_all(int fd, const char *data, size_t size)
{
    while (size) {
        ssize_t written = write(fd, data, size);
        if (written <= 0)
            return false;
        data += written;
        size -= written;
    }
    return true;
}

bool slots_fill(int slot, const void *data, size_t size)
{
    if (slot < SLOT_SIGNAL || slot >= SLOT_END ||
        (!is_ours[slot - SLOT_SIGNAL] && fcntl(slot, F_GETFD) >= 0))
        return false;
    // Always a new file: the debugger may still be reading the old one, or have it mapped.
    int fd = (int)syscall(SYS_memfd_create, "pyframes", 0);
    if (fd < 0)
        return false;
    // `run` rereads a symbol file whose name now has another time, and these names are reused.
    // With a time of 0, no source file is said to be newer.
    const struct timespec times[2] = {{0}, {0}};
    bool filled =
        write_all(fd, data, size) && futimens(fd, times) == 0 && dup3(fd, slot, O_CLOEXEC) == slot;
    close(fd);
    is_ours[slot - SLOT_SIGNAL] |= filled;
    return filled;
}

bool slots_reserve(void)
{
    for (int slot = SLOT_SIGNAL; slot < SLOT_FIRST_OBJECT; slot++)
        if (!slots_fill(slot, "", 0))
            return false;
    // Else a debugger with many files open would come to have one of these.
    for (int slot = SLOT_FIRST_OBJECT; slot < SLOT_END; slot++)
        is_ours[slot - SLOT_SIGNAL] =
            fcntl(slot, F_GETFD) < 0 && dup3(SLOT_SAVED, slot, O_CLOEXEC) == slot;
    return true;
}

void *slots_read(int slot, size_t *size)
{
    struct stat status;
    if (fstat(slot, &status) != 0 || status.st_size > WIRE_MAX_SIZE)
        return NULL;
    *size = status.st_size;
    char *data = malloc(*size + 1);
    if (data && pread(slot, data, *size, 0) == status.st_size)
        return data;
    free(data);
    return NULL;
}
