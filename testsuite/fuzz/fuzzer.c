/** libFuzzer's entry. FUZZ_PART names the parser that gets the input. */

#include <stdio.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "cuda/dump.h"
#include "debugger/frames/splice/splice.h"
#include "debugger/symfile/frame_units.h"
#include "debugger/values/frame_symbols.h"
#include "debugger/values/held_objects.h"
#include "report/import/intake.h"
#include "report/import/saved_process.h"
#include "report/import/saved_report.h"
#include "report/import/saved_view.h"
#include "report/job/crashes.h"
#include "report/job/job_formats.h"
#include "report/job/job_text.h"
#include "report/json.h"
#include "report/json_writer.h"
#include "report/text.h"
#include "testsuite/fuzz/parts.h"
#include "unwinder/capture/capture.h"
#include "unwinder/cpython/eval/eval.h"
#include "unwinder/cpython/eval/text.h"
#include "unwinder/cpython/line_table.h"
#include "unwinder/image/cfi.h"
#include "unwinder/image/lines.h"
#include "unwinder/image/module_files.h"
#include "unwinder/image/symbols.h"
#include "unwinder/jit/object.h"
#include "unwinder/support/text.h"
#include "unwinder/target/core.h"
#include "unwinder/target/files.h"

static int file_of(struct cursor input)
{
    int fd = memfd_create("input", 0);
    if (write(fd, input.next, input.left) != (ssize_t)input.left)
        abort();
    return fd;
}

static void require_json(const struct buffer *text)
{
    struct job job = {0};
    if (saved_report_read_item(&job, &job.arena, text->data, text->size, false).size != text->size)
        abort();
    arena_deinit(&job.arena);
}

static void give_to_debugger(struct capture *capture)
{
    struct arena *arena = &capture->target->arena;
    struct class_names names = {0};
    struct held_objects held = {
        .arena = arena, .captioned = &(struct address_map){0}, .is_thorough = true};
    held_objects_find(&held, capture);
    struct symbol_file file = {.arch = capture->target->arch,
                               .base = WIRE_VIRTUAL_START,
                               .captions = {.items = held.list.items, .count = held.list.count}};
    VECTOR(uint64_t) pcs = {0};
    for (int is_browsed = 0; is_browsed <= 1; is_browsed++) {
        struct frame_symbols symbols = {.arena = arena,
                                        .names = &names,
                                        .parked = &(struct parked_threads){0},
                                        .is_browsed = is_browsed};
        frame_symbols_make(&symbols, capture);
        vector_each (symbol, &symbols.list) {
            *vector_push(arena, &pcs) =
                WIRE_VIRTUAL_START + file.functions.count * SYMBOL_FUNCTION_STRIDE + 1;
            *vector_push(arena, &file.functions) = &symbol->function;
        }
    }
    AUTO_BUFFER struct buffer out = {0};
    frame_units_write_file(&file, &out);
    arena_deinit(&names.arena);
    splice_plan(arena, capture, &(struct splice_options){.virtual_pcs = pcs.items, .brief = true},
                &(struct splice){0});
}

/** The reports are made only once the target and its program have been destroyed. */
static void report(struct target *target, int gpu_dump, const struct capture_options *options,
                   struct buffer *json, struct buffer *text)
{
    struct program *program = program_create(target);
    struct capture *capture = capture_take(program, options);
    if (gpu_dump >= 0)
        error_destroy(gpu_dump_read_file(gpu_dump, "input", capture));
    give_to_debugger(capture);
    struct snapshot *snapshot = capture_finish(capture);
    program_destroy(program);

    struct arena arena = {0};
    struct findings findings;
    findings_make(&arena, snapshot, &findings);
    report_json_process(snapshot, &findings, &(struct view){.full = true}, json);
    require_json(json);
    struct sentences sentences;
    sentences_make(&arena, snapshot, &findings, &sentences);
    report_text(snapshot, &sentences, &(struct view){.full = true}, false, text);
    arena_deinit(&arena);
    snapshot_destroy(snapshot);
}

void fuzz_report(struct target *target, int gpu_dump)
{
    AUTO_BUFFER struct buffer json = {0};
    AUTO_BUFFER struct buffer text = {0};
    report(target, gpu_dump,
           &(struct capture_options){.locals = &repr_variable,
                                     .arguments = &repr_argument,
                                     .thread_names = true,
                                     .waits = true,
                                     .tasks = true,
                                     .source_lines = true,
                                     .rank = true,
                                     .evidence = true},
           &json, &text);
}

/** Not for fuzzing: print what `dump --full --locals` would, as JSON and then as text. */
static void print_report(struct cursor input)
{
    (void)input;
    struct target *target;
    AUTO_FD int gpu_dump = files_open_regular(getenv("FUZZ_GPU_DUMP"));
    AUTO_BUFFER struct buffer json = {0};
    AUTO_BUFFER struct buffer text = {0};
    if (core_open(getenv("FUZZ_CORE"), NULL, &target))
        abort();
    report(target, gpu_dump,
           &(struct capture_options){.locals = &repr_whole,
                                     .arguments = &repr_whole,
                                     .thread_names = true,
                                     .waits = true,
                                     .tasks = true,
                                     .source_lines = true,
                                     .rank = true,
                                     .evidence = true,
                                     .native_lines = true,
                                     .native_plumbing = true},
           &json, &text);
    printf("%s\n%s", json.data, text.data);
}

static void fuzz_core(struct cursor input)
{
    AUTO_FD int fd = file_of(input);
    AUTO_FREE char *path = memory_printf("/proc/self/fd/%d", fd);
    struct target *target = NULL;
    error_destroy(core_open(path, NULL, &target));
    if (target)
        fuzz_report(target, -1);
}

