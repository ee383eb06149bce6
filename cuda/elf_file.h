/** Sections of an ELF image inside a file, read piece by piece: a GPU dump can be of any size. */
#pragma once

#include <elf.h>

#include "unwinder/support/buffer.h"

struct elf_file {
    int fd;
    uint64_t start, size; // of the image, in the file
    uint64_t table;       // the offset of its section headers
    uint64_t count, names;
    bool is_cut; // the file ends before the last header
};

/** Fails unless the image starts with a 64-bit ELF header. */
bool elf_file_open(int fd, uint64_t start, uint64_t size, struct elf_file *ret);

/** Read up to `count` headers from number `first`, and return how many there were. */
size_t elf_file_headers(const struct elf_file *file, uint64_t first, size_t count, Elf64_Shdr *ret);

/** Whether every header and every section is there. */
bool elf_file_is_whole(const struct elf_file *file);

/** Replace `ret` with that part of the image. Fails if it is not all there. */
bool elf_file_read(const struct elf_file *file, uint64_t offset, uint64_t size, struct buffer *ret);

/** A string in section number `table`, or NULL. */
const char *elf_file_string(const struct elf_file *file, struct arena *arena, uint64_t table,
                            uint64_t offset);
