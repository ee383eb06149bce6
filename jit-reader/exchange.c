#include "jit-reader/exchange.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "jit-reader/attach_timer.h"
#include "jit-reader/bookkeeping.h"
#include "jit-reader/error_text.h"
#include "jit-reader/jit_rows.h"
#include "jit-reader/link.h"
#include "jit-reader/mi_input.h"
#include "jit-reader/output_filter.h"
#include "jit-reader/script_lines.h"
#include "jit-reader/slots.h"
#include "jit-reader/tracee.h"
#include "jit-reader/typed_command.h"
#include "jit-reader/unwind_rules.h"

struct exchange {
    uint32_t serial;
    reader_read_memory *read_memory;
    struct symbol_callbacks *symbols; // NULL unless a JIT object is being read
    void *object, *table;
    struct wire_rule *rule; // NULL unless a frame is being unwound
    bool has_rule, is_dropped;
};

static bool has_shield;
static uint64_t mailboxes[WIRE_MAX_MAILBOXES];
static size_t mailbox_count;
static struct wire_processor processor;

static void serve_read(const struct exchange *exchange, const uint64_t *addresses, size_t count)
{
    static struct wire_page pages[WIRE_MAX_PAGES];
    size_t found = 0;
    for (size_t i = 0; exchange->read_memory && i < count && i < WIRE_MAX_PAGES; i++) {
        pages[found].address = addresses[i];
        found +=
            exchange->read_memory(addresses[i], pages[found].bytes, WIRE_PAGE_SIZE) == READER_DONE;
    }
    link_send((struct wire_header){WIRE_MEMORY, exchange->serial, 0, found * sizeof(*pages)},
              pages);
}

static void serve_tracee(const struct exchange *exchange, const struct wire_header *header,
                         const void *payload)
{
    uint64_t answer[WIRE_PAGE_SIZE / sizeof(uint64_t)] = {0};
    pid_t id = (pid_t)header->argument;
    size_t size =
        header->type == WIRE_READ_REGISTERS    ? tracee_read_registers(id, answer, sizeof(answer))
        : header->type == WIRE_IS_STEPPED      ? tracee_is_stepped(id)
        : header->type == WIRE_WRITE_REGISTERS ? tracee_write_registers(id, payload, header->size)
                                               : tracee_write(id, payload, header->size);
    link_send((struct wire_header){WIRE_MEMORY, exchange->serial, id, size}, answer);
}

static void add_function(struct exchange *exchange, const void *payload, size_t size)
{
    struct symbol_callbacks *symbols = exchange->symbols;
    const char *name = symbols ? jit_rows_add(payload, size) : NULL;
    if (!name)
        return;
    if (!exchange->object) {
        exchange->object = symbols->open_object(symbols);
        exchange->table = symbols->open_table(symbols, exchange->object, "<numba>");
    }
    const struct wire_function *function = payload;
    symbols->open_block(symbols, exchange->table, NULL, function->start, function->end, name);
}

static bool send_request(struct exchange *exchange, enum wire_type type, const void *payload,
                         size_t size)
{
    static uint32_t last_serial;
    exchange->serial = ++last_serial;
    return link_send(
        (struct wire_header){type, exchange->serial, mi_input_has_floating_object(), size},
        payload);
}

static void follow_input(bool needs_hooks, const char *loss)
{
    static const char *told;
    if (!mi_input_follow(needs_hooks) && !told)
        fprintf(stderr, "pyframes: this debugger's input cannot be followed, so %s.\n",
                told = loss);
}

