/** The files that a name on the command line means: see selection.h. */
#include <elf.h>
#include <fts.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "collect/selection.h"
#include "unwinder/target/decompress.h"
#include "unwinder/target/files.h"

enum { MAX_FOLDER_DEPTH = 8 };
enum file_kind { FILE_OTHER, FILE_CORE, FILE_REPORT };

static enum file_kind kind_of(const char *path)
{
    // A log may have much before its first report. Such a one is for `merge`.
    enum { SEARCHED_SIZE = 1 << 16 };
    static const char wide[] = "\"\0s\0c\0h\0e\0m\0a\0\"";
    AUTO_FD int fd = strcmp(path, "-") == 0 ? -1 : files_open_regular(path);
    Elf64_Ehdr header;
    if (fd < 0)
        return FILE_OTHER;
    if (decompress_head(fd, &header, sizeof(header)) && memcmp(&header, ELFMAG, SELFMAG) == 0)
        return header.e_type == ET_CORE ? FILE_CORE : FILE_OTHER;
    static char head[SEARCHED_SIZE];
    gzFile file = gzopen(path, "rb");
    int size = gzread(file, head, sizeof(head));
    gzclose(file);
    if (size <= 0)
        return FILE_OTHER;
    return memmem(head, size, "\"schema\"", strlen("\"schema\"")) ||
                   memmem(head, size, wide, sizeof(wide) - 1)
               ? FILE_REPORT
               : FILE_OTHER;
}

static int compare_entries(const FTSENT **left, const FTSENT **right)
{
    return strverscmp((*left)->fts_name, (*right)->fts_name);
}

void selection_add_files(struct selection *selection, const char *path)
{
    size_t before = selection->targets.count;
    struct stat status;
    FTS *tree = strcmp(path, "-") != 0 && stat(path, &status) == 0 && S_ISDIR(status.st_mode)
                    ? fts_open((char *[]){(char *)path, NULL},
                               FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, compare_entries)
                    : NULL;
    for (FTSENT *entry; tree && (entry = fts_read(tree));) {
        // A file that `run` is still writing has a hidden name.
        bool is_hidden = entry->fts_level && *entry->fts_name == '.';
        if (is_hidden || entry->fts_level >= MAX_FOLDER_DEPTH)
            fts_set(tree, entry, FTS_SKIP);
        if (is_hidden || entry->fts_info == FTS_D || entry->fts_info == FTS_DP)
            continue;
        enum file_kind kind = kind_of(entry->fts_path);
        // What cannot be read is named later, with the reason.
        if (kind || access(entry->fts_path, R_OK) != 0)
            *vector_push(&selection->arena, &selection->targets) =
                (struct selected){.name = arena_strdup(&selection->arena, entry->fts_path),
                                  .is_report = kind == FILE_REPORT,
                                  .is_found = true};
    }
    if (tree)
        fts_close(tree);
    if (selection->targets.count == before)
        *vector_push(&selection->arena, &selection->targets) =
            (struct selected){.name = path, .is_report = kind_of(path) == FILE_REPORT};
}
