/* Preloaded into pyframes: libdw crashes or hangs on natives.c's library, as it might on a bad
 * file. */
#include <dlfcn.h>
#include <elfutils/libdw.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void break_on(Elf *elf, const char *part)
{
    const char *wanted = getenv("BROKEN_PART"), *how = getenv("BROKEN_BY");
    size_t size;
    char *(*contents_of)(Elf *, size_t *) = dlsym(RTLD_NEXT, "elf_rawfile");
    const char *image = contents_of(elf, &size);
    if (!wanted || !how || strcmp(wanted, part) != 0 || !memmem(image, size, "lock_ledger", 11))
        return;
    if (strcmp(how, "crash") == 0)
        raise(SIGSEGV);
    for (volatile int spins = strcmp(how, "spin") == 0;;)
        if (!spins)
            pause();
}

Dwarf_CFI *dwarf_getcfi_elf(Elf *elf)
{
    break_on(elf, "file");
    return ((Dwarf_CFI * (*)(Elf *)) dlsym(RTLD_NEXT, "dwarf_getcfi_elf"))(elf);
}

Dwarf *dwarf_begin_elf(Elf *elf, Dwarf_Cmd command, Elf_Scn *group)
{
    break_on(elf, "debug");
    return ((Dwarf * (*)(Elf *, Dwarf_Cmd, Elf_Scn *))
                dlsym(RTLD_NEXT, "dwarf_begin_elf"))(elf, command, group);
}