/** Serve the worker until it is done. Returns its script, or NULL if the link went down. */
static const char *await_reply(struct exchange *exchange)
{
    struct wire_header header;
    for (const void *payload; (payload = link_receive(&header));) {
        if (header.serial != exchange->serial)
            continue;
        switch (header.type) {
        case WIRE_READ:
            serve_read(exchange, payload, header.size / sizeof(uint64_t));
            break;
        case WIRE_READ_REGISTERS:
        case WIRE_WRITE_REGISTERS:
        case WIRE_WRITE:
        case WIRE_IS_STEPPED:
            serve_tracee(exchange, &header, payload);
            break;
        case WIRE_END_STEPS:
            for (size_t i = 0; i < header.size / sizeof(pid_t); i++)
                tracee_end_step((pid_t)header.argument, ((const pid_t *)payload)[i]);
            break;
        case WIRE_CLEAR_WATCHES:
            for (size_t i = 0; i < header.size / sizeof(pid_t); i++)
                tracee_clear_watches(((const pid_t *)payload)[i]);
            break;
        case WIRE_REPLACE:
            if (mi_input_held())
                mi_input_replace(payload);
            else
                typed_command_replace(header.argument, payload);
            break;
        case WIRE_ERROR_TEXT:
            if (strlen(payload) < header.size)
                error_text_set(payload, (const char *)payload + strlen(payload) + 1);
            break;
        case WIRE_MAILBOXES:
            mailbox_count = header.size <= sizeof(mailboxes) ? header.size / sizeof(*mailboxes) : 0;
            memcpy(mailboxes, payload, mailbox_count * sizeof(*mailboxes));
            break;
        case WIRE_TAKE_ORDERS:
            output_filter_start();
            link_send(
                (struct wire_header){WIRE_MEMORY, exchange->serial, 0, bookkeeping_follow(payload)},
                "");
            break;
        case WIRE_FOLLOW_MI:
            follow_input(header.argument, "an IDE's breakpoints in Python files will not stop; "
                                          "type `break` and `continue` in its console");
            break;
        case WIRE_GUARD_SCRIPTS:
            script_lines_guard();
            follow_input(false, "in a script, a command such as `break` may lose its arguments; "
                                "give it with -ex, or use gdb 13 or later");
            break;
        case WIRE_SAY:
            dprintf(STDOUT_FILENO, "%s", (const char *)payload);
            break;
        case WIRE_FILE:
            output_filter_start();
            if (!slots_fill((int)header.argument, payload, header.size))
                link_fail("made a file that the debugger has no memory or descriptor for");
            break;
        case WIRE_RULES:
            unwind_rules_set(payload, header.size);
            break;
        case WIRE_SPARE_RULE:
            unwind_rules_set_spare(payload, header.size);
            break;
        case WIRE_FUNCTION:
            add_function(exchange, payload, header.size);
            break;
        case WIRE_PROCESSOR:
            if (header.size == sizeof(processor))
                memcpy(&processor, payload, sizeof(processor));
            break;
        case WIRE_SHIELD:
            has_shield = true;
            break;
        case WIRE_CALLER:
            exchange->has_rule = exchange->rule && header.size == sizeof(*exchange->rule);
            if (exchange->has_rule)
                memcpy(exchange->rule, payload, header.size);
            break;
        case WIRE_WAKE_ATTACH:
            attach_timer_start(header.argument);
            break;
        case WIRE_DONE:
            exchange->is_dropped = header.argument;
            return payload;
        default:
            break;
        }
    }
    return NULL;
}

/** Leave the worker's script for the debugger. `request` is NULL if it could not be read. */
static void answer(reader_read_memory *read_memory, enum wire_type type, const void *request,
                   size_t size)
{
    struct exchange exchange = {.read_memory = read_memory};
    bookkeeping_restore();
    if (!request)
        link_fail("could not be sent a request");
    const char *script =
        request && send_request(&exchange, type, request, size) ? await_reply(&exchange) : NULL;
    char farewell[512];
    if (!script) {
        unwind_rules_set(NULL, 0);
        snprintf(farewell, sizeof(farewell),
                 "_pyframes-set $pyframes_waiting -1\n"
                 "_pyframes-set $pyframes_on 0\n"
                 "_pyframes-set $pyframes_fast_stop 0\n"
                 "echo pyframes: the worker %s; backtraces are now the debugger's own\\n\n"
                 "if $_isvoid($pyframes_box)\nelse\n_pyframes-end-control\nend\n",
                 link_failure());
        script = farewell;
    }
    slots_fill(SLOT_REPLY, script, strlen(script));
}

