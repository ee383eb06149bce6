/** The walk from a GPU dump's devices down to its lanes. */

#include <sys/param.h>
#include <unistd.h>

#include "cuda/dump.h"
#include "cuda/dump_format.h"
#include "cuda/dump_tables.h"
#include "cuda/stacks.h"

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
    return type >= SECTION_CUBIN && type <= SECTION_MODULES;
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
        dump_tables_child(&walk->tables, SECTION_CUBIN, module->section, module->number);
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
        rows_of(walk, SECTION_CONTEXTS, device, dump_field_end(CONTEXT_TID));
    while (dump_rows_next(&contexts)) {
        uint32_t tid = dump_field_in(contexts.row, CONTEXT_TID);
        walk->first_tid = contexts.number ? 0 : tid;
        address_map_put(&walk->arena, &walk->context_tids, dump_field_in(contexts.row, CONTEXT_ID),
                        arena_copy(&walk->arena, &tid, sizeof(tid)));
        for (struct dump_rows modules = rows_of(walk, SECTION_MODULES, &contexts, sizeof(uint64_t));
             dump_rows_next(&modules);)
            read_module(walk, &modules);
    }
}

static void read_grids(struct walk *walk, const struct dump_rows *device)
{
    struct dump_rows grids = rows_of(walk, SECTION_GRIDS, device, dump_field_end(GRID_HOST_TID));
    while (dump_rows_next(&grids)) {
        const uint32_t *owner =
            address_map_get(&walk->context_tids, dump_field_in(grids.row, GRID_CONTEXT));
        struct grid grid = {dump_field_in(grids.row, GRID_ENTRY),
                            owner && *owner ? *owner : dump_field_in(grids.row, GRID_HOST_TID)};
        address_map_put(&walk->arena, &walk->grids, dump_field_in(grids.row, GRID_ID),
                        arena_copy(&walk->arena, &grid, sizeof(grid)));
    }
}

/** Returns the depth. A level that the table lacks ends the stack. */
static size_t read_callers(struct walk *walk, const struct dump_rows *lane,
                           uint64_t ret[static MAX_CALL_DEPTH])
{
    struct dump_rows callers = rows_of(walk, SECTION_CALLERS, lane, dump_field_end(CALLER_LEVEL));
    size_t count = callers.contents.size
                       ? MIN(callers.contents.size / callers.section->row_size, MAX_CALL_DEPTH)
                       : 0,
           depth = 0;
    memset(ret, 0, count * sizeof(*ret));
    while (dump_rows_next(&callers))
        if (dump_field_in(callers.row, CALLER_LEVEL) < count)
            ret[dump_field_in(callers.row, CALLER_LEVEL)] = dump_field_in(callers.row, CALLER_PC);
    while (depth < count && ret[depth])
        depth++;
    return depth;
}

static void read_warp(struct walk *walk, const struct dump_rows *warp)
{
    uint64_t error_pc =
        dump_field_in(warp->row, WARP_HAS_ERROR_PC) ? dump_field_in(warp->row, WARP_ERROR_PC) : 0;
    uint32_t valid = dump_field_in(warp->row, WARP_VALID_LANES),
             active = dump_field_in(warp->row, WARP_ACTIVE_LANES);
    struct dump_rows lanes = rows_of(walk, SECTION_LANES, warp, dump_field_end(LANE_CALL_DEPTH));
    bool names_lanes = false;
    for (size_t at = 0; at < lanes.contents.size; at += lanes.section->row_size)
        names_lanes |= dump_field_in(cursor_over(lanes.contents.data + at, lanes.section->row_size),
                                     LANE_EXCEPTION) != 0;
    walk->stacks.warp++;
    while (dump_rows_next(&lanes)) {
        uint32_t bit = 1U << dump_field_in(lanes.row, LANE_NUMBER) % 32,
                 exception = dump_field_in(lanes.row, LANE_EXCEPTION);
        if (!(valid & bit))
            continue;
        if (!names_lanes && error_pc && active & bit)
            exception = walk->sm_exception;
        uint64_t callers[MAX_CALL_DEPTH];
        struct gpu_lane lane = {.place = walk->place,
                                .exception = exception,
                                .pc = dump_field_in(lanes.row, LANE_PC),
                                .error_pc = !exception ? 0
                                            : error_pc ? error_pc
                                                       : walk->sm_error_pc,
                                .callers = callers,
                                .depth = read_callers(walk, &lanes, callers)};
        lane.place.thread[0] = dump_field_in(lanes.row, LANE_X);
        lane.place.thread[1] = dump_field_in(lanes.row, LANE_Y);
        lane.place.thread[2] = dump_field_in(lanes.row, LANE_Z);
        walk->has_sm_fault |= exception != 0;
        gpu_stacks_add(&walk->stacks, &lane);
    }
}

