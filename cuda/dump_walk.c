/** The walk from a GPU dump's devices down to its lanes. */

#include <inttypes.h>
#include <sys/param.h>
#include <unistd.h>

#include "cuda/codes.h"
#include "cuda/dump.h"
#include "cuda/dump_format.h"
#include "cuda/dump_tables.h"
#include "cuda/stacks.h"

enum { MAX_CALL_DEPTH = 4096, MAX_ROWS = 4 << 20, MAX_MODULES = 1 << 16 };
enum { INSTRUCTION_ALIGNMENT = 8 };

struct walk {
    struct dump_tables tables;
    struct gpu_stacks stacks;
    struct arena arena;
    struct address_map grids, context_tids; // of the current device, by id
    struct address_map kernels;             // what all the grids of a kernel share, by its entry
    uint32_t only_owner;                    // of the device's context, if it has but one
    size_t rows;
    struct gpu_lane lane; // what the tables further out have said
    struct {
        uint32_t id, exception;
        uint64_t error_pc;
        bool has_error_pc;
        bool has_faulting_thread;
    } sm; // the current one
};

static bool is_wanted(uint32_t type)
{
    return (type >= SECTION_CUBIN && type <= SECTION_MODULES) || type == SECTION_GENERATOR;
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
        walk->only_owner = contexts.number ? 0 : tid;
        address_map_put(&walk->arena, &walk->context_tids, dump_field_in(contexts.row, CONTEXT_ID),
                        arena_copy(&walk->arena, &tid, sizeof(tid)));
        for (struct dump_rows modules = rows_of(walk, SECTION_MODULES, &contexts, sizeof(uint64_t));
             dump_rows_next(&modules);)
            read_module(walk, &modules);
    }
}

static void note_kernel(struct walk *walk, const struct gpu_grid *grid)
{
    struct gpu_grid *shared = address_map_get(&walk->kernels, grid->entry);
    if (!shared) {
        address_map_put(&walk->arena, &walk->kernels, grid->entry,
                        arena_copy(&walk->arena, grid, sizeof(*grid)));
        return;
    }
    shared->launcher_tid = shared->launcher_tid == grid->launcher_tid ? grid->launcher_tid : 0;
    shared->owner_tid = shared->owner_tid == grid->owner_tid ? grid->owner_tid : 0;
}

