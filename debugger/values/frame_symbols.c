#include "debugger/values/frame_symbols.h"

#include <string.h>

#include "debugger/symfile/keywords.h"
#include "unwinder/support/source_path.h"
#include "unwinder/support/text.h"

// A variable has a large budget of values until the stop's is spent, and then a small one until
// three times that is. An IDE pays for them at each stop.
enum { LARGE_BUDGET = 2048, SMALL_BUDGET = 64, BROWSED_TOTAL = 8192, ASKED_TOTAL = 32768 };

/** The frames that are read first, beside all those of the user's own code. */
enum { INNERMOST_FRAMES = 2 };

struct tree {
    const struct value *value;
    size_t cost;
    bool needs_decimal;
    const struct shape *shapes[2]; // with doubles, and with decimals
};

struct maker {
    struct frame_symbols *symbols;
    struct address_map trees; // by object
    size_t spent;
};

static struct tree *tree_of(struct maker *maker, const struct local *local)
{
    struct frame_symbols *symbols = maker->symbols;
    size_t total = symbols->is_browsed ? BROWSED_TOTAL : ASKED_TOTAL;
    size_t budget = maker->spent < total       ? LARGE_BUDGET
                    : maker->spent < 3 * total ? SMALL_BUDGET
                                               : 0;
    // An argument has a shorter text than another variable.
    uint64_t key =
        local->object ? local->object + local->is_argument : address_map_text(local->text);
    struct tree *tree = address_map_get(&maker->trees, key);
    if (tree && tree->cost <= 4 * budget) {
        maker->spent += tree->cost / 4; // it is not read again, but the file has it again
        return tree;
    }
    size_t before = symbols->reader.count;
    tree = arena_alloc(symbols->arena, sizeof(*tree));
    tree->value =
        local->object
            ? value_read(&symbols->reader, local->object, local->text, budget)
            : arena_copy(symbols->arena, &(struct value){.class_name = "C", .text = local->text},
                         sizeof(struct value));
    tree->cost = local->object ? symbols->reader.count - before - 1 : 0;
    tree->needs_decimal = shape_needs_decimal(tree->value);
    maker->spent += tree->cost;
    address_map_put(symbols->arena, &maker->trees, key, tree);
    return tree;
}

/** While a variable's type has one name, MI takes it to have the same members, and may crash. */
static const struct shape *name_apart(struct frame_symbols *symbols, const struct shape *shape)
{
    struct class_names *names = symbols->names;
    const uint64_t parts[] = {address_map_text(shape->name), shape->outline};
    size_t *number = address_map_at(&names->arena, &names->numbers,
                                    address_map_hash(parts, sizeof(parts)), sizeof(size_t));
    if (!*number)
        *number = names->skipped + ++*(size_t *)address_map_at(&names->arena, &names->counts,
                                                               parts[0], sizeof(size_t));
    if (*number == 1)
        return shape;
    struct shape *renamed = arena_copy(symbols->arena, shape, sizeof(*shape));
    renamed->name = arena_printf(symbols->arena, "%s #%zu", shape->name, *number);
    renamed->hash += *number;
    return renamed;
}

static void add_variable(struct frame_symbols *symbols, struct symbol_function *function,
                         struct symbol_variable variable)
{
    AUTO_BUFFER struct buffer location = {0};
    location_write(&symbols->locating, variable.shape, variable.value, &location);
    variable.location =
        cursor_over(arena_copy(symbols->arena, location.data, location.size), location.size);
    *vector_push(symbols->arena, &function->variables) = variable;
}

/**
 * The CLI's lists get an object's text, and its expressions a hidden variable that has its members.
 * An IDE would list both, so it gets the second alone.
 */
static void add_local(struct frame_symbols *symbols, struct symbol_function *function,
                      const struct local *local, struct tree *tree, bool floats_are_decimal)
{
    const struct shape_options options = {&symbols->reader, symbols->is_browsed,
                                          floats_are_decimal};
    const struct shape **shape = &tree->shapes[floats_are_decimal];
    if (!*shape)
        *shape = shape_of(&options, tree->value);
    struct symbol_variable listed = {.name = local->name,
                                     .role = local->is_argument ? SYMBOL_ARGUMENT : SYMBOL_LOCAL,
                                     .is_followed = symbols->is_followed,
                                     .shape = *shape,
                                     .value = tree->value};
    if (symbols->is_browsed) {
        listed.shape = name_apart(symbols, listed.shape);
        add_variable(symbols, function, listed);
        return;
    }
    struct symbol_variable hidden = listed;
    hidden.role = SYMBOL_HIDDEN;
    hidden.name = keywords_rename(symbols->arena, local->name);
    // A tensor of one number is more than that number.
    bool has_other_text = value_is_open(tree->value) || strcmp(tree->value->text, local->text) != 0;
    if (symbols->is_followed || has_other_text || keywords_include(local->name))
        add_variable(symbols, function, hidden);
    const struct value text = {.class_name = tree->value->class_name, .text = local->text};
    if (has_other_text) {
        listed.value = arena_copy(symbols->arena, &text, sizeof(text));
        listed.shape = shape_of(&options, listed.value);
    }
    listed.is_followed = false;
    add_variable(symbols, function, listed);
}

