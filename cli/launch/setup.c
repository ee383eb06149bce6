#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/arguments/usage.h"
#include "cli/launch/launch.h"
#include "cli/launch/rescue.h"
#include "cli/launch/script_path.h"
#include "doctor/debugger_probe.h"
#include "unwinder/support/text.h"

// These lines are in users' files, so every later release must still know them. The block records
// what it changed besides itself, so that removing it restores the file to the byte.
static const char opening[] = "# >>> pyframes >>>", closing[] = "# <<< pyframes <<<";
static const char made_file[] = " (new file)", added_newline[] = " (after a line with no end)";
static const char byte_order_mark[] = "\xef\xbb\xbf";

enum { MAX_FILE_SIZE = 64 << 20 };

struct init_file {
    const char *path;
    bool exists;
    struct buffer before, after; // the user's text on either side of our block
    bool has_block, was_made;
};

/** The first line that has `mark` after any indent, or NULL. */
static const char *line_starting_with(const char *text, const char *mark)
{
    for (const char *found = text; (found = strstr(found, mark)); found++) {
        const char *line = found;
        while (line > text && (line[-1] == ' ' || line[-1] == '\t'))
            line--;
        if (line == text || line[-1] == '\n')
            return line;
        // An editor may have put a byte order mark in front. That is not ours to remove.
        if (line == text + strlen(byte_order_mark) && text_starts_with(text, byte_order_mark))
            return line;
    }
    return NULL;
}

/** What follows the block that starts at `first`; NULL if it has no closing line. */
static const char *end_of_block(const char *first)
{
    const char *last = line_starting_with(first, closing);
    if (!last)
        return NULL;
    last += strcspn(last, "\n");
    return last + (*last == '\n');
}

static struct error *read_init_file(struct init_file *file)
{
    AUTO_BUFFER struct buffer whole = {0};
    file->exists = buffer_read_file(&whole, file->path, MAX_FILE_SIZE);
    if (!file->exists && errno != ENOENT)
        return error_create("cannot read %s: %s", file->path, strerror(errno));
    const char *text = buffer_text(&whole), *end = text + whole.size;
    const char *first = line_starting_with(text, opening), *rest = first;
    // Files that were joined may have several blocks. All of them go.
    for (const char *block = first; block && (rest = end_of_block(block));) {
        block = line_starting_with(rest, opening);
        buffer_append(&file->after, rest, (block ? block : rest + strlen(rest)) - rest);
    }
    if ((first && !rest) || whole.size == MAX_FILE_SIZE || strlen(text) != whole.size)
        return error_advise(error_create("%s is left alone: %s", file->path,
                                         first && !rest ? "its pyframes block has no closing line"
                                                        : "it is not a gdb script"),
                            "mend the file by hand, and run this again");
    buffer_append(&file->before, text, (first ? first : end) - text);
    if (!first)
        return NULL;
    first += strspn(first, " \t");
    file->has_block = true;
    file->was_made = text_starts_with(first + strlen(opening), made_file);
    if (text_starts_with(first + strlen(opening), added_newline) && file->before.size &&
        !file->after.size)
        buffer_truncate(&file->before, file->before.size - 1);
    return NULL;
}

