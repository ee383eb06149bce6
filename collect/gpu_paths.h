/** The files that the driver names by a template, with %h, %p and %t: host, pid and time. */
#pragma once

#include "doctor/subject.h"

struct gpu_file {
    const char *name; // as the subject knows it
    const char *path; // as we reach it, even once the subject has ended
    struct stat status;
};

struct gpu_files {
    VECTOR(struct gpu_file) list;
};

/** Where the subject's paths start. They are held open, as /proc loses them when it ends. */
struct gpu_paths {
    const struct subject *subject;
    int root, directory;
    const char *host; // "*" if the subject may have a name for it that we do not
    const char *pid;  // in its own namespace
};

void gpu_paths_init(struct gpu_paths *paths, const struct subject *subject);
void gpu_paths_deinit(struct gpu_paths *paths);

/** Whether the template can have made the last part of `name`. */
bool gpu_paths_fits(const struct gpu_paths *paths, const char *template, const char *name);

/** Append the files that it can have made. */
void gpu_paths_find(const struct gpu_paths *paths, struct arena *arena, const char *template,
                    struct gpu_files *ret);

/** The file, as a template, of a command that ends in a plain `> FILE`; otherwise NULL. */
const char *gpu_paths_output_of(struct arena *arena, const char *command);
