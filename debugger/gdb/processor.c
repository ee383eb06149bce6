#include "debugger/gdb/processor.h"

#include "debugger/gdb/channel.h"
#include "unwinder/arch/processors.h"

static int debugger_version;

void processor_note_debugger(int version)
{
    debugger_version = version;
}

bool processor_allows_claims(const struct arch *arch)
{
    return debugger_version >= arch->least_claiming_gdb;
}

void processor_tell_module(const struct arch *arch)
{
    // With no registers, the module asks the debugger for none, and claims no frame.
    struct wire_processor processor = {
        .register_count = processor_allows_claims(arch) ? arch->register_count : 0,
        .link_register = (int8_t)arch->link_register,
        .scratch_register = arch->argument_registers[0],
        .callee_saved = arch_callee_saved(arch),
        .kernel_pc_offset = arch->registers[REGISTER_PC].kernel_offset};
    for (int number = 0; number < arch->register_count; number++)
        processor.dwarf_numbers[number] = arch->registers[number].dwarf_number;
    channel_send(WIRE_PROCESSOR, 0, &processor, sizeof(processor));
}

static void put_registers(const struct arch *arch, struct buffer *script)
{
    buffer_printf(script, "printf \"registers %%d %s", arch->name);
    for (int number = 0; number < arch->register_count; number++)
        buffer_puts(script, " %lx");
    buffer_puts(script, "\\n\", $_inferior");
    for (int number = 0; number < arch->register_count; number++)
        buffer_printf(script, ", $%s", arch->registers[number].name);
    // valgrind and older debuggers lack these.
    const char *call = arch->system_call.name;
    buffer_printf(script, "\nif $_isvoid($%s)\nelse\nprintf \"more %%lx%s\\n\", $%s%s%s\nend\n",
                  arch->thread_pointer.name, call ? " %lx" : "", arch->thread_pointer.name,
                  call ? ", $" : "", call ? call : "");
}

static void put_name(const struct arch *arch, struct buffer *script)
{
    buffer_printf(script, "printf \"registers %%d %s\\n\", $_inferior\n", arch->name);
}

static void put_known(const struct arch *arch, struct buffer *script)
{
    (void)arch;
    buffer_puts(script, "_pyframes-set $pyframes_known_processor 1\n");
}

/** Each processor is known by a register that only it has. A GPU's frames have none of them. */
static void put_choice(const struct arch *const *arch, const char *otherwise,
                       void (*put_case)(const struct arch *, struct buffer *),
                       struct buffer *script)
{
    if (!*arch) {
        buffer_puts(script, otherwise);
        return;
    }
    buffer_printf(script, "if $_isvoid($%s)\n", (*arch)->registers[FIRST_OWN_REGISTER].name);
    put_choice(arch + 1, otherwise, put_case, script);
    buffer_puts(script, "else\n");
    put_case(*arch, script);
    buffer_puts(script, "end\n");
}

void processor_define_commands(struct buffer *script)
{
    // Inside `if`, a command is replaced without a question.
    buffer_puts(script, "if 1\ndefine _pyframes-describe-registers\n");
    put_choice(processors, "", put_registers, script);
    buffer_puts(script, "end\ndefine _pyframes-describe-processor\n");
    put_choice(processors, "", put_name, script);
    buffer_puts(script, "end\ndefine _pyframes-check-processor\n");
    put_choice(processors, "_pyframes-set $pyframes_known_processor 0\n", put_known, script);
    buffer_puts(script, "end\nend\n");
}
