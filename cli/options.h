/** The options that dump, why and run share. */
#pragma once

#include "report/view.h"

struct options {
    struct view view;
    struct target_paths paths;
    bool json, locals;
    bool findings_only; // as `why` prints
};

/**
 * Parse up to `optind`. With `stops_at_operand`, what follows the first operand is left alone.
 * Returns -1 to go on, or else the exit status.
 */
int options_parse(int argc, char **argv, bool stops_at_operand, struct options *ret);