static void read_grids(struct walk *walk, const struct dump_rows *device)
{
    struct dump_rows grids = rows_of(walk, SECTION_GRIDS, device, dump_field_end(GRID_HOST_TID));
    while (dump_rows_next(&grids)) {
        const uint32_t *owner =
            address_map_get(&walk->context_tids, dump_field_in(grids.row, GRID_CONTEXT));
        uint32_t launcher = dump_field_in(grids.row, GRID_HOST_TID);
        // No host thread launched a grid that a kernel did.
        bool has_launcher = launcher != UINT32_MAX && !dump_field_in(grids.row, GRID_IS_FROM_GPU);
        struct gpu_grid grid = {.entry = dump_field_in(grids.row, GRID_ENTRY),
                                .launcher_tid = has_launcher ? launcher : 0,
                                .owner_tid = owner ? *owner : 0};
        address_map_put(&walk->arena, &walk->grids, dump_field_in(grids.row, GRID_ID),
                        arena_copy(&walk->arena, &grid, sizeof(grid)));
        note_kernel(walk, &grid);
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
    for (; depth < count && depth < dump_field_in(lane->row, LANE_CALL_DEPTH) && ret[depth];
         depth++) {
        if (ret[depth] % INSTRUCTION_ALIGNMENT) {
            target_warn(walk->tables.target,
                        "the driver has recorded a caller at which no instruction can be, so a GPU "
                        "stack ends early");
            break;
        }
    }
    return depth;
}

static uint32_t bit_of_lane(struct cursor lane)
{
    return 1U << dump_field_in(lane, LANE_NUMBER) % 32;
}

/** The mask of the lanes whose rows name an exception. */
static uint32_t lanes_with_exceptions(const struct dump_rows *lanes)
{
    uint32_t mask = 0;
    for (size_t at = 0; at < lanes->contents.size; at += lanes->section->row_size) {
        struct cursor lane = cursor_over(lanes->contents.data + at, lanes->section->row_size);
        mask |= dump_field_in(lane, LANE_EXCEPTION) ? bit_of_lane(lane) : 0;
    }
    return mask;
}

static void read_warp(struct walk *walk, const struct dump_rows *warp)
{
    struct dump_rows lanes = rows_of(walk, SECTION_LANES, warp, dump_field_end(LANE_CALL_DEPTH));
    bool has_error_pc = dump_field_in(warp->row, WARP_HAS_ERROR_PC);
    uint32_t valid = dump_field_in(warp->row, WARP_VALID_LANES),
             active = dump_field_in(warp->row, WARP_ACTIVE_LANES) & valid,
             named = lanes_with_exceptions(&lanes) & valid;
    // A lane that had diverged did not run the instruction, whatever its row says.
    uint32_t faulting = named & active                       ? named & active
                        : named                              ? named
                        : has_error_pc && walk->sm.exception ? active
                                                             : 0;
    uint32_t trapped = !faulting && dump_field_in(warp->row, WARP_IS_BROKEN) ? active : 0;
    walk->sm.has_faulting_thread |= faulting != 0;
    walk->stacks.warp++;
    while (dump_rows_next(&lanes)) {
        uint32_t bit = bit_of_lane(lanes.row);
        if (!(valid & bit))
            continue;
        uint64_t callers[MAX_CALL_DEPTH];
        struct gpu_lane lane = walk->lane;
        lane.pc = lane.top = dump_field_in(lanes.row, LANE_PC);
        lane.callers = callers;
        lane.depth = read_callers(walk, &lanes, callers);
        lane.driver_depth = MIN(dump_field_in(lanes.row, LANE_DRIVER_DEPTH), lane.depth);
        if (faulting & bit) {
            lane.exception = named ? dump_field_in(lanes.row, LANE_EXCEPTION) : walk->sm.exception;
            lane.top = has_error_pc            ? dump_field_in(warp->row, WARP_ERROR_PC)
                       : walk->sm.has_error_pc ? walk->sm.error_pc
                                               : lane.pc;
        }
        lane.place.is_trap = trapped & bit;
        lane.place.barrier = codes_barrier_scope(dump_field_in(warp->row, WARP_BARRIER_SCOPE));
        lane.place.thread[0] = dump_field_in(lanes.row, LANE_X);
        lane.place.thread[1] = dump_field_in(lanes.row, LANE_Y);
        lane.place.thread[2] = dump_field_in(lanes.row, LANE_Z);
        lane.place.order = (uint64_t)walk->sm.id << 32 |
                           (uint32_t)(dump_field_in(warp->row, WARP_ID) * 32 + __builtin_ctz(bit));
        gpu_stacks_add(&walk->stacks, &lane);
    }
}

/** Only the SM's record of the fault is left. Its pc may still tell which kernel it was. */
static void add_exited_warp(struct walk *walk)
{
    struct gpu_lane lane = walk->lane;
    lane.exception = walk->sm.exception;
    lane.pc = lane.top = walk->sm.error_pc;
    lane.has_no_pc = !walk->sm.has_error_pc;
    lane.place.has_exited = true;
    lane.place.order = (uint64_t)walk->sm.id << 32;
    uint64_t entry =
        lane.has_no_pc ? 0 : gpu_stacks_function_start(&walk->stacks, lane.place.device, lane.pc);
    const struct gpu_grid *grid = entry ? address_map_get(&walk->kernels, entry) : NULL;
    lane.grid = grid ? *grid : (struct gpu_grid){.owner_tid = walk->only_owner};
    walk->stacks.warp++;
    gpu_stacks_add(&walk->stacks, &lane);
}

static void read_sm(struct walk *walk, const struct dump_rows *sm)
{
    struct gpu_thread *place = &walk->lane.place;
    uint64_t text = dump_field_in(sm->row, SM_EXCEPTION_TEXT);
    if (walk->tables.target->progress)
        walk->tables.target->progress();
    walk->sm.id = dump_field_in(sm->row, SM_ID);
    walk->sm.exception = dump_field_in(sm->row, SM_EXCEPTION);
    walk->sm.error_pc = dump_field_in(sm->row, SM_ERROR_PC);
    walk->sm.has_error_pc = dump_field_in(sm->row, SM_HAS_ERROR_PC);
    walk->sm.has_faulting_thread = false;
    place->detail = text ? elf_file_string(&walk->tables.file, &walk->tables.target->arena,
                                           walk->tables.strings, text)
                         : NULL;
    for (struct dump_rows blocks = rows_of(walk, SECTION_BLOCKS, sm, dump_field_end(BLOCK_Z));
         dump_rows_next(&blocks);) {
        const struct gpu_grid *grid =
            address_map_get(&walk->grids, dump_field_in(blocks.row, BLOCK_GRID));
        walk->lane.grid = grid ? *grid : (struct gpu_grid){0};
        place->block[0] = dump_field_in(blocks.row, BLOCK_X);
        place->block[1] = dump_field_in(blocks.row, BLOCK_Y);
        place->block[2] = dump_field_in(blocks.row, BLOCK_Z);
        for (struct dump_rows warps =
                 rows_of(walk, SECTION_WARPS, &blocks, dump_field_end(WARP_HAS_ERROR_PC));
             dump_rows_next(&warps);)
            read_warp(walk, &warps);
    }
    if (walk->sm.exception && !walk->sm.has_faulting_thread)
        add_exited_warp(walk);
}

static void read_device(struct walk *walk, const struct dump_rows *device)
{
    struct target *target = walk->tables.target;
    uint32_t id = dump_field_in(device->row, DEVICE_ID),
             status = dump_field_in(device->row, DEVICE_STATUS);
    walk->grids = walk->context_tids = walk->kernels = (struct address_map){0};
    walk->only_owner = 0;
    walk->stacks.cubins.count = 0;
    walk->lane.place = (struct gpu_thread){
        .device = id,
        .device_name = elf_file_string(&walk->tables.file, &target->arena, walk->tables.strings,
                                       dump_field_in(device->row, DEVICE_NAME))};
    if (status)
        target_warn(target, "the driver met %s on GPU %" PRIu32 ", whose threads may be missing",
                    codes_error_name(&target->arena, status), id);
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
    walk.stacks.names_generator = dump_tables_child(&walk.tables, SECTION_GENERATOR, NULL, 0);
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
