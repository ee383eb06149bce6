/** Program headers and notes in a part of an ELF file, which is less than libelf will open. */
#pragma once

#include "unwinder/arch/arch.h"

struct elf_segment {
    uint32_t type;
    int protection; // PROT_*
    uint64_t offset, address, file_size, memory_size;
};

struct elf_note {
    uint32_t type;
    char owner[12]; // empty if it is longer
    struct cursor data;
};

/** The processor of the 64-bit ELF file that `head` starts; NULL for anything else. */
const struct arch *elf_headers_arch(struct cursor head);
/** Program header number `index`. Fails past the last one that `head` holds. */
bool elf_headers_segment(struct cursor head, size_t index, struct elf_segment *ret);
bool elf_headers_next_segment(struct cursor *table, struct elf_segment *ret);
bool elf_headers_next_note(struct cursor *notes, struct elf_note *ret);
