/** How to ask a process's driver for a GPU dump, and whether that is safe. Nothing here asks. */
#pragma once

#include "collect/gpu_paths.h"
#include "cuda/dump_settings.h"

struct gpu_plan {
    struct dump_settings settings;
    const char *pipe;     // as we reach it
    struct strings files; // the templates that the dump's name may follow
};

/** With `is_forced`, it does not fail merely because the request may do harm. */
struct error *gpu_plan_make(const struct gpu_paths *paths, bool is_forced, struct gpu_plan *ret);

/** Append the files that are there now, of those that may be the dump. */
void gpu_plan_list_files(const struct gpu_plan *plan, const struct gpu_paths *paths,
                         struct arena *arena, struct gpu_files *ret);
