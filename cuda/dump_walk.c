/** The walk from a GPU dump's devices down to its lanes. */

#include "cuda/dump.h"
#include "cuda/dump_tables.h"
#include "cuda/stacks.h"
#include <sys/param.h>
#include <unistd.h>

#ifndef HAVE_CUDA_HEADERS

struct error *gpu_dump_read_file(int fd, const char *path, struct capture *capture)
{
    (void)fd;
    (void)capture;
    return error_advise(
        error_create("%s is a GPU dump, and pyframes was built without cudacoredump.h", path),
        "install cuda-gdb, from the CUDA Toolkit or conda-forge, and build again with ./configure "
        "--with-cuda=ITS_PREFIX");
}

#else

#include <cudacoredump.h>

#define FIELD(rows, type, name)                                                                    \
    cursor_peek((rows).row, offsetof(type, name), sizeof(((type *)0)->name))
#define END_OF(type, name) (offsetof(type, name) + sizeof(((type *)0)->name))

/** In an SM's row from r555 on. An older header lacks them, and must read such dumps too. */
enum { SM_EXCEPTION = 8, SM_HAS_ERROR_PC = 12, SM_ERROR_PC = 16, SM_EXCEPTION_TEXT = 40 };
enum { MAX_CALL_DEPTH = 4096, MAX_ROWS = 4 << 20, MAX_MODULES = 1 << 16 };

struct grid {
    uint64_t entry;
    uint32_t host_tid;
};

struct walk {
    struct dump_tables tables;
    struct gpu_stacks stacks;
    struct arena arena;
    struct address_map grids, context_tids; // of the current device, by id
    uint32_t first_tid;
    size_t rows;
    struct gpu_thread place; // what the tables further out have said
    uint32_t sm_exception;
    uint64_t sm_error_pc;
    bool has_sm_fault; // a thread of the current SM has been found with it
};

static bool is_wanted(uint32_t type)
{
    return type >= CUDBG_SHT_RELF_IMG && type <= CUDBG_SHT_MOD_TABLE;
}

static struct dump_rows rows_of(struct walk *walk, uint32_t type, const struct dump_rows *parent,
                                size_t least_size)
{
    const struct dump_section *section = dump_tables_child(
        &walk->tables, type, parent ? parent->section : NULL, parent ? parent->number : 0);
    if (walk->rows > MAX_ROWS) {
        target_warn(walk->tables.target, "only the first %d rows of the GPU dump's tables are read",
                    MAX_ROWS);
        section = NULL;
    }
    struct dump_rows rows = dump_rows_start(&walk->tables, section, least_size);
    walk->rows += section && rows.contents.size ? rows.contents.size / section->row_size : 0;
    return rows;
}

static void read_module(struct walk *walk, const struct dump_rows *module)
{
    struct target *target = walk->tables.target;
    const struct dump_section *image =
        dump_tables_child(&walk->tables, CUDBG_SHT_RELF_IMG, module->section, module->number);
    const struct elf_file *dump = &walk->tables.file;
    if (!image || walk->stacks.cubins.count >= MAX_MODULES)
        return;
    struct cubin cubin = {.target = target, .section = dump_tables_name(&walk->tables, image)};
    if (image->offset <= dump->size && image->size <= dump->size - image->offset &&
        elf_file_open(dump->fd, image->offset, image->size, &cubin.file))
        *vector_push(&target->arena, &walk->stacks.cubins) = cubin;
    else
        target_warn(target, "section %s of the GPU dump is damaged: it holds no module",
                    cubin.section);
}

static void read_contexts(struct walk *walk, const struct dump_rows *device)
{
    struct dump_rows contexts =
        rows_of(walk, CUDBG_SHT_CTX_TABLE, device, END_OF(CudbgContextTableEntry, tid));
    while (dump_rows_next(&contexts)) {
        uint32_t tid = FIELD(contexts, CudbgContextTableEntry, tid);
        walk->first_tid = contexts.number ? 0 : tid;
        address_map_put(&walk->arena, &walk->context_tids,
                        FIELD(contexts, CudbgContextTableEntry, contextId),
                        arena_copy(&walk->arena, &tid, sizeof(tid)));
        for (struct dump_rows modules =
                 rows_of(walk, CUDBG_SHT_MOD_TABLE, &contexts, sizeof(uint64_t));
             dump_rows_next(&modules);)
            read_module(walk, &modules);
    }
}

