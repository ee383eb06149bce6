/** Fitting in with the debugger that has just sourced the script. */
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "debugger/frames/shield.h"
#include "debugger/gdb/channel.h"
#include "debugger/gdb/debuggee.h"
#include "debugger/gdb/gdb_arguments.h"
#include "debugger/gdb/hooks.h"
#include "debugger/gdb/processor.h"
#include "debugger/session/session.h"
#include "unwinder/cpython/discover.h"
#include "unwinder/target/core.h"
#include "unwinder/target/files.h"
#include "unwinder/target/proc/procfs.h"

enum { FIRST_GDB_WITH_OWN_LINE_BUFFERS = 13 };

static void guard_scripts(const struct request *request)
{
    if (request->debugger_version < FIRST_GDB_WITH_OWN_LINE_BUFFERS)
        channel_send(WIRE_GUARD_SCRIPTS, 0, NULL, 0);
}

static void read_arguments(struct request *request, struct gdb_arguments *ret)
{
    struct target debugger = {0};
    procfs_describe(&debugger, getppid());
    gdb_arguments_parse((int)debugger.command.count, (char *const *)debugger.command.items, ret);
    if (ret->core)
        ret->core = arena_strdup(&request->arena, ret->core);
    arena_deinit(&debugger.arena);
}

/** Whether this cuda-gdb has the attach loop of attach_timer.h, known by a message of its. */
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

static bool process_may_have_python(int pid)
{
    AUTO_BUFFER struct buffer maps = {0};
    return procfs_read(pid, "maps", &maps) && strstr(buffer_text(&maps), "python");
}

/** Returns whether the core has Python in it. */
static bool prepare_core(struct session *session, struct request *request, const char *path)
{
    // If the overlay came after the core, the debugger would read all its symbols twice.
    if (debuggee_is_under_cuda_gdb()) {
        show_early_overlay(session, request, path);
        return session->capture && session->capture->python.state != CPYTHON_ABSENT;
    }
    struct modules modules = {0};
    struct cpython py = {0};
    error_destroy(core_open(path, NULL, &modules.target));
    if (modules.target)
        cpython_find(&modules, &modules.target->arena, &py);
    modules_deinit(&modules);
    target_destroy(modules.target);
    return py.state != CPYTHON_ABSENT;
}

void start_handle_greeting(struct session *session, struct request *request)
{
    struct gdb_arguments arguments;
    read_arguments(request, &arguments);
    session->record.has_greeted = true;
    guard_scripts(request);
    shield_start(false);
    bool has_work = arguments.core || arguments.pid || arguments.is_scripted;
    if (!has_work)
        hooks_install(request, true);
    buffer_puts(&request->reply,
                has_work ? "_pyframes-wake\n" : "if $pyframes_shield\n_pyframes-wake\nend\n");
}

void start_handle(struct session *session, struct request *request)
{
    shield_start(*request_section(request, "shield") == '1');
    struct gdb_arguments arguments;
    read_arguments(request, &arguments);
    guard_scripts(request);
    request->is_eager = arguments.is_scripted;
    session->record.prints_mi = arguments.is_mi;
    session->record.is_adapter = arguments.is_scripted && !arguments.is_mi;
    bool has_target = request->thread != 0;
    request_set(request, "eager", request->is_eager);
    request_set(request, "attaching", debuggee_is_under_cuda_gdb() && arguments.pid && !has_target);
    buffer_printf(&request->reply,
                  "if 1\ndefine _pyframes-section\necho \\n@%" PRIx64 " $arg0\\n\nend\nend\n",
                  address_map_text("section"));
    hooks_install(request, false);
    // A debug adapter's hovers and watches run no hook, so they are made to.
    if (session->record.is_adapter)
        buffer_puts(&request->reply, "_pyframes-source adapter\n");
    processor_define_commands(&request->reply);
    // The debugger has read the JIT objects that are there, and offers them only after a reload.
    if (has_target && request->can_read && !session->record.has_greeted)
        buffer_puts(&request->reply, "_pyframes-safely _pyframes-reload\n");
    if (!has_target &&
        (arguments.core ? prepare_core(session, request, request_own_path(request, arguments.core))
                        : process_may_have_python(arguments.pid)))
        buffer_puts(&request->reply,
                    "_pyframes-set $pyframes_starting 1\n_pyframes-watch-loader\n");
}

void start_handle_new_ui(struct session *session, struct request *request)
{
    (void)request;
    session->record.has_new_ui = true;
}

void start_handle_attach(struct session *session, struct request *request)
{
    (void)session;
    // With a driver to attach to, the wait has an end of its own, and input must not be held up.
    if (debuggee_is_under_cuda_gdb() && waits_for_driver())
        channel_send(WIRE_WAKE_ATTACH, !strstr(request_section(request, "mappings"), "/libcuda.so"),
                     NULL, 0);
}
