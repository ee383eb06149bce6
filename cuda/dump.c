#include "cuda/dump.h"

#include <elf.h>
#include <errno.h>
#include <sys/param.h>
#include <unistd.h>

#include "cuda/elf_file.h"
#include "unwinder/target/decompress.h"
#include "unwinder/target/files.h"

enum { MACHINE_CUDA = 190 };

bool gpu_dump_is_at(const char *path)
{
    AUTO_FD int fd = files_open_regular(path);
    Elf64_Ehdr header;
    return fd >= 0 && decompress_head(fd, &header, sizeof(header)) &&
           memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 && header.e_machine == MACHINE_CUDA &&
           header.e_type == ET_CORE;
}

bool gpu_dump_is_whole(const char *path)
{
    AUTO_FD int fd = gpu_dump_is_at(path) ? files_open_regular(path) : -1;
    bool damaged = fd < 0;
    struct error *error = damaged ? NULL : decompress_core(path, &fd, &damaged);
    // A dump that cannot be unpacked will get no better, and reading it says why.
    bool is_beyond_help = error;
    error_destroy(error);
    struct elf_file file;
    return is_beyond_help ||
           (!damaged && elf_file_open(fd, 0, MAX(lseek(fd, 0, SEEK_END), 0), &file) &&
            elf_file_is_whole(&file));
}

struct error *gpu_dump_read(const char *path, struct capture *capture)
{
    AUTO_FD int fd = files_open_regular(path);
    if (fd < 0)
        return error_create("cannot open %s: %s", path, strerror(errno));
    bool damaged = false;
    struct error *error = decompress_core(path, &fd, &damaged);
    if (damaged)
        target_warn(capture->target, "the compressed data of %s is damaged or truncated", path);
    return error ? error : gpu_dump_read_file(fd, path, capture);
}