static void read_grids(struct walk *walk, const struct dump_rows *device)
{
    struct dump_rows grids =
        rows_of(walk, CUDBG_SHT_GRID_TABLE, device, END_OF(CudbgGridTableEntry, attrHostTid));
    while (dump_rows_next(&grids)) {
        const uint32_t *owner =
            address_map_get(&walk->context_tids, FIELD(grids, CudbgGridTableEntry, contextId));
        struct grid grid = {FIELD(grids, CudbgGridTableEntry, functionEntry),
                            owner && *owner ? *owner
                                            : FIELD(grids, CudbgGridTableEntry, attrHostTid)};
        address_map_put(&walk->arena, &walk->grids, FIELD(grids, CudbgGridTableEntry, gridId64),
                        arena_copy(&walk->arena, &grid, sizeof(grid)));
    }
}

/** Returns the depth. A level that the table lacks ends the stack. */
static size_t read_callers(struct walk *walk, const struct dump_rows *lane,
                           uint64_t ret[static MAX_CALL_DEPTH])
{
    struct dump_rows callers =
        rows_of(walk, CUDBG_SHT_BT, lane, END_OF(CudbgBacktraceTableEntry, level));
    size_t count = callers.contents.size
                       ? MIN(callers.contents.size / callers.section->row_size, MAX_CALL_DEPTH)
                       : 0,
           depth = 0;
    memset(ret, 0, count * sizeof(*ret));
    while (dump_rows_next(&callers))
        if (FIELD(callers, CudbgBacktraceTableEntry, level) < count)
            ret[FIELD(callers, CudbgBacktraceTableEntry, level)] =
                FIELD(callers, CudbgBacktraceTableEntry, virtualReturnAddress);
    while (depth < count && ret[depth])
        depth++;
    return depth;
}

static void read_warp(struct walk *walk, const struct dump_rows *warp)
{
    uint64_t error_pc = FIELD(*warp, CudbgWarpTableEntry, errorPCValid)
                            ? FIELD(*warp, CudbgWarpTableEntry, errorPC)
                            : 0;
    uint32_t valid = FIELD(*warp, CudbgWarpTableEntry, validLanesMask),
             active = FIELD(*warp, CudbgWarpTableEntry, activeLanesMask);
    struct dump_rows lanes =
        rows_of(walk, CUDBG_SHT_LN_TABLE, warp, END_OF(CudbgThreadTableEntry, callDepth));
    bool names_lanes = false;
    for (size_t at = 0; at < lanes.contents.size; at += lanes.section->row_size)
        names_lanes |= cursor_peek(cursor_over(lanes.contents.data, lanes.contents.size),
                                   at + offsetof(CudbgThreadTableEntry, exception), 4) != 0;
    walk->stacks.warp++;
    while (dump_rows_next(&lanes)) {
        uint32_t bit = 1U << FIELD(lanes, CudbgThreadTableEntry, ln) % 32,
                 exception = FIELD(lanes, CudbgThreadTableEntry, exception);
        if (!(valid & bit))
            continue;
        if (!names_lanes && error_pc && active & bit)
            exception = walk->sm_exception;
        uint64_t callers[MAX_CALL_DEPTH];
        struct gpu_lane lane = {.place = walk->place,
                                .exception = exception,
                                .pc = FIELD(lanes, CudbgThreadTableEntry, virtualPC),
                                .error_pc = !exception ? 0
                                            : error_pc ? error_pc
                                                       : walk->sm_error_pc,
                                .callers = callers,
                                .depth = read_callers(walk, &lanes, callers)};
        lane.place.thread[0] = FIELD(lanes, CudbgThreadTableEntry, threadIdxX);
        lane.place.thread[1] = FIELD(lanes, CudbgThreadTableEntry, threadIdxY);
        lane.place.thread[2] = FIELD(lanes, CudbgThreadTableEntry, threadIdxZ);
        walk->has_sm_fault |= exception != 0;
        gpu_stacks_add(&walk->stacks, &lane);
    }
}

