#include "debugger/values/followers.h"

#include <string.h>

/** Past this, one from the middle goes: what is bound is most often the first or a recent one. */
enum { MAX_SYMBOLS = 64 };

struct follower {
    const struct shape *shape;
    struct loaded_bytes *place;
    bool absence_is_error;
};

struct followed {
    VECTOR(struct follower) symbols;
    uint64_t stop; // the last at which it had a value
};

static uint64_t key_of(const struct frame_symbol *frame, const struct symbol_variable *variable)
{
    return frame->identity ^ address_map_text(variable->name);
}

static void clear(const struct follower *follower)
{
    AUTO_BUFFER struct buffer location = {0};
    location_write(&(struct location_options){.absence_is_error = follower->absence_is_error},
                   follower->shape, NULL, &location);
    loaded_bytes_set(follower->place, location.data, location.size);
}

static void note_shown(struct followers *followers, struct followed *followed)
{
    if (!followed->stop)
        *vector_push(&followers->shapes.arena, &followers->shown) = followed;
    followed->stop = followers->stop;
}

void followers_add(struct followers *followers, const struct frame_symbols *symbols,
                   const struct frame_symbol *frame, const struct symbol_variable *variable,
                   struct loaded_bytes *place)
{
    struct arena *arena = &followers->shapes.arena;
    struct followed *followed = address_map_get(&followers->variables, key_of(frame, variable));
    if (!followed)
        address_map_put(arena, &followers->variables, key_of(frame, variable),
                        followed = arena_alloc(arena, sizeof(*followed)));
    note_shown(followers, followed);
    vector_each (follower, &followed->symbols)
        if (follower->place == place)
            return;
    if (followed->symbols.count == MAX_SYMBOLS) {
        struct follower *middle = &followed->symbols.items[MAX_SYMBOLS / 2];
        clear(middle);
        memmove(middle, middle + 1,
                (--followed->symbols.count - MAX_SYMBOLS / 2) * sizeof(*middle));
    }
    *vector_push(arena, &followed->symbols) = (struct follower){
        shape_keep(&followers->shapes, variable->shape), place, symbols->locating.absence_is_error};
}

static void rewrite(const struct followed *followed, const struct frame_symbols *symbols,
                    const struct symbol_variable *variable)
{
    AUTO_BUFFER struct buffer location = {0};
    const struct shape *written = NULL;
    vector_each (follower, &followed->symbols) {
        if (follower->shape->hash == variable->shape->hash) {
            loaded_bytes_set(follower->place, variable->location.next, variable->location.left);
            continue;
        }
        if (follower->shape != written) {
            buffer_truncate(&location, 0);
            location_write(&symbols->locating, written = follower->shape, variable->value,
                           &location);
        }
        loaded_bytes_set(follower->place, location.data, location.size);
    }
}

void followers_update(struct followers *followers, const struct frame_symbols *symbols)
{
    followers->stop++;
    vector_each (frame, &symbols->list) {
        vector_each (variable, &frame->function.variables) {
            struct followed *followed =
                variable->is_followed
                    ? address_map_get(&followers->variables, key_of(frame, variable))
                    : NULL;
            if (followed) {
                note_shown(followers, followed);
                rewrite(followed, symbols, variable);
            }
        }
    }
    size_t count = 0;
    vector_each (followed, &followers->shown) {
        if ((*followed)->stop == followers->stop) {
            followers->shown.items[count++] = *followed;
            continue;
        }
        (*followed)->stop = 0;
        vector_each (follower, &(*followed)->symbols)
            clear(follower);
    }
    followers->shown.count = count;
}

void followers_drop(struct followers *followers)
{
    followers_update(followers, &(struct frame_symbols){0});
    arena_deinit(&followers->shapes.arena);
    *followers = (struct followers){0};
}
