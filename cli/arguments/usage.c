#include <getopt.h>
#include <stdio.h>

#include "cli/arguments/usage.h"

int usage_help(void)
{
    fputs("Usage: pyframes COMMAND [ARGUMENT...]\n"
          "Show Python, Numba and native frames in one stack.\n"
          "\n"
          "  dump [OPTION...] TARGET...  print the stacks of pids, cores, GPU dumps, saved\n"
          "                              reports or folders (- is a core on standard input)\n"
          "      --json                  as one line of JSON\n"
          "      --locals                with the variables of Python frames\n"
          "      --tasks                 with suspended asyncio tasks and greenlets\n"
          "      --core FILE             and write a small core, for later; also for run\n"
          "      --gpu --force           with a GPU dump, after which the job's CUDA calls fail\n"
          "      --no-redact             show secrets, which are hidden by default (--redact)\n"
          "      --full                  with the interpreter's own frames\n"
          "      --python-only           Python, Numba and Cython frames alone\n"
          "      --exe FILE              the executable, if it has moved\n"
          "      --sysroot DIR           a copy of the target's file system\n"
          "      --children              with every process under each target\n"
          "      --job ID                the processes of that Slurm, PBS, LSF or torchrun job\n"
          "      --match REGEX           those whose command line matches\n"
          "      --env NAME[=VALUE]      those that have that variable\n"
          "      --group                 put equal stacks together, and find the odd rank out\n"
          "      --format FORMAT         text, json, dot (Graphviz) or folded (flame graphs)\n"
          "      --timeout SECONDS       the time for each target; 30 for a process\n"
          "  why [OPTION...] TARGET...   say what the fault was, or what the threads wait for\n"
          "      --for SECONDS           look again and again: stuck, or only slow?\n"
          "  run [OPTION...] -- COMMAND  run it, report on a crash, and exit as it did\n"
          "      --guard                 stop at the access that would corrupt memory\n"
          "      --dump-after SECONDS    also report on its processes if it still runs then\n"
          "      --dump-on-silence SECONDS\n"
          "                              or when it has printed nothing for that long\n"
          "      --dump-on SIGNAL        or when it is sent that signal, as TERM at a time limit\n"
          "      --output FILE           to JSON files for merge, with the host and pid in their "
          "names\n"
          "  merge [--json] [FILE...]    group saved reports of dump --json; takes --format, "
          "--no-redact\n"
          "  doctor [--json] [PID]       say whether cuda-gdb could attach and, if not, why\n"
          "      --error CODE            name an error code of the CUDA driver\n"
          "  gdb [ARGUMENT...]           run gdb with pyframes loaded\n"
          "  cuda-gdb [ARGUMENT...]      the same for cuda-gdb; PYFRAMES_GDB names the binary\n"
          "      --guard                 for the programs that either starts, as for run\n"
          "      --force                 attach even if that would kill the process\n"
          "  setup [--remove]            load pyframes in every gdb and cuda-gdb that you start\n"
          "  --help, --version\n"
          "\n"
          "Exit status: 0 done, 1 a target could not be read or doctor found a blocker, 2 wrong "
          "usage.\n",
          stdout);
    return fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

int usage_error(const char *format, ...)
{
    AUTO_FREE char *text = MEMORY_FORMAT(format);
    error_report(error_advise(error_create("%s", text), "pyframes --help"));
    return EXIT_USAGE;
}

int usage_bad_option(int option, char **argv)
{
    if (option == ':')
        return usage_error("%s needs a value", argv[optind - 1]);
    if (optopt > ' ' && optopt < 0x7f && argv[optind - 1][1] != '-')
        return usage_error("unknown option -%c", optopt);
    return usage_error("unknown option %s", argv[optind - 1]);
}
