/** What the module, its worker and the gdb script exchange. All three come from one build. */
#pragma once

#include "unwinder/arch/registers.h"

/** No process can map anything from here up. Each processor has its virtual frames in that range.
 */
#define WIRE_VIRTUAL_START UINT64_C(0x7ff0000000000000)

/** Descriptors in the debugger, named in gdbinit/commands.gdb as /proc/self/fd/N. */
enum wire_slot {
    SLOT_SIGNAL = 800, // holds a WIRE_SIGNAL_*, or anything else to hide the Python frames
    SLOT_REQUEST,
    SLOT_REPLY,        // a script
    SLOT_FRAMES,       // the newest symbol file for Python frames
    SLOT_OVERLAY,      // unwind rules, for a debugger that does not call the module
    SLOT_SAVED,        // what `save breakpoints` writes
    SLOT_RESULTS,      // the newest symbol file for the values of expressions
    SLOT_FRAME_BLANKS, // the newest files of blank units for those two
    SLOT_RESULT_BLANKS,
    SLOT_FIRST_OBJECT,
    SLOT_END = 1000,
};

enum {
    WIRE_SIGNAL_ASK = '?',
    WIRE_SIGNAL_FAST_STOP = '!',
    WIRE_SIGNAL_LANDING = '^',
    WIRE_SIGNAL_TYPED = '*',
    WIRE_SIGNAL_NONE = '.'
};

/** What the scripts give `pipe` in the place of a shell's command: see own_pipes.h. */
#define WIRE_PIPE_REQUEST "pyframes-request"
#define WIRE_PIPE_DISCARD "pyframes-discard"

/** A script that opens this, followed by an order, gives that order: see bookkeeping.h. */
#define WIRE_ORDER_PATH "/dev/null/pyframes-"

enum wire_order {
    WIRE_ORDER_PROBE = 'p',        // followed by the number of a breakpoint that has just been made
    WIRE_ORDER_OWN_NUMBERS = 'n',  // new breakpoints are ours
    WIRE_ORDER_REUSE_NUMBER = 'u', // the newest one has been deleted
    WIRE_ORDER_HIDE_DISPLAYS = 'd', // a file that none refers to is about to be unloaded
    WIRE_ORDER_RESTORE = 'r',
};

enum { WIRE_PROBES = 3, WIRE_FIRST_OWN_NUMBER = 1000000 };

/** The processes that can have Python breakpoints at one time. */
enum { WIRE_MAX_MAILBOXES = 64 };

/** A mailbox whose first word is this or more holds a question. Less is an answer. */
enum { WIRE_FIRST_QUESTION = 2 };

enum {
    WIRE_MAX_SIZE = 1 << 30,
    WIRE_FINGERPRINT_SIZE = 56,
    WIRE_PAGE_SIZE = 4096,
    WIRE_MAX_PAGES = 1024
};

enum wire_type {
    // To the worker. A request's `argument` is what mi_input_has_floating_object() gives.
    WIRE_REQUEST,       // the script's text; memory can be read until the reply
    WIRE_BLIND_REQUEST, // the same, where it cannot
    WIRE_OBJECT,        // a JIT object's image; memory can be read
    WIRE_FRAME,         // struct registers of a frame that is to be unwound; memory can be read
    WIRE_MEMORY,        // what a WIRE_READ* asked for, or a byte after a WIRE_WRITE*; or nothing
    WIRE_FAST_STOP,     // struct registers of the innermost frame of a stop that is to be shown
    WIRE_LANDING,       // the same, but only if a Python step has ended there
    WIRE_HIDE,          // the script has taken the frames away
    WIRE_QUESTION,      // struct registers of a thread at which a condition has used the mailbox
    WIRE_TYPED,         // a pc, and what typed_command_find() gives; an MI command has no name
    // To the module.
    WIRE_READ,            // pages, by their addresses; those that can be read come as wire_page[]
    WIRE_PROGRESS,        // the worker has not stalled
    WIRE_FILE,            // the contents for slot `argument`
    WIRE_RULES,           // struct wire_rule[]
    WIRE_SPARE_RULE,      // struct wire_rule: see unwind_rules.h
    WIRE_FUNCTION,        // struct wire_function, its rows, and its name with a NUL
    WIRE_SHIELD,          // claim every frame from now on
    WIRE_CALLER,          // the struct wire_rule that WIRE_FRAME asked for
    WIRE_WAKE_ATTACH,     // see attach_timer.h; `argument` says whether to hold stdin
    WIRE_PROCESSOR,       // struct wire_processor
    WIRE_READ_REGISTERS,  // the NT_PRSTATUS set of thread `argument`
    WIRE_WRITE_REGISTERS, // the same set, to replace that thread's
    WIRE_WRITE,           // an address, and the bytes to put there in process `argument`
    WIRE_IS_STEPPED, // of thread `argument`; WIRE_MEMORY has a byte if a single step has stopped it
    WIRE_END_STEPS,  // of these threads of process `argument`: see tracee.h
    WIRE_CLEAR_WATCHES, // turn off the debug registers of these threads
    WIRE_MAILBOXES,     // the addresses at which to look for questions
    WIRE_TAKE_ORDERS,   // with what `info display` prints; WIRE_MEMORY has a byte if it will
    WIRE_FOLLOW_MI,     // see mi_input.h
    WIRE_GUARD_SCRIPTS, // see script_lines.h
    WIRE_REPLACE,       // new arguments for the command numbered `argument`, or a new line for MI
    WIRE_ERROR_TEXT,    // a symbol with its NUL, and a message: see error_text.h
    WIRE_SAY,           // text for the debugger's standard output
    WIRE_DONE,          // the reply's script; for an object, `argument` says to do without it
};

struct wire_header {
    uint32_t type;
    uint32_t serial; // of the request; replies to one that Ctrl-C cut short are dropped
    uint64_t argument, size;
};

struct wire_page {
    uint64_t address;
    uint8_t bytes[WIRE_PAGE_SIZE];
};

/** The target's processor. Registers have the numbers of registers.h, except where this says. */
struct wire_processor {
    uint8_t register_count;
    uint8_t scratch_register; // one that calls do not preserve, so only an innermost frame has it
    int8_t link_register;     // or -1
    uint8_t dwarf_numbers[REGISTER_COUNT]; // gdb 13 has an internal error if asked for any other
    uint64_t callee_saved;                 // a bit for each
    uint64_t kernel_pc_offset;             // in the NT_PRSTATUS register set
};

/** How to get from one frame to the next that is shown. */
struct wire_rule {
    uint64_t pc, sp;     // `sp` is 0 for a virtual frame, whose pc alone is its own
    uint64_t cfa, entry; // the frame's identity
    struct registers caller;
    /** The frame's saved registers. If they have changed, the rule is stale. */
    uint8_t fingerprint[WIRE_FINGERPRINT_SIZE];
    uint64_t fingerprint_place; // 0 if it has none
    /** For a virtual frame of a live thread: where the real frame before it returns to. */
    int32_t tid;
    uint64_t real_return;
};

struct wire_row {
    uint64_t start;
    int32_t cfa_register, cfa_offset;
    int32_t saved_at[REGISTER_COUNT]; // from the CFA; 0 if it is not saved
};

struct wire_function {
    uint64_t start, end;
    uint32_t row_count;
    /** The function's first bytes. No one tells the module when code is freed, so it looks. */
    uint32_t prologue_size;
    uint8_t prologue[32];
};
