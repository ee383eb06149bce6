#include "unwinder/target/elf_headers.h"

#include <string.h>
#include <sys/mman.h>

#include "unwinder/arch/processors.h"

const struct arch *elf_headers_arch(struct cursor head)
{
    bool is_elf = head.left >= sizeof(Elf64_Ehdr) && memcmp(head.next, ELFMAG, SELFMAG) == 0 &&
                  head.next[EI_CLASS] == ELFCLASS64;
    return is_elf ? processors_by_machine(cursor_peek(head, offsetof(Elf64_Ehdr, e_machine), 2))
                  : NULL;
}

bool elf_headers_segment(struct cursor head, size_t index, struct elf_segment *ret)
{
    if (!elf_headers_arch(head) || index >= cursor_peek(head, offsetof(Elf64_Ehdr, e_phnum), 2))
        return false;
    cursor_take(&head, cursor_peek(head, offsetof(Elf64_Ehdr, e_phoff), 8));
    cursor_take(&head, index * sizeof(Elf64_Phdr));
    return elf_headers_next_segment(&head, ret);
}

bool elf_headers_next_segment(struct cursor *table, struct elf_segment *ret)
{
    ret->type = cursor_integer(table, 4);
    uint32_t flags = cursor_integer(table, 4);
    ret->protection = (flags & PF_R ? PROT_READ : 0) | (flags & PF_W ? PROT_WRITE : 0) |
                      (flags & PF_X ? PROT_EXEC : 0);
    ret->offset = cursor_integer(table, 8);
    ret->address = cursor_integer(table, 8);
    cursor_take(table, 8); // the physical address
    ret->file_size = cursor_integer(table, 8);
    ret->memory_size = cursor_integer(table, 8);
    cursor_take(table, 8); // the alignment
    return !table->failed;
}

bool elf_headers_next_note(struct cursor *notes, struct elf_note *ret)
{
    size_t owner_size = cursor_integer(notes, 4), size = cursor_integer(notes, 4);
    *ret = (struct elf_note){.type = cursor_integer(notes, 4)};
    const char *owner = cursor_take(notes, (owner_size + 3) & ~3UL);
    ret->data = cursor_over(cursor_take(notes, size), size);
    if (notes->failed || !owner)
        return false;
    if (owner_size < sizeof(ret->owner))
        memcpy(ret->owner, owner, owner_size);
    cursor_take(notes, -size & 3);
    return true;
}
