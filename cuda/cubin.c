#include "cuda/cubin.h"

#include <sys/param.h>

#include "unwinder/image/demangle.h"

enum { MAX_SECTIONS = 1 << 18, MAX_INLINE_DEPTH = 256 };

/** What is needed only while a cubin is being read. */
struct tables {
    Elf64_Shdr *sections;
    size_t count;
    struct buffer symbols;
};

static void tables_deinit(struct tables *tables)
{
    free(tables->sections);
    buffer_deinit(&tables->symbols);
}

static void read_tables(struct cubin *cubin, struct tables *ret)
{
    size_t count = MIN(cubin->file.count, MAX_SECTIONS);
    *ret = (struct tables){.sections = memory_zeroed(count * sizeof(Elf64_Shdr))};
    ret->count = elf_file_headers(&cubin->file, 0, count, ret->sections);
    for (const Elf64_Shdr *section = ret->sections; section < ret->sections + ret->count;
         section++) {
        if (section->sh_type == SHT_SYMTAB) {
            cubin->names = section->sh_link;
            if (elf_file_read(&cubin->file, section->sh_offset, section->sh_size, &ret->symbols))
                return;
            break;
        }
    }
    buffer_truncate(&ret->symbols, 0);
    target_warn(cubin->target,
                "the module in section %s of the GPU dump is damaged: it has no symbols",
                cubin->section);
}

/** Read a symbol, with its value made an address. Fails unless it is in code that was loaded. */
static bool symbol_at(const struct tables *tables, uint64_t index, Elf64_Sym *ret)
{
    if (index >= tables->symbols.size / sizeof(*ret))
        return false;
    memcpy(ret, tables->symbols.data + index * sizeof(*ret), sizeof(*ret));
    const Elf64_Shdr *home =
        ret->st_shndx && ret->st_shndx < tables->count ? &tables->sections[ret->st_shndx] : NULL;
    if (!home)
        return ret->st_shndx && ret->st_value;
    if (ret->st_value < home->sh_addr)
        ret->st_value += home->sh_addr;
    return home->sh_addr || ret->st_value >= home->sh_size;
}

static uint64_t offset_of(const struct tables *tables, const Elf64_Sym *symbol)
{
    const Elf64_Shdr *home =
        symbol->st_shndx < tables->count ? &tables->sections[symbol->st_shndx] : NULL;
    return home && home->sh_addr ? home->sh_offset + symbol->st_value - home->sh_addr : 0;
}

const struct cubin_function *cubin_function_at(struct cubin *cubin, uint64_t address)
{
    if (!cubin->has_functions) {
        cubin->has_functions = true;
        struct tables tables;
        read_tables(cubin, &tables);
        Elf64_Sym symbol;
        for (size_t i = 0; i < tables.symbols.size / sizeof(symbol); i++)
            if (symbol_at(&tables, i, &symbol) && ELF64_ST_TYPE(symbol.st_info) == STT_FUNC)
                *vector_push(&cubin->target->arena, &cubin->functions) = (struct cubin_function){
                    symbol.st_value, symbol.st_size, offset_of(&tables, &symbol), symbol.st_name};
        tables_deinit(&tables);
    }
    const struct cubin_function *best = NULL;
    vector_each (function, &cubin->functions)
        if (address - function->address < function->size && (!best || function->size < best->size))
            best = function;
    return best;
}

bool cubin_follows_stop(const struct cubin *cubin, const struct cubin_function *function,
                        uint64_t address)
{
    // From Volta on. The three bits above these say where the operands are.
    enum { INSTRUCTION_SIZE = 16, OPCODE_MASK = 0x1ff, BPT = 0x15c, BAR = 0x11d };
    AUTO_BUFFER struct buffer code = {0};
    uint64_t at = address - function->address;
    if (!function->offset || at < INSTRUCTION_SIZE ||
        !elf_file_read(&cubin->file, function->offset + at - INSTRUCTION_SIZE, 2, &code))
        return false;
    uint64_t opcode = cursor_peek(cursor_over(code.data, code.size), 0, 2) & OPCODE_MASK;
    return opcode == BPT || opcode == BAR;
}

/** The driver may have relocated the section already, so a value that is an address stays. */
static void relocate(const struct cubin *cubin, const struct tables *tables,
                     const Elf64_Shdr *section, struct buffer *contents)
{
    AUTO_BUFFER struct buffer bytes = {0};
    if (!elf_file_read(&cubin->file, section->sh_offset, section->sh_size, &bytes))
        return;
    for (struct cursor entries = cursor_over(bytes.data, bytes.size); entries.left;) {
        uint64_t offset = cursor_integer(&entries, 8), info = cursor_integer(&entries, 8);
        uint64_t present = cursor_peek(cursor_over(contents->data, contents->size), offset, 8);
        uint64_t addend = section->sh_type == SHT_RELA ? cursor_integer(&entries, 8) : present;
        Elf64_Sym symbol;
        if (contents->size >= 8 && offset <= contents->size - 8 &&
            symbol_at(tables, ELF64_R_SYM(info), &symbol) && present < symbol.st_value)
            buffer_patch_integer(contents, offset, symbol.st_value + addend, 8);
    }
}

