#include "unwinder/arch/processors.h"

#include <link.h>

#include "unwinder/arch/aarch64.h"
#include "unwinder/arch/x86_64.h"

const struct arch *const processors[] = {&x86_64_arch, &aarch64_arch, NULL};

const struct arch *processors_by_machine(uint64_t elf_machine)
{
    const struct arch *const *arch = processors;
    while (*arch && (*arch)->elf_machine != elf_machine)
        arch++;
    return *arch;
}

const struct arch *processors_by_name(const char *name)
{
    const struct arch *const *arch = processors;
    while (*arch && strcmp((*arch)->name, name) != 0)
        arch++;
    return *arch;
}

const struct arch *processors_host(void)
{
    // This is the linker's name for our own ELF header. configure refuses a host with no table.
    extern const ElfW(Ehdr) __ehdr_start; // NOLINT(bugprone-reserved-identifier)
    return processors_by_machine(__ehdr_start.e_machine);
}
