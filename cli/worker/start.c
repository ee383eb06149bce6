/** Fitting in with the debugger that has just sourced the script. */
#include <string.h>
#include <unistd.h>

#include "cli/gdb_arguments.h"
#include "cli/worker/channel.h"
#include "cli/worker/hooks.h"
#include "cli/worker/show.h"
#include "unwinder/target/files.h"
#include "unwinder/target/procfs.h"

static void read_arguments(struct request *request, struct gdb_arguments *ret)
{
    struct target debugger = {0};
    procfs_describe(&debugger, getppid());
    gdb_arguments_parse((int)debugger.command.count, (char *const *)debugger.command.items, ret);
    if (ret->core)
        ret->core = arena_strdup(&request->arena, ret->core);
    arena_deinit(&debugger.arena);
}

static bool is_cuda_gdb(struct request *request)
{
    const char *program = procfs_link(&request->arena, getppid(), "exe");
    return program && strstr(basename(program), "cuda-gdb");
}

/** The debuggers that attach_timer.h is for are known by what they say when they give up. */
static bool waits_for_driver(void)
{
    static const char message[] = "Failed to attach in time";
    AUTO_FREE char *path = memory_printf("/proc/%d/exe", getppid());
    AUTO_FD int fd = files_open_regular(path);
    Elf *elf =
        elf_version(EV_CURRENT) != EV_NONE && fd >= 0 ? elf_begin(fd, ELF_C_READ_MMAP, NULL) : NULL;
    bool found = module_has_constant(elf, message);
    elf_end(elf);
    return found;
}

/**
 * The core on the command line is loaded later, with no hook. A command of the CLI will ask for its
 * frames; MI will not, and cuda-gdb would have to read all symbols twice.
 */
static void await_core(struct session *session, struct request *request,
                       const struct gdb_arguments *arguments)
{
    const char *path = request_own_path(request, arguments->core);
    show_open_core(session, path, &(struct target_paths){0});
    if (!session->snapshot || session->snapshot->python.state == CPYTHON_ABSENT)
        return;
    bool is_early = request->is_eager || is_cuda_gdb(request);
    if (is_early)
        show_splice(session, request, is_cuda_gdb(request) ? OVERLAY_FIRST : OVERLAY_NONE);
    // Symbols must wait for the program's: with any loaded, the debugger asks before it reads
    // those.
    buffer_puts(&request->reply, "define pyframes-core-loaded\n");
    if (is_early)
        show_load_symbols(session, request);
    buffer_puts(&request->reply, "end\nset var $pyframes_awaits_core = 1\npyframes-watch-loader\n");
}

void start_handle(struct session *session, struct request *request)
{
    struct gdb_arguments arguments;
    read_arguments(request, &arguments);
    request->is_eager = arguments.is_scripted;
    bool has_target = request->thread != 0, is_cuda = is_cuda_gdb(request);
    buffer_printf(&request->reply,
                  "set var $pyframes_eager = %d\n"
                  "set var $pyframes_slow_attach = %d\n"
                  "set var $pyframes_attaching = %d\n",
                  request->is_eager, is_cuda, is_cuda && arguments.attaches && !has_target);
    hooks_install(request);
    // The debugger has read the JIT objects that are there, and offers them only after a reload.
    if (has_target && request->can_read)
        buffer_puts(&request->reply, "pyframes-guarded pyframes-reload\n");
    if (arguments.core && !has_target)
        await_core(session, request, &arguments);
}

void start_handle_attach(struct session *session, struct request *request)
{
    (void)session;
    // With a driver to attach to, the wait has an end of its own, and input must not be held up.
    if (waits_for_driver())
        channel_send(WIRE_WAKE_ATTACH, !strstr(request_section(request, "mappings"), "/libcuda.so"),
                     NULL, 0);
}
