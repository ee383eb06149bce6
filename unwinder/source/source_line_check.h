/** Whether a source could be the one that a code object was compiled from. */
#pragma once

#include "unwinder/cpython/code.h"

enum { OUTLINE_MAX_MEMBERS = 4 };

/** What is compared of a code object. */
struct code_outline {
    const struct code *code;
    uint32_t version;
    struct address_map names; // by their hashes; with those of its lambdas and the like
    bool has_all_names;
    /** Where the files' times cannot show an edit, `names` has the constants too. */
    bool checks_words;
    /** A module's last functions and classes. If lines have come or gone, those have moved. */
    const struct code *members[OUTLINE_MAX_MEMBERS];
    size_t member_count;
};

/** In the interpreter's arena. */
struct code_outline *source_line_outline(struct cpython *py, const struct code *code);

/**
 * `line` is that of the instruction at byte `offset`, which is negative if it is unknown. The
 * source must define the function where the code says, and have on that line only calls that the
 * code makes or, with `checks_words`, only its names and whole numbers. From 3.11 the instruction's
 * columns must fit too. This reads nothing of the target.
 */
bool source_line_fits(const struct code_outline *outline, int line, int64_t offset,
                      const struct strings *source);
