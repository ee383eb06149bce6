#include "debugger/symfile/loaded_file.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "unwinder/support/text.h"
#include "unwinder/target/proc/procfs.h"

/** gdb maps a section that is larger than this many pages. */
enum { COPIED_PAGES = 4 };

void loaded_file_pad(struct buffer *section)
{
    size_t copied_size = COPIED_PAGES * sysconf(_SC_PAGESIZE);
    if (section->size <= copied_size)
        buffer_extend(section, copied_size + 1 - section->size);
}

void loaded_file_open(struct loaded_file *file)
{
    if (!file->slot)
        return;
    AUTO_FREE char *path = memory_printf("/proc/%d/fd/%d", getppid(), file->slot);
    file->slot = 0;
    AUTO_FD int fd = open(path, O_WRONLY | O_CLOEXEC);
    // Only the debugger's maps say whether it has mapped the file or copied it.
    AUTO_BUFFER struct buffer maps = {0};
    struct stat status;
    if (fstat(fd, &status) != 0 || !procfs_read(getppid(), "maps", &maps))
        return;
    AUTO_FREE char *inode = memory_printf(" %ju ", (uintmax_t)status.st_ino);
    for (const char *at = buffer_text(&maps); file->fd < 0 && (at = strstr(at, inode));) {
        at += strlen(inode);
        if (text_starts_with(at + strspn(at, " "), "/memfd:pyframes"))
            file->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    }
}

bool loaded_file_write(struct loaded_file *file, size_t offset, const void *bytes, size_t size)
{
    loaded_file_open(file);
    bool is_written = pwrite(file->fd, bytes, size, (off_t)offset) == (ssize_t)size;
    // `run` rereads a symbol file whose time has changed.
    futimens(file->fd, (const struct timespec[2]){{0}, {0}});
    return is_written;
}

void loaded_file_close(struct loaded_file *file)
{
    memory_close_fd(&file->fd);
    *file = (struct loaded_file){.fd = -1};
}

bool loaded_bytes_set(struct loaded_bytes *place, const void *bytes, size_t size)
{
    uint64_t hash = address_map_hash(bytes, size);
    if (hash != place->hash && !loaded_file_write(place->file, place->offset, bytes, size))
        return false;
    place->hash = hash;
    return true;
}