static void fuzz_gpu(struct cursor input)
{
    AUTO_FD int fd = file_of(input);
    fuzz_report(target_create_empty(), fd);
}

static void fuzz_line_table(struct cursor input)
{
    uint32_t version = PYTHON_VERSION(3, 5 + (uint32_t)cursor_integer(&input, 1) % 11);
    int first_line = (int)cursor_integer(&input, 4);
    int64_t offset = (int16_t)cursor_integer(&input, 2);
    line_table_find(version, input, first_line, offset);
}

/** Parses in each way, and evaluates in the frame that crashed. */
static void fuzz_expression(struct cursor input)
{
    static struct capture *capture;
    struct target *target;
    if (!capture && core_open(getenv("FUZZ_CORE"), NULL, &target))
        abort();
    if (!capture)
        capture = capture_take(program_create(target), &(struct capture_options){0});
    AUTO_ARENA struct arena arena = {0};
    struct evaluator ev = {.py = &capture->python, .arena = &arena};
    struct eval_scope scope = {.frame = capture->threads.items->python.frames.items};
    const char *text = arena_copy(&arena, input.next, input.left);
    parser_parse(&arena, text, PARSE_PATH);
    parser_parse(&arena, text, PARSE_ARGUMENT);
    parser_parse(&arena, text, PARSE_CONDITION);
    const struct node *tree = parser_parse(&arena, text, PARSE_EXPRESSION).tree;
    AUTO_BUFFER struct buffer out = {0};
    if (tree) {
        struct eval_value value = eval_tree(&ev, &scope, tree);
        if (!ev.error)
            eval_text_append(&ev, &value, &repr_whole, &out);
    }
    error_destroy(ev.error);
}

static void describe_function(const struct symbol *function, void *module)
{
    struct source_position positions[LINES_MAX_INLINE_DEPTH];
    cfi_row_in(module, function->address + function->size / 2, &(struct cfi_row){0});
    lines_at(module, function->address + function->size / 2, positions);
    jit_object_code(module, function->address, 16);
}

static const char *rename_function(struct module *module, const char *symbol, void *context)
{
    (void)module, (void)context;
    return symbol;
}

static void fuzz_jit_object(struct cursor input)
{
    struct target *target = target_create_empty();
    struct module *module = jit_object_open(target, input.next, input.left);
    AUTO_BUFFER struct buffer out = {0};
    if (module) {
        symbols_each_function(module, describe_function, module);
        jit_object_write_readable(module, rename_function, NULL, &out);
        module_close(module);
    }
    target_destroy(target);
}

static void fuzz_demangler(struct cursor input)
{
    AUTO_ARENA struct arena arena = {0};
    const char *name = arena_copy(&arena, input.next, input.left);
    struct numba_name parsed;
    if (numba_name_parse(&arena, name, "main", &parsed))
        numba_name_adopt(&arena, &parsed, name, NULL);
}

static void print_saved(const struct saved_item *item)
{
    AUTO_ARENA struct arena arena = {0};
    AUTO_BUFFER struct buffer out = {0};
    const struct saved_process *saved =
        saved_process_read(&(struct json_reader){item->text, item->text + item->size, &arena},
                           (struct saved_frames){&arena, &(struct address_map){0}}, true);
    report_text(&saved->snapshot, &saved->sentences, &(struct view){0}, false, &out);
    report_findings(&saved->snapshot, &saved->sentences, false, &out);
    saved_view_put(item->text, item->size, &(struct view){.python_only = true}, false, true, &out);
}

static bool take_report(const struct buffer *text, const char *where, void *job)
{
    (void)where;
    struct saved_report report;
    bool is_json = saved_report_read(job, text->data, text->size, &report);
    vector_each (process, &report.processes) {
        job_add_process(job, process->entry);
        print_saved(process);
    }
    vector_each (failure, &report.failures)
        job_add_failure(job, failure->failure);
    arena_deinit(&report.arena);
    return is_json;
}

static void reject_report(const char *where, const char *why, void *job)
{
    (void)where, (void)why, (void)job;
}

static void fuzz_merge(struct cursor input)
{
    struct job job = {0};
    struct intake intake = {
        .take = take_report, .reject = reject_report, .context = &job, .name = "input"};
    for (size_t size; (size = MIN(input.left, 199));)
        intake_feed(&intake, cursor_take(&input, size), size);
    intake_finish(&intake);
    struct job_findings findings;
    job_findings_make(&job, false, &findings);
    AUTO_BUFFER struct buffer out = {0};
    json_put_open(&out, NULL, '{');
    crashes_put_json(&job, &out);
    job_formats_json(&job, &findings, &out);
    job_formats_chains(&findings, &out);
    json_put_close(&out, '}');
    require_json(&out);
    job_text(&job, &findings, false, false, &out);
    job_text_warnings(&job, &out);
    job_formats_dot(&job, &out);
    job_formats_folded(&job, &out);
    arena_deinit(&job.arena);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct {
        const char *names;
        void (*run)(struct cursor input);
    } parts[] = {
        {"core", fuzz_core},
        {"python* jit-list", fuzz_memory},
        {"line-table", fuzz_line_table},
        {"expression", fuzz_expression},
        {"jit-object", fuzz_jit_object},
        {"demangler", fuzz_demangler},
        {"gpu", fuzz_gpu},
        {"merge", fuzz_merge},
        {"wire", fuzz_wire},
        {"report", print_report},
    };
    const char *name = getenv("FUZZ_PART");
    for (size_t i = 0; name && i < COUNT_OF(parts); i++) {
        if (text_matches_any(name, parts[i].names)) {
            parts[i].run(cursor_over(data, size));
            return 0;
        }
    }
    abort();
}
