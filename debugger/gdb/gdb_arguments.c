#include "debugger/gdb/gdb_arguments.h"

#include <ctype.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "unwinder/support/text.h"

static const char core_options[] = "c cor core", pid_options[] = "p pi pid";
static const char interpreter_options[] = "i ui int*";
static const char other_options_with_values[] = "e exe exec se x ex ix iex eix eiex com* ev* init* "
                                                "early* s sy* d di* D data* cd t tty b baud l an*";

static void take_core_or_pid(const char *word, int index, struct gdb_arguments *ret)
{
    if (isdigit((unsigned char)*word) && access(word, F_OK) != 0) {
        ret->pid = (int)strtol(word, NULL, 10);
    } else if (!ret->core) {
        ret->core = word;
        ret->core_index = index;
    }
}

void gdb_arguments_parse(int argc, char *const *argv, struct gdb_arguments *ret)
{
    *ret = (struct gdb_arguments){.options_end = argc};
    int operands = 0;
    for (int i = 1; i < argc; i++) {
        if (argv[i][0] != '-') {
            if (++operands == 2)
                take_core_or_pid(argv[i], i, ret);
            continue;
        }
        const char *option = argv[i] + strspn(argv[i], "-"), *equals = strchr(option, '=');
        AUTO_FREE char *name = memory_printf("%.*s", (int)strcspn(option, "="), option);
        if (!*name || text_matches_any(name, "ar arg args no-escape-args"))
            ret->options_end = MIN(ret->options_end, i);
        if (text_matches_any(name, "ar arg args no-escape-args"))
            return;
        ret->only_prints |= text_matches_any(name, "v version h help configuration");
        bool is_core = text_matches_any(name, core_options),
             is_pid = text_matches_any(name, pid_options);
        bool is_interpreter = text_matches_any(name, interpreter_options);
        if (!is_core && !is_pid && !is_interpreter &&
            !text_matches_any(name, other_options_with_values))
            continue;
        if (!equals && ++i == argc)
            return;
        const char *value = equals ? equals + 1 : argv[i];
        if (is_pid)
            ret->pid = (int)strtol(value, NULL, 10);
        if (is_interpreter) {
            ret->is_scripted = !text_matches_any(value, "console tui");
            ret->is_mi = text_starts_with(value, "mi");
        }
        if (is_core) {
            ret->core = value;
            ret->core_index = i;
        }
    }
}

int gdb_arguments_setup_size(char *const *argv)
{
    const char *option = argv[0] + strspn(argv[0], "-"), *equals = strchr(option, '=');
    AUTO_FREE char *name = memory_printf("%.*s", (int)strcspn(option, "="), option);
    const char *value = equals ? equals + 1 : argv[1];
    if (option == argv[0])
        return 0;
    if (text_matches_any(name, "n nx nh"))
        return 1;
    // Other commands may have effects, which must not come twice.
    bool is_python = value && text_matches_any(name, "iex init-eval*") &&
                     (text_starts_with(value, "py") || text_starts_with(value, "set python"));
    return is_python || (value && text_matches_any(name, "ix init-command eix eiex early* D data*"))
               ? 2 - !!equals
               : 0;
}
