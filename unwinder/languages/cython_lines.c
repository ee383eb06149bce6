#include "unwinder/languages/cython_lines.h"

#include "unwinder/languages/cython_markers.h"
#include "unwinder/support/text.h"
#include "unwinder/target/files.h"

enum { MAX_GENERATED_SIZE = 256 << 20 };

/** A file that markers name. */
struct source_file {
    const char *path;
    bool may_differ; // from what was compiled
};

struct generated_file {
    const char *path; // NULL if it is not at hand
    bool is_newer;    // than the binary
    struct cython_markers markers;
    struct address_map sources; // by the hash of their names
};

static const char *beside(struct arena *arena, const char *neighbour, const char *path)
{
    return arena_printf(arena, "%.*s%s", (int)(text_basename(neighbour) - neighbour), neighbour,
                        text_basename(path));
}

/**
 * Or may be. Times that were reset hide the order: all at once, they are one whole second, and for
 * some files, their inodes' times are still later, by more than a copy of a folder takes.
 */
static bool is_newer_than_binary(struct module *module, const struct stat *file)
{
    enum { COPYING_S = 3 };
    struct stat binary;
    if (!module_has_file(module) || fstat(module->file.fd, &binary) != 0)
        return false;
    if (file->st_ctim.tv_sec > binary.st_ctim.tv_sec + COPYING_S)
        return true;
    return file->st_mtim.tv_sec != binary.st_mtim.tv_sec
               ? file->st_mtim.tv_sec > binary.st_mtim.tv_sec
               : !file->st_mtim.tv_nsec || file->st_mtim.tv_nsec > binary.st_mtim.tv_nsec;
}

static bool read_generated(struct module *module, const char *path, struct generated_file *ret)
{
    AUTO_BUFFER struct buffer text = {0};
    struct stat status;
    if (!files_stat(module->target, path, &status) ||
        !files_read(module->target, path, MAX_GENERATED_SIZE, &text) ||
        !cython_markers_read(module->arena, &text, &ret->markers))
        return false;
    ret->path = path;
    ret->is_newer = is_newer_than_binary(module, &status);
    return true;
}

/** The C file is where it was compiled or, once moved or installed, by the binary. */
static struct generated_file *generated_file_of(struct program *program, struct module *module,
                                                const char *path)
{
    uint64_t key = address_map_text(path) ^ module->key;
    struct generated_file *file = address_map_get(&program->cython_markers, key);
    if (file)
        return file;
    file = arena_alloc(module->arena, sizeof(*file));
    if (!read_generated(module, path, file))
        read_generated(module, beside(module->arena, module->path, path), file);
    address_map_put(module->arena, &program->cython_markers, key, file);
    return file;
}

/** The file `name` beside `neighbour`, unless their folders differ in name; or NULL. */
static const char *in_same_folder(struct arena *arena, const char *neighbour, const char *name)
{
    const char *path = beside(arena, neighbour, name);
    return text_ends_with(path, arena_printf(arena, "/%s", name)) ? path : NULL;
}

/** A marker's name is relative to where Cython ran, or to the top of the package. */
static const struct source_file *source_file_of(struct module *module, struct generated_file *file,
                                                const char *name, const char *build_folder)
{
    struct arena *arena = module->arena;
    uint64_t key = address_map_text(name);
    struct source_file *source = address_map_get(&file->sources, key);
    if (source)
        return source;
    source = arena_alloc(arena, sizeof(*source));
    *source = (struct source_file){name, file->is_newer};
    const char *const places[] = {name, in_same_folder(arena, file->path, name),
                                  build_folder ? arena_printf(arena, "%s/%s", build_folder, name)
                                               : NULL,
                                  in_same_folder(arena, module->path, name)};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        struct stat status;
        if (places[i] && places[i][0] == '/' && files_stat(module->target, places[i], &status)) {
            // A new comment in the source changes the markers and moves no line of the C, so only
            // the files' times can tell. A C file made anew from the same source does no harm.
            *source = (struct source_file){places[i],
                                           file->is_newer && is_newer_than_binary(module, &status)};
            break;
        }
    }
    address_map_put(arena, &file->sources, key, source);
    return source;
}

static bool refuse(struct module *module, const struct generated_file *file, const char *reason)
{
    module_warn(module, "%s %s %s, so the lines of its Cython frames are not known", file->path,
                reason, module_name(module));
    return false;
}

bool cython_lines_find(struct program *program, struct module *module,
                       const struct cython_name *name, const struct source_position *position,
                       const char **file, int *line)
{
    if (!position->file || position->line <= 0)
        return false;
    // With --line-directives, the compiler has been told the source's own lines.
    if (cython_markers_is_source(position->file)) {
        *file = position->file;
        *line = position->line;
        return true;
    }
    struct generated_file *generated = generated_file_of(program, module, position->file);
    if (!generated->path)
        return false;
    const struct cython_markers *markers = &generated->markers;
    int definition = name->is_outlined ? 0 : position->definition_line;
    if (definition &&
        cython_markers_function_start(markers, name->c_function, definition) != definition)
        return refuse(module, generated, "is not the file that was compiled into");
    // Optimised code may be given a line of some other function.
    int start = cython_markers_function_start(markers, name->c_function, position->line);
    const struct cython_marker *marker = cython_markers_at(markers, position->line);
    // A function starts after the marker of its definition, but these two have none.
    bool has_definition = name->layer != CYTHON_MODULE && name->layer != CYTHON_GETTER;
    if (!start || !marker || !marker->file || (marker->c_line < start && !has_definition))
        return false;
    const struct source_file *source =
        source_file_of(module, generated, marker->file, position->folder);
    if (source->may_differ)
        return refuse(module, generated, "is newer than");
    *file = source->path;
    *line = marker->line;
    return true;
}

const struct cython_marker *cython_lines_marker(struct program *program, struct module *module,
                                                const char *c_file, int c_line)
{
    return c_file ? cython_markers_at(&generated_file_of(program, module, c_file)->markers, c_line)
                  : NULL;
}