/** The script has left the selected frame's pc as the request, or 0 for a command that needs none.
 */
static void answer_command(reader_read_memory *read_memory)
{
    static char *request; // a callback may not return
    const char *line = mi_input_held();
    size_t size = line ? strlen(line) + 2 : 0;
    const char *commands = line ? NULL : typed_command_find(&size);
    free(request);
    if ((request = calloc(1, sizeof(uint64_t) + size)) &&
        pread(SLOT_REQUEST, request, sizeof(uint64_t), 0) > 0)
        memcpy(request + sizeof(uint64_t) + !!line, line ? line : commands, size - !!line);
    answer(read_memory, WIRE_TYPED, request, sizeof(uint64_t) + size);
}

int exchange_poll(reader_read_memory *read_memory)
{
    static void *request; // a callback may not return
    unsigned char signal;
    size_t size = 0;
    if (pread(SLOT_SIGNAL, &signal, 1, 0) != 1 || ftruncate(SLOT_SIGNAL, 0) != 0 ||
        signal == WIRE_SIGNAL_NONE)
        return 0;
    if (signal == WIRE_SIGNAL_TYPED) {
        answer_command(read_memory);
    } else if (signal == WIRE_SIGNAL_ASK) {
        free(request);
        request = slots_read(SLOT_REQUEST, &size);
        answer(read_memory, read_memory ? WIRE_REQUEST : WIRE_BLIND_REQUEST, request, size);
    } else if (signal == WIRE_SIGNAL_FAST_STOP || signal == WIRE_SIGNAL_LANDING) {
        return signal;
    } else {
        unwind_rules_set(NULL, 0);
        struct exchange exchange = {0};
        if (send_request(&exchange, WIRE_HIDE, NULL, 0))
            await_reply(&exchange);
    }
    return 0;
}

void exchange_fast_stop(reader_read_memory *read_memory, int signal, const struct registers *frame)
{
    if (signal == WIRE_SIGNAL_FAST_STOP)
        unwind_rules_set(NULL, 0);
    answer(read_memory, signal == WIRE_SIGNAL_LANDING ? WIRE_LANDING : WIRE_FAST_STOP, frame,
           sizeof(*frame));
}

bool exchange_has_question(reader_read_memory *read_memory)
{
    uint64_t word;
    for (size_t i = 0; i < mailbox_count; i++)
        if (read_memory(mailboxes[i], &word, sizeof(word)) == READER_DONE &&
            word >= WIRE_FIRST_QUESTION)
            return true;
    return false;
}

void exchange_question(reader_read_memory *read_memory, const struct registers *frame)
{
    struct exchange exchange = {.read_memory = read_memory};
    if (!send_request(&exchange, WIRE_QUESTION, frame, sizeof(*frame)) || !await_reply(&exchange))
        mailbox_count = 0;
}

enum reader_status exchange_object(struct symbol_callbacks *callbacks, const void *image, long size)
{
    struct exchange exchange = {.read_memory = callbacks->read_memory, .symbols = callbacks};
    if (size > 0 && size <= WIRE_MAX_SIZE && send_request(&exchange, WIRE_OBJECT, image, size))
        await_reply(&exchange);
    if (!exchange.object)
        return exchange.is_dropped ? READER_DONE : READER_DECLINED;
    callbacks->close_table(callbacks, exchange.table);
    callbacks->close_object(callbacks, exchange.object);
    return READER_DONE;
}

const struct wire_processor *exchange_processor(void)
{
    return &processor;
}

bool exchange_has_shield(void)
{
    return has_shield;
}

bool exchange_frame(reader_read_memory *read_memory, const struct registers *frame,
                    struct wire_rule *ret)
{
    struct exchange exchange = {.read_memory = read_memory, .rule = ret};
    return send_request(&exchange, WIRE_FRAME, frame, sizeof(*frame)) && await_reply(&exchange) &&
           exchange.has_rule;
}