/** Returns its number, or 0. */
static size_t read_named(const struct cubin *cubin, const struct tables *tables, const char *wanted,
                         struct buffer *ret)
{
    AUTO_ARENA struct arena arena = {0};
    size_t found = 0;
    for (size_t i = 1; i < tables->count && !found; i++) {
        const Elf64_Shdr *section = &tables->sections[i];
        const char *name =
            section->sh_type == SHT_PROGBITS && !(section->sh_flags & SHF_ALLOC)
                ? elf_file_string(&cubin->file, &arena, cubin->file.names, section->sh_name)
                : NULL;
        if (name && strcmp(name, wanted) == 0 &&
            elf_file_read(&cubin->file, section->sh_offset, section->sh_size, ret))
            found = i;
    }
    return found;
}

/** The same, with its relocations applied. */
static size_t read_relocated(const struct cubin *cubin, const struct tables *tables,
                             const char *wanted, struct buffer *ret)
{
    size_t index = read_named(cubin, tables, wanted, ret), relocated = 0;
    for (const Elf64_Shdr *section = tables->sections;
         index && section < tables->sections + tables->count; section++)
        if ((section->sh_type == SHT_REL || section->sh_type == SHT_RELA) &&
            section->sh_info == index && relocated++ < 2)
            relocate(cubin, tables, section, ret);
    return index;
}

static void read_inlines(struct cubin *cubin, const struct tables *tables)
{
    AUTO_BUFFER struct buffer entries = {0};
    AUTO_BUFFER struct buffer image = {0};
    size_t index = read_relocated(cubin, tables, ".debug_info", &entries);
    if (!entries.size || !index)
        return;
    bool is_read = elf_file_read(&cubin->file, 0, cubin->file.size, &image);
    if (is_read)
        memcpy(image.data + tables->sections[index].sh_offset, entries.data, entries.size);
    if (!is_read || !cubin_inlines_read(&cubin->target->arena, &image, &cubin->inlines))
        target_warn(cubin->target,
                    "the module in section %s of the GPU dump has a .debug_info that is damaged "
                    "or too large: inlined calls may be missing",
                    cubin->section);
}

static void read_lines(struct cubin *cubin)
{
    struct arena *arena = &cubin->target->arena;
    struct tables tables;
    AUTO_BUFFER struct buffer lines = {0};
    AUTO_BUFFER struct buffer strings = {0};
    cubin->has_lines = true;
    read_tables(cubin, &tables);
    size_t index = read_relocated(cubin, &tables, ".debug_line", &lines);
    read_named(cubin, &tables, ".debug_str", &strings);
    read_inlines(cubin, &tables);
    tables_deinit(&tables);
    if (index &&
        !cubin_lines_read(arena, cursor_over(arena_copy(arena, lines.data, lines.size), lines.size),
                          cursor_over(arena_copy(arena, strings.data, strings.size), strings.size),
                          &cubin->lines))
        target_warn(cubin->target,
                    "the module in section %s of the GPU dump has a damaged .debug_line",
                    cubin->section);
}

static void name_frame(struct arena *arena, const char *symbol, const char *main_module,
                       struct frame *frame)
{
    // A kernel's own copy of a device function is "$kernel$function".
    const char *own = symbol && *symbol == '$' ? strchr(symbol + 1, '$') : NULL;
    symbol = own && own[1] ? own + 1 : symbol;
    symbol = arena_strdup(arena, symbol);
    struct numba_name name;
    if (symbol && numba_name_parse(arena, symbol, main_module, &name)) {
        frame->function = name.function;
        frame->numba = arena_copy(arena, &name, sizeof(name));
    } else if (symbol) {
        frame->function = demangle_symbol(arena, symbol);
    }
}

static void add_frame(struct arena *arena, const char *symbol, const char *main_module,
                      struct frame frame, struct stack *stack)
{
    frame.kind = FRAME_CUDA;
    frame.file = arena_strdup(arena, frame.file);
    frame.line = MAX(frame.line, 0);
    name_frame(arena, symbol, main_module, &frame);
    *vector_push(arena, &stack->frames) = frame;
}

void cubin_describe(struct arena *arena, struct cubin *cubin, const struct cubin_function *function,
                    uint64_t address, const char *main_module, struct stack *stack)
{
    if (!cubin->has_lines)
        read_lines(cubin);
    const struct cubin_row *row = cubin_lines_at(&cubin->lines, address);
    struct frame frame = {
        .file = row ? row->file : NULL, .line = row ? row->line : 0, .inlined = true};
    // With -lineinfo the line table has the inlined calls, and with -G .debug_info has.
    const struct cubin_inline *call =
        row && row->caller ? NULL : cubin_inlines_at(&cubin->inlines, address, NULL);
    for (int depth = 1; depth < MAX_INLINE_DEPTH && row && row->caller; depth++) {
        add_frame(arena, row->function, main_module, frame, stack);
        row = &cubin->lines.rows.items[row->caller - 1];
        frame.file = row->file;
        frame.line = row->line;
    }
    for (int depth = 1; depth < MAX_INLINE_DEPTH && call; depth++) {
        add_frame(arena, call->function, main_module, frame, stack);
        frame.file = call->call_file;
        frame.line = call->call_line;
        call = cubin_inlines_at(&cubin->inlines, address, call);
    }
    frame.inlined = false;
    add_frame(arena, elf_file_string(&cubin->file, arena, cubin->names, function->name),
              main_module, frame, stack);
}
