#include "cuda/elf_file.h"

#include <string.h>
#include <sys/param.h>
#include <unistd.h>

enum { MAX_READ_SIZE = 256 << 20, SHORT_STRING_SIZE = 256, MAX_STRING_SIZE = 64 * 1024 };

bool elf_file_open(int fd, uint64_t start, uint64_t size, struct elf_file *ret)
{
    Elf64_Ehdr header;
    Elf64_Shdr first = {0};
    if (size < sizeof(header) ||
        pread(fd, &header, sizeof(header), (off_t)start) != sizeof(header) ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64)
        return false;
    *ret = (struct elf_file){
        .fd = fd, .start = start, .size = size, .table = header.e_shoff, .count = 1};
    uint64_t room =
        header.e_shoff && header.e_shoff < size ? (size - header.e_shoff) / sizeof(first) : 0;
    if (room)
        elf_file_headers(ret, 0, 1, &first);
    // A count that is too large for the ELF header is in the first section's header.
    uint64_t count = header.e_shnum ? header.e_shnum : first.sh_size;
    ret->names = header.e_shstrndx == SHN_XINDEX ? first.sh_link : header.e_shstrndx;
    ret->count = MIN(count, room);
    ret->is_cut = !room || count > room;
    return true;
}

size_t elf_file_headers(const struct elf_file *file, uint64_t first, size_t count, Elf64_Shdr *ret)
{
    if (first >= file->count)
        return 0;
    ssize_t size = pread(file->fd, ret, MIN(count, file->count - first) * sizeof(*ret),
                         (off_t)(file->start + file->table + first * sizeof(*ret)));
    return size > 0 ? size / sizeof(*ret) : 0;
}

bool elf_file_is_whole(const struct elf_file *file)
{
    Elf64_Shdr headers[256];
    for (size_t first = 1, got; (got = elf_file_headers(file, first, COUNT_OF(headers), headers));
         first += got)
        for (const Elf64_Shdr *header = headers; header < headers + got; header++)
            if (header->sh_type != SHT_NOBITS && (header->sh_offset > file->size ||
                                                  header->sh_size > file->size - header->sh_offset))
                return false;
    return !file->is_cut;
}

bool elf_file_read(const struct elf_file *file, uint64_t offset, uint64_t size, struct buffer *ret)
{
    buffer_truncate(ret, 0);
    return offset <= file->size && size <= file->size - offset && size <= MAX_READ_SIZE &&
           pread(file->fd, buffer_extend(ret, size), size, (off_t)(file->start + offset)) ==
               (ssize_t)size;
}

const char *elf_file_string(const struct elf_file *file, struct arena *arena, uint64_t table,
                            uint64_t offset)
{
    Elf64_Shdr header;
    AUTO_BUFFER struct buffer text = {0};
    if (!elf_file_headers(file, table, 1, &header) || offset >= header.sh_size)
        return NULL;
    for (uint64_t size = SHORT_STRING_SIZE; size <= MAX_STRING_SIZE; size *= 16) {
        if (!elf_file_read(file, header.sh_offset + offset, MIN(size, header.sh_size - offset),
                           &text))
            return NULL;
        if (strlen(text.data) < text.size)
            break;
    }
    return *text.data ? arena_strdup(arena, text.data) : NULL;
}
