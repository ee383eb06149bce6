#include "supervise/leak_check.h"

#include <sched.h>
#include <sys/syscall.h>

#include "unwinder/image/module.h"
#include "unwinder/support/text.h"
#include "unwinder/target/files.h"
#include "unwinder/target/live/system_call.h"
#include "unwinder/target/proc/procfs.h"

static bool has_text(const char *data, size_t size, const char *text)
{
    return data && memmem(data, size, text, strlen(text));
}

static bool names_runtime(const char *data, size_t size)
{
    return has_text(data, size, "libasan") || has_text(data, size, "liblsan") ||
           has_text(data, size, "clang_rt.asan");
}

/** A program links the runtime's library, or has the runtime in it with an early initialiser. */
static bool program_has_runtime(const char *path)
{
    AUTO_FD int fd = files_open_regular(path);
    Elf *elf =
        fd >= 0 && elf_version(EV_CURRENT) != EV_NONE ? elf_begin(fd, ELF_C_READ_MMAP, NULL) : NULL;
    Elf_Data *names = elf ? elf_getdata(module_find_section(elf, ".dynstr"), NULL) : NULL;
    bool found =
        names &&
        (names_runtime(names->d_buf, names->d_size) ||
         (module_find_section(elf, ".preinit_array") && module_has_constant(elf, "LeakSanitizer")));
    elf_end(elf);
    return found;
}

bool leak_check_is_planned(int pid)
{
    AUTO_ARENA struct arena arena = {0};
    struct strings settings = {0};
    procfs_read_strings(&arena, arena_printf(&arena, "/proc/%d/environ", pid), &settings);
    const char *preloaded = text_setting(&settings, "LD_PRELOAD"),
               *options = text_setting(&settings, "ASAN_OPTIONS");
    bool is_off =
        options && strstr(options, "detect_leaks=0") && !strstr(options, "detect_leaks=1");
    return !is_off && ((preloaded && names_runtime(preloaded, strlen(preloaded))) ||
                       program_has_runtime(arena_printf(&arena, "/proc/%d/exe", pid)));
}

bool leak_check_is_starting(int tid)
{
    struct system_call call;
    return system_call_read(tid, &call) && call.number == SYS_clone &&
           system_call_argument(&call, 0) & CLONE_UNTRACED;
}
