/** Small ELF files, for a debugger or for our own reader. */
#pragma once

#include "unwinder/arch/arch.h"
#include "unwinder/support/buffer.h"

struct elf_section {
    const char *name;
    Elf64_Shdr header;             // its size is needed only for SHT_NOBITS, and its place never
    const struct buffer *contents; // NULL for SHT_NOBITS
};

/** Code at `address`. With no `contents`, it is `size` bytes that the file does not hold. */
struct elf_section elf_writer_code(uint64_t address, uint64_t size, const struct buffer *contents);
/** A section that is not loaded. */
struct elf_section elf_writer_data(const char *name, const struct buffer *contents);

/**
 * Append a file of that ET_* type, whose sections are numbered from 1. Appends nothing if the
 * system has no room for it. Each section's `header.sh_offset` becomes its place in the file.
 */
void elf_writer_write(const struct arch *arch, uint16_t type, struct elf_section *sections,
                      size_t count, struct buffer *out);
