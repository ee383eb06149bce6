/** The subcommands. Each gets the arguments from its own name on, and returns the exit status. */
#pragma once

int dump_main(int argc, char **argv);
int why_main(int argc, char **argv);
int merge_main(int argc, char **argv);
int doctor_main(int argc, char **argv);
int run_main(int argc, char **argv);
int worker_main(int argc, char **argv);
