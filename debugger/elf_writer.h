/** Small ELF files for a debugger to load. */
#pragma once

#include <elf.h>

#include "unwinder/support/buffer.h"

struct elf_section {
    const char *name;
    const struct buffer *contents; // NULL for code that is not in the file
    uint64_t address;              // of code; 0 for any other section
    uint64_t size;                 // of that code
};

void elf_write(const struct elf_section *sections, size_t count, struct buffer *out);