/** Replace the file in one step, through any link to it, and with its owner and mode. */
static struct error *write_init_file(const struct init_file *file, const struct buffer *text)
{
    AUTO_FREE char *real = realpath(file->path, NULL);
    AUTO_FREE char *scratch = real ? memory_printf("%s.XXXXXX", real) : NULL;
    struct stat status;
    int fd = -1;
    if (!real)
        fd = open(file->path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    else if (stat(real, &status) == 0 && access(real, W_OK) == 0)
        fd = mkostemp(scratch, O_CLOEXEC);
    bool written = fd >= 0 && buffer_write_fd(text, fd) && fsync(fd) == 0;
    if (written && real)
        written = (fchown(fd, status.st_uid, status.st_gid) == 0 || errno == EPERM) &&
                  fchmod(fd, status.st_mode & 07777) == 0 && rename(scratch, real) == 0;
    int code = errno;
    if (!written && fd >= 0 && real)
        unlink(scratch);
    memory_close_fd(&fd);
    if (written)
        return NULL;
    return error_advise(error_create("cannot write %s: %s", file->path, strerror(code)),
                        "start the debugger with `pyframes gdb` or `pyframes cuda-gdb` instead");
}

static struct error *add_block(struct init_file *file, const char *lines)
{
    AUTO_BUFFER struct buffer text = {0};
    buffer_puts(&text, buffer_text(&file->before));
    bool needs_newline = text.size && text.data[text.size - 1] != '\n';
    const char *note = needs_newline                     ? added_newline
                       : file->was_made || !file->exists ? made_file
                                                         : "";
    buffer_printf(&text, "%s%s%s\n%s\n%s\n%s", needs_newline ? "\n" : "", opening, note, lines,
                  closing, buffer_text(&file->after));
    struct error *error = write_init_file(file, &text);
    if (!error)
        printf("%s %s pyframes\n", file->path, file->has_block ? "still loads" : "now loads");
    return error;
}

static struct error *remove_block(struct init_file *file)
{
    if (!file->has_block)
        return NULL;
    buffer_puts(&file->before, buffer_text(&file->after));
    struct stat status;
    bool is_ours = file->was_made && !file->before.size && lstat(file->path, &status) == 0 &&
                   S_ISREG(status.st_mode);
    struct error *error =
        is_ours && unlink(file->path) == 0 ? NULL : write_init_file(file, &file->before);
    if (!error)
        printf("%s no longer loads pyframes\n", file->path);
    return error;
}

/** `lines` is NULL to remove the block. */
static bool update(const char *path, const char *lines)
{
    struct init_file file = {.path = path};
    struct error *error = read_init_file(&file);
    if (!error)
        error = lines ? add_block(&file, lines) : remove_block(&file);
    buffer_deinit(&file.before);
    buffer_deinit(&file.after);
    if (!error)
        return true;
    error_report(error);
    return false;
}

/**
 * gdb gives up an init file at its first error. The installation may be deleted, and before gdb 9,
 * which has no $_gdb_major, there is no `pipe` to test that with.
 */
static char *loading_lines(const char *script, bool needs_shield)
{
    AUTO_ARENA struct arena arena = {0};
    AUTO_FREE char *folder = script_path_folder_command(script);
    char *lines = memory_printf(
        "if $_gdb_major\npipe echo | test -r %s\nif $_shell_exitcode\nelse\n%s\n%ssource %s\nend\n"
        "else\necho pyframes: not loaded: " PROBE_NEEDED_VERSION ".\\n\nend",
        text_shell_word(&arena, script), folder, needs_shield ? "set $pyframes_shield = 1\n" : "",
        script);
    return lines;
}

/**
 * A debugger reads only the first of its two files that exists, so making the one in the
 * configuration folder would hide the other. gdb 10 knows only the one in the home folder.
 */
static bool update_debugger(const char *home, const char *debugger, const char *script)
{
    const char *chosen = getenv("PYFRAMES_GDB");
    bool is_chosen =
        chosen && *chosen && !strstr(basename(chosen), "cuda-gdb") == !strstr(debugger, "cuda-gdb");
    bool needs_shield = script && rescue_needs_shield(is_chosen ? chosen : debugger);
    if (needs_shield)
        printf("%s fails in its Python unwinder, so pyframes will unwind every frame for it\n",
               debugger);
    AUTO_FREE char *lines = script ? loading_lines(script, needs_shield) : NULL;
    AUTO_FREE char *name = memory_printf("%sinit", debugger);
    const char *configuration = getenv("XDG_CONFIG_HOME");
    AUTO_FREE char *modern = configuration && *configuration
                                 ? memory_printf("%s/gdb/%s", configuration, name)
                                 : memory_printf("%s/.config/gdb/%s", home, name);
    AUTO_FREE char *classic = memory_printf("%s/.%s", home, name);
    bool done = access(modern, F_OK) != 0 || update(modern, lines);
    return update(classic, lines) && done;
}

int setup_main(int argc, char **argv)
{
    static const struct option options[] = {
        {"remove", no_argument, NULL, 'r'}, {"help", no_argument, NULL, 'h'}, {0}};
    bool is_removal = false;
    for (int option; (option = getopt_long(argc, argv, ":h", options, NULL)) != -1;) {
        if (option != 'r')
            return option == 'h' ? usage_help() : usage_bad_option(option, argv);
        is_removal = true;
    }
    if (optind < argc)
        return usage_error("setup does not take %s", argv[optind]);
    const char *home = getenv("HOME");
    AUTO_FREE char *script = NULL;
    struct error *error = is_removal ? NULL : script_path_find(&script);
    if (!error && (!home || !*home))
        error = error_advise(error_create("HOME is not set"), "set it to the folder with .gdbinit");
    if (error) {
        error_report(error);
        return EXIT_FAILURE;
    }
    bool done = update_debugger(home, "gdb", script);
    return update_debugger(home, "cuda-gdb", script) && done ? EXIT_SUCCESS : EXIT_FAILURE;
}
