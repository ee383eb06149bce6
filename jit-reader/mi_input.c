#include "jit-reader/mi_input.h"

#include <ctype.h>
#include <elf.h>
#include <link.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "jit-reader/script_lines.h"

static bool needs_script, is_patched;

/** The command that has been read ahead, and the part that the debugger has yet to take. */
static struct {
    FILE *stream;
    char *line;
    const char *rest;
} ahead;

static const char *after_word(const char *text, const char *word)
{
    size_t length = strlen(word);
    return strncmp(text, word, length) == 0 && isspace((unsigned char)text[length]) ? text + length
                                                                                    : NULL;
}

/** Any command may have these first, each with a value. */
static const char *after_context(const char *text)
{
    static const char *const options[] = {"--thread", "--frame", "--thread-group", "--language"};
    for (size_t i = 0; i < sizeof(options) / sizeof(*options); i++) {
        const char *value = after_word(text + strspn(text, " "), options[i]);
        if (value) {
            value += strspn(value, " ");
            return after_context(value + strcspn(value, " \r\n"));
        }
    }
    return text;
}

static bool names_python_file(const char *text)
{
    while ((text = strstr(text, ".py")))
        if (!isalnum((unsigned char)*(text += strlen(".py"))))
            return true;
    return false;
}

/** NULL to leave it as it is. */
static char *rewrite(const char *line)
{
    const char *command = line + strspn(line, "0123456789"), *name_end;
    char *text = NULL;
    if (((name_end = after_word(command, "-break-insert")) ||
         (name_end = after_word(command, "-dprintf-insert"))) &&
        names_python_file(name_end)) {
        const char *rest = after_context(name_end);
        needs_script = true;
        return asprintf(&text, "%.*s -f%s", (int)(rest - line), line, rest) < 0 ? NULL : text;
    }
    if (needs_script && (name_end = after_word(command, "-exec-return"))) {
        const char *rest = after_context(name_end), *value = rest + strspn(rest, " \"");
        int size = (int)strlen(value);
        while (size && strchr(" \"\r\n", value[size - 1]))
            size--;
        return asprintf(
                   &text, "%.*s-interpreter-exec%.*s console \"with confirm off -- return %.*s\"\n",
                   (int)(command - line), line, (int)(rest - name_end), name_end, size, value) < 0
                   ? NULL
                   : text;
    }
    if (!needs_script || !(name_end = after_word(command, "-exec-continue")))
        return NULL;
    const char *rest = after_context(name_end);
    if (strstr(rest, "--reverse"))
        return NULL;
    return asprintf(&text, "%.*s-interpreter-exec%.*s console \"_pyframes-continue %d\"\n",
                    (int)(command - line), line, (int)(rest - name_end), name_end,
                    strstr(line, "--all") || strstr(line, "--thread-group")) < 0
               ? NULL
               : text;
}

/** The debugger itself would now read to the end of the line, so this waits no longer than it. */
static void read_ahead(FILE *stream)
{
    char *line = NULL;
    size_t room = 0;
    if (getline(&line, &room, stream) < 0) {
        free(line);
        return;
    }
    char *rewritten = rewrite(line);
    if (rewritten)
        free(line);
    free(ahead.line);
    ahead.stream = stream;
    ahead.rest = ahead.line = rewritten ? rewritten : line;
}

static int next_character(FILE *stream)
{
    static int last = '\n';
    if (ahead.rest && *ahead.rest && stream == ahead.stream)
        return last = (unsigned char)*ahead.rest++;
    int character = script_lines_next(stream);
    if ((last == '\n' || last == EOF) && (character == '-' || isdigit(character)) &&
        !(ahead.rest && *ahead.rest) && ungetc(character, stream) != EOF) {
        read_ahead(stream);
        character = ahead.rest && *ahead.rest ? (unsigned char)*ahead.rest++ : EOF;
    }
    return last = character;
}

static void replace_import(uintptr_t place, bool is_read_only)
{
    uintptr_t page_size = sysconf(_SC_PAGESIZE);
    // NOLINTBEGIN(performance-no-int-to-ptr): the loader's tables give addresses as numbers
    void *page = (void *)(place & -page_size);
    if (is_read_only && mprotect(page, page_size, PROT_READ | PROT_WRITE) != 0)
        return;
    *(int (**)(FILE *))place = next_character;
    is_patched = true;
    // NOLINTEND(performance-no-int-to-ptr)
    if (is_read_only)
        mprotect(page, page_size, PROT_READ);
}

/** The first object is the debugger's own program. */
static int patch_program(struct dl_phdr_info *program, size_t size, void *context)
{
    (void)size, (void)context;
    uintptr_t base = program->dlpi_addr, tags[DT_NUM] = {0}, sealed_start = 0, sealed_end = 0;
    // NOLINTBEGIN(performance-no-int-to-ptr)
    for (const Elf64_Phdr *segment = program->dlpi_phdr;
         segment < program->dlpi_phdr + program->dlpi_phnum; segment++) {
        if (segment->p_type == PT_GNU_RELRO) {
            sealed_start = base + segment->p_vaddr;
            sealed_end = (sealed_start + segment->p_memsz) & -sysconf(_SC_PAGESIZE);
        }
        for (const Elf64_Dyn *entry = (const void *)(base + segment->p_vaddr);
             segment->p_type == PT_DYNAMIC && entry->d_tag != DT_NULL; entry++)
            if (entry->d_tag > 0 && entry->d_tag < DT_NUM)
                tags[entry->d_tag] = entry->d_un.d_ptr;
    }
    // glibc has made these addresses absolute.
    const Elf64_Sym *symbols = (const void *)tags[DT_SYMTAB];
    const char *names = (const char *)tags[DT_STRTAB];
    const int lists[][2] = {{DT_RELA, DT_RELASZ}, {DT_JMPREL, DT_PLTRELSZ}};
    for (size_t list = 0; tags[DT_SYMTAB] >= base && symbols && list < 2; list++) {
        const Elf64_Rela *imports = (const void *)tags[lists[list][0]];
        for (size_t i = 0; i < tags[lists[list][1]] / sizeof(*imports); i++) {
            uintptr_t place = base + imports[i].r_offset;
            if (ELF64_R_SYM(imports[i].r_info) &&
                strcmp(names + symbols[ELF64_R_SYM(imports[i].r_info)].st_name, "fgetc") == 0)
                replace_import(place, place >= sealed_start && place < sealed_end);
        }
    }
    // NOLINTEND(performance-no-int-to-ptr)
    return 1;
}

bool mi_input_follow(bool needs_hooks)
{
    static bool is_following;
    needs_script |= needs_hooks;
    if (!is_following)
        dl_iterate_phdr(patch_program, NULL);
    is_following = true;
    return is_patched;
}
