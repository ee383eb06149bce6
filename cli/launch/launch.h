/** The subcommands that start a debugger, or set one up. */
#pragma once

/** `debugger` is "gdb" or "cuda-gdb". */
int launch_main(const char *debugger, int argc, char **argv);
int setup_main(int argc, char **argv);
