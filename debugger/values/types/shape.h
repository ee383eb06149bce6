/** The type that a debugger is told a value has. C's types are all that it knows. */
#pragma once

#include "debugger/values/types/value.h"

enum shape_kind {
    SHAPE_TEXT,   // of one text, which it prints as it is and does no arithmetic with
    SHAPE_CHOICE, // of several, since the elements of an array have one type
    SHAPE_INTEGER,
    SHAPE_DOUBLE,
    SHAPE_DECIMAL, // gdb prints the double 0.1 as 0.10000000000000001, but the decimal 0.1 as it is
    SHAPE_ARRAY,
    SHAPE_STRUCT,
};

/** Where a member of a struct gets its value. */
enum shape_source {
    SOURCE_NAME,  // from the record's member of its name
    SOURCE_INDEX, // from the sequence's, by its place
    SOURCE_SELF,  // from the text of the whole
    SOURCE_CUT,   // it says how many members were left out
};

struct shape_member {
    const char *name;
    enum shape_source source;
    const struct shape *shape; // NULL for one of a choice
    int64_t number;            // for one of a choice
};

struct shape {
    enum shape_kind kind;
    const char *name; // its class, as the debugger is to say it
    const char *text; // for SHAPE_TEXT
    size_t size;
    uint64_t hash;    // of all this
    uint64_t outline; // a hash of its members' names and numbers, at every depth

    const struct shape *element;
    size_t length; // of an array; one that was cut has an element more, with no value
    bool is_cut;
    VECTOR(struct shape_member) members;
    struct address_map choices; // the members of a choice, by their numbers
};

struct shape_options {
    struct value_reader *reader;
    /** The debugger lists members, as for an IDE. Otherwise it only evaluates expressions. */
    bool is_browsed;
    bool floats_are_decimal; // it cannot compute with the two kinds at once
};

const struct shape *shape_of(const struct shape_options *options, const struct value *value);

/** Whether a float in the value would not print well as a double. */
bool shape_needs_decimal(const struct value *value);

/** What stands for a text in a value of SHAPE_TEXT or SHAPE_CHOICE. */
int64_t shape_number_of(struct value_reader *reader, const struct value *value);

/** The text of a SOURCE_CUT member; NULL if nothing was cut. */
const char *shape_cut_text(struct arena *arena, const struct value *value);

/** Copies of shapes that last from stop to stop. The caller frees the arena. */
struct kept_shapes {
    struct arena arena;
    struct address_map by_hash;
};

const struct shape *shape_keep(struct kept_shapes *kept, const struct shape *shape);
