/**
 * Version 1 of GDB's JIT reader ABI. It is declared here because gdb-minimal and cuda-gdb 12.1 load
 * readers but install no header for them.
 */
#pragma once

#include <stdint.h>

enum reader_status { READER_DECLINED, READER_DONE };

typedef enum reader_status reader_read_memory(uint64_t address, void *ret, int size);

struct symbol_callbacks {
    void *(*open_object)(struct symbol_callbacks *self);
    void *(*open_table)(struct symbol_callbacks *self, void *object, const char *file);
    void *(*open_block)(struct symbol_callbacks *self, void *table, void *parent, uint64_t start,
                        uint64_t end, const char *name);
    void (*close_table)(struct symbol_callbacks *self, void *table);
    void (*close_object)(struct symbol_callbacks *self, void *object);
    void (*add_lines)(struct symbol_callbacks *self, void *table, int count, void *lines);
    reader_read_memory *read_memory;
    void *debuggers_own;
};

struct register_value {
    int size;
    int is_known;
    void (*destroy)(struct register_value *self);
    unsigned char bytes[8];
};

struct unwind_callbacks {
    struct register_value *(*get_register)(struct unwind_callbacks *self, int number);
    void (*set_caller_register)(struct unwind_callbacks *self, int number,
                                struct register_value *value);
    reader_read_memory *read_memory;
    void *debuggers_own;
};

struct frame_identity {
    uint64_t code, stack;
};

struct reader {
    int version;
    void *readers_own;
    enum reader_status (*read)(struct reader *self, struct symbol_callbacks *callbacks, void *image,
                               long size);
    enum reader_status (*unwind)(struct reader *self, struct unwind_callbacks *callbacks);
    struct frame_identity (*get_frame_id)(struct reader *self, struct unwind_callbacks *callbacks);
    void (*destroy)(struct reader *self);
};

__attribute__((visibility("default"))) struct reader *gdb_init_reader(void);
__attribute__((visibility("default"))) int plugin_is_GPL_compatible(void);