static void add_locals(struct maker *maker, struct frame_symbol *symbol)
{
    const struct frame *frame = symbol->frame;
    struct tree **trees = arena_alloc(maker->symbols->arena, frame->locals.count * sizeof(void *));
    bool floats_are_decimal = false;
    for (size_t i = 0; i < frame->locals.count; i++) {
        trees[i] = tree_of(maker, &frame->locals.items[i]);
        floats_are_decimal |= trees[i]->needs_decimal;
    }
    for (size_t i = 0; i < frame->locals.count; i++)
        add_local(maker->symbols, &symbol->function, &frame->locals.items[i], trees[i],
                  floats_are_decimal);
}

static void list_frames(struct frame_symbols *symbols, const struct capture *capture,
                        const struct stack *stack)
{
    const struct parked_thread *parked = parked_threads_get(symbols->parked, stack->tid);
    size_t depth = 0, first = symbols->list.count;
    vector_each (frame, &stack->frames)
        depth += frame_has_virtual(frame);
    vector_each (frame, &stack->frames) {
        if (!frame_has_virtual(frame))
            continue;
        struct frame_source source = frame_as_written(frame);
        const char *name = frame->origin ? source.function
                                         : arena_printf(symbols->arena, "%s.%s", frame->module,
                                                        *frame->function ? frame->function : "?");
        // The main thread is the same one in the next run.
        const uint64_t parts[] = {stack->tid == capture->target->pid ? 0 : stack->tid, depth--,
                                  address_map_text(name)};
        // A debugger would show a line of definition as the one that is running.
        bool has_line = source.file && (frame->origin || !frame->line_is_definition);
        bool is_first = symbols->list.count == first;
        *vector_push(symbols->arena, &symbols->list) =
            (struct frame_symbol){.frame = frame,
                                  .tid = stack->tid,
                                  .is_parked = parked && parked->shows_line && is_first,
                                  .identity = address_map_hash(parts, sizeof(parts)),
                                  .function = {.name = name,
                                               .file = has_line ? source.file : "",
                                               .line = has_line ? source.line : 0}};
    }
}

/** A debugger can write to any private mapping, but glibc shares its table of character sets. */
static uint64_t find_unwritable_byte(const struct target *target)
{
    if (target->core.time.tv_sec && target->threads.count)
        return target->threads.items[0].registers.value[REGISTER_SP];
    vector_each (mapping, &target->mappings)
        if (mapping->path && text_ends_with(mapping->path, "/gconv-modules.cache"))
            return mapping->start;
    return 0;
}

/**
 * A virtual frame's register cannot be written. But gdb crashes on one whose frame has gone, and an
 * innermost frame's is the thread's own.
 */
static struct location_lock lock_for(const struct target *target, bool may_use_register)
{
    if (may_use_register)
        return (struct location_lock){LOCK_REGISTER,
                                      target->arch->registers[REGISTER_SP].dwarf_number};
    uint64_t address = find_unwritable_byte(target);
    return (struct location_lock){address ? LOCK_MEMORY : LOCK_NONE, address};
}

void frame_symbols_make(struct frame_symbols *symbols, struct capture *capture)
{
    symbols->reader = (struct value_reader){.py = &capture->python, .arena = symbols->arena};
    symbols->locating = (struct location_options){&symbols->reader, {0}, symbols->is_browsed};
    const struct location_lock locks[] = {lock_for(capture->target, !symbols->is_followed),
                                          lock_for(capture->target, false)};
    vector_each (stack, &capture->snapshot->stacks)
        if ((*stack)->kind != STACK_TASK)
            list_frames(symbols, capture, *stack);
    struct maker maker = {.symbols = symbols};
    for (int wants_rest = 0; wants_rest <= 1; wants_rest++) {
        size_t level = 0;
        vector_each (symbol, &symbols->list) {
            level = symbol > symbols->list.items && symbol[-1].tid == symbol->tid ? level + 1 : 0;
            if (!frame_scope(symbol->frame) ||
                wants_rest != (level >= INNERMOST_FRAMES && symbol->frame->python &&
                               source_path_is_in_library(symbol->frame->file)))
                continue;
            symbols->locating.lock = locks[symbol->is_parked];
            add_locals(&maker, symbol);
            if (capture->target->progress)
                capture->target->progress();
        }
    }
}