static void read_sm(struct walk *walk, const struct dump_rows *sm)
{
    uint64_t text = cursor_peek(sm->row, SM_EXCEPTION_TEXT, 8);
    walk->sm_exception = cursor_peek(sm->row, SM_EXCEPTION, 4);
    walk->sm_error_pc =
        cursor_peek(sm->row, SM_HAS_ERROR_PC, 4) ? cursor_peek(sm->row, SM_ERROR_PC, 8) : 0;
    walk->has_sm_fault = false;
    walk->place.detail = text && walk->sm_exception
                             ? elf_file_string(&walk->tables.file, &walk->tables.target->arena,
                                               walk->tables.strings, text)
                             : NULL;
    struct gpu_lane exited = {
        .place = walk->place, .exception = walk->sm_exception, .pc = walk->sm_error_pc};
    for (struct dump_rows blocks =
             rows_of(walk, CUDBG_SHT_CTA_TABLE, sm, END_OF(CudbgCTATableEntry, blockIdxZ));
         dump_rows_next(&blocks);) {
        const struct grid *grid =
            address_map_get(&walk->grids, FIELD(blocks, CudbgCTATableEntry, gridId64));
        walk->place.entry = grid ? grid->entry : 0;
        walk->place.host_tid = grid ? grid->host_tid : 0;
        walk->place.block[0] = FIELD(blocks, CudbgCTATableEntry, blockIdxX);
        walk->place.block[1] = FIELD(blocks, CudbgCTATableEntry, blockIdxY);
        walk->place.block[2] = FIELD(blocks, CudbgCTATableEntry, blockIdxZ);
        for (struct dump_rows warps = rows_of(walk, CUDBG_SHT_WP_TABLE, &blocks,
                                              END_OF(CudbgWarpTableEntry, errorPCValid));
             dump_rows_next(&warps);)
            read_warp(walk, &warps);
    }
    if (!walk->sm_exception || walk->has_sm_fault)
        return;
    exited.place.has_exited = true;
    exited.place.entry = 0;
    exited.place.host_tid = walk->first_tid;
    walk->stacks.warp++;
    gpu_stacks_add(&walk->stacks, &exited);
}

static void read_device(struct walk *walk, const struct dump_rows *device)
{
    walk->grids = walk->context_tids = (struct address_map){0};
    walk->first_tid = 0;
    walk->stacks.cubins.count = 0;
    walk->place = (struct gpu_thread){
        .device = FIELD(*device, CudbgDeviceTableEntry, devId),
        .device_name =
            elf_file_string(&walk->tables.file, &walk->tables.target->arena, walk->tables.strings,
                            FIELD(*device, CudbgDeviceTableEntry, devName))};
    read_contexts(walk, device);
    read_grids(walk, device);
    for (struct dump_rows sms =
             rows_of(walk, CUDBG_SHT_SM_TABLE, device, END_OF(CudbgSmTableEntry, smId));
         dump_rows_next(&sms);)
        read_sm(walk, &sms);
}

struct error *gpu_dump_read_file(int fd, const char *path, struct capture *capture)
{
    struct walk walk = {.tables.target = capture->target, .stacks.capture = capture};
    if (!elf_file_open(fd, 0, MAX(lseek(fd, 0, SEEK_END), 0), &walk.tables.file))
        return error_create("%s is not a GPU dump: its ELF header is damaged", path);
    dump_tables_read(&walk.tables, is_wanted);
    struct dump_rows devices =
        rows_of(&walk, CUDBG_SHT_DEV_TABLE, NULL, END_OF(CudbgDeviceTableEntry, devId));
    struct error *error = NULL;
    if (!devices.contents.size)
        error =
            error_advise(error_create("the GPU dump %s is damaged: %s", path,
                                      walk.tables.file.is_cut
                                          ? "it is truncated in or before its section header "
                                            "table, and " CUDBG_SHNAME_DEVTABLE " cannot be found"
                                          : "its section " CUDBG_SHNAME_DEVTABLE
                                            " is missing or cannot be read"),
                         "let the driver finish writing it, and check the disk space");
    else if (walk.tables.file.is_cut)
        target_warn(
            capture->target,
            "the GPU dump is truncated in its section header table: threads may be missing");
    while (dump_rows_next(&devices))
        read_device(&walk, &devices);
    if (!error)
        gpu_stacks_finish(&walk.stacks);
    dump_tables_deinit(&walk.tables);
    arena_deinit(&walk.arena);
    return error;
}

#endif
