/** The module, with the input in the place of its socket and a stand-in for the debugger. */

#include "jit-reader/attach_timer.h"
#include "jit-reader/exchange.h"
#include "jit-reader/interface.h"
#include "jit-reader/link.h"
#include "jit-reader/slots.h"
#include "testsuite/fuzz/parts.h"

static struct cursor messages;
static uint32_t serial;
static uint64_t frame_pc;

void link_start(void)
{
}
void link_fail(const char *reason)
{
    (void)reason;
}
const char *link_failure(void)
{
    return "died";
}
bool slots_reserve(void)
{
    return true;
}
void attach_timer_start(bool hold_stdin)
{
    (void)hold_stdin;
}

bool link_send(struct wire_header header, const void *payload)
{
    serial = header.serial;
    return !header.size || payload;
}

const void *link_receive(struct wire_header *ret)
{
    static char *payload;
    *ret = (struct wire_header){.type = cursor_integer(&messages, 1),
                                .serial = serial,
                                .argument = cursor_integer(&messages, 2)};
    ret->size = cursor_integer(&messages, 2);
    const void *bytes = cursor_take(&messages, ret->size);
    free(payload);
    payload = messages.failed ? NULL : memcpy(memory_zeroed(ret->size + 1), bytes, ret->size);
    return payload;
}

bool slots_fill(int slot, const void *data, size_t size)
{
    return slot && address_map_hash(data, size);
}

void *slots_read(int slot, size_t *size)
{
    *size = slot > 0;
    return memory_zeroed(1);
}

static enum reader_status read_memory(uint64_t address, void *ret, int size)
{
    memset(ret, 0, size);
    return address % 16 != 15 ? READER_DONE : READER_DECLINED;
}

static void destroy_value(struct register_value *value)
{
    free(value);
}

static struct register_value *get_register(struct unwind_callbacks *self, int number)
{
    (void)self;
    const struct wire_processor *processor = exchange_processor();
    struct register_value *value = memory_zeroed(sizeof(*value));
    // Never the innermost frame, for which the module might use ptrace.
    *value = (struct register_value){
        .size = 8,
        .is_known =
            number != processor->dwarf_numbers[processor->scratch_register % REGISTER_COUNT],
        .destroy = destroy_value};
    memcpy(value->bytes, &frame_pc, number == processor->dwarf_numbers[REGISTER_PC] ? 8 : 0);
    return value;
}

static void set_register(struct unwind_callbacks *self, int number, struct register_value *value)
{
    (void)self, (void)number, (void)value;
}
static void *open_object(struct symbol_callbacks *self)
{
    return self;
}
static void *open_table(struct symbol_callbacks *self, void *object, const char *file)
{
    return file ? object : self;
}
static void close_part(struct symbol_callbacks *self, void *part)
{
    (void)self, (void)part;
}

static void *open_block(struct symbol_callbacks *self, void *table, void *parent, uint64_t start,
                        uint64_t end, const char *name)
{
    return strlen(name) && start < end ? table : parent ? parent : self;
}

void fuzz_wire(struct cursor input)
{
    struct symbol_callbacks symbols = {open_object, open_table, open_block,  close_part,
                                       close_part,  NULL,       read_memory, NULL};
    struct unwind_callbacks frames = {get_register, set_register, read_memory, NULL};
    struct reader *reader = gdb_init_reader();
    frame_pc = cursor_integer(&input, 8);
    messages = input;
    reader->read(reader, &symbols, "image", 5);
    if (reader->unwind(reader, &frames) == READER_DONE)
        reader->get_frame_id(reader, &frames);
}