static void read_sm(struct walk *walk, const struct dump_rows *sm)
{
    uint64_t text = dump_field_in(sm->row, SM_EXCEPTION_TEXT);
    walk->sm_exception = dump_field_in(sm->row, SM_EXCEPTION);
    walk->sm_error_pc =
        dump_field_in(sm->row, SM_HAS_ERROR_PC) ? dump_field_in(sm->row, SM_ERROR_PC) : 0;
    walk->has_sm_fault = false;
    walk->place.detail = text && walk->sm_exception
                             ? elf_file_string(&walk->tables.file, &walk->tables.target->arena,
                                               walk->tables.strings, text)
                             : NULL;
    struct gpu_lane exited = {
        .place = walk->place, .exception = walk->sm_exception, .pc = walk->sm_error_pc};
    for (struct dump_rows blocks = rows_of(walk, SECTION_BLOCKS, sm, dump_field_end(BLOCK_Z));
         dump_rows_next(&blocks);) {
        const struct grid *grid =
            address_map_get(&walk->grids, dump_field_in(blocks.row, BLOCK_GRID));
        walk->place.entry = grid ? grid->entry : 0;
        walk->place.host_tid = grid ? grid->host_tid : 0;
        walk->place.block[0] = dump_field_in(blocks.row, BLOCK_X);
        walk->place.block[1] = dump_field_in(blocks.row, BLOCK_Y);
        walk->place.block[2] = dump_field_in(blocks.row, BLOCK_Z);
        for (struct dump_rows warps =
                 rows_of(walk, SECTION_WARPS, &blocks, dump_field_end(WARP_HAS_ERROR_PC));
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
        .device = dump_field_in(device->row, DEVICE_ID),
        .device_name =
            elf_file_string(&walk->tables.file, &walk->tables.target->arena, walk->tables.strings,
                            dump_field_in(device->row, DEVICE_NAME))};
    read_contexts(walk, device);
    read_grids(walk, device);
    for (struct dump_rows sms = rows_of(walk, SECTION_SMS, device, dump_field_end(SM_ID));
         dump_rows_next(&sms);)
        read_sm(walk, &sms);
}

struct error *gpu_dump_read_file(int fd, const char *path, struct capture *capture)
{
    struct walk walk = {.tables.target = capture->target, .stacks.capture = capture};
    if (!elf_file_open(fd, 0, MAX(lseek(fd, 0, SEEK_END), 0), &walk.tables.file))
        return error_create("%s is not a GPU dump: its ELF header is damaged", path);
    dump_tables_read(&walk.tables, is_wanted);
    struct dump_rows devices = rows_of(&walk, SECTION_DEVICES, NULL, dump_field_end(DEVICE_ID));
    struct error *error = NULL;
    if (!devices.contents.size)
        error = error_advise(
            error_create("the GPU dump %s is damaged: %s", path,
                         walk.tables.file.is_cut
                             ? "it is truncated in or before its section header "
                               "table, and .cudbg.devtbl cannot be found"
                             : "its section .cudbg.devtbl is missing or cannot be read"),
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
