/** The notes of a Linux core. */
#pragma once

// glibc 2.17 has no names for these types of note.
enum { NOTE_SIGINFO = 0x53494749, NOTE_FILE = 0x46494c45 };

// Offsets in the kernel's 64-bit elf_prstatus, elf_prpsinfo and siginfo.
enum {
    STATUS_SIGNAL = 12,
    STATUS_TID = 32,
    STATUS_REGISTERS = 112,
    STATUS_TAIL_SIZE = 8,
    INFO_FLAGS = 8,
    INFO_UID = 16,
    INFO_PID = 24,
    INFO_PARENT = 28,
    INFO_NAME = 40,
    INFO_NAME_SIZE = 16,
    INFO_COMMAND = 56,
    INFO_COMMAND_SIZE = 80,
    SIGINFO_CODE = 8,
    SIGINFO_ADDRESS = 16,
    SIGINFO_SIZE = 128,
};

/** A small core has notes of this owner too: see core_description.h. */
#define NOTE_OWNER "PYFRAMES"
enum { NOTE_DESCRIPTION = 0x50590001, NOTE_REPORT = 0x50590002 };
