#include "debugger/control/if_conditions.h"

#include <string.h>

static struct if_condition *find(const struct control *control, int number)
{
    vector_each (condition, &control->conditions)
        if (condition->number == number)
            return condition;
    return NULL;
}

static void read_one(struct control *control, int number, const char *text, struct arena *scratch)
{
    struct arena *arena = &control->sites.arena;
    struct if_condition *condition = find(control, number);
    if (!stand_ins_add_condition(scratch, &(struct stand_ins){0}, text)) {
        if (condition)
            *condition = control->conditions.items[--control->conditions.count];
        return;
    }
    if (condition && strcmp(condition->text, text) == 0)
        return;
    condition = condition ? condition : vector_push(arena, &control->conditions);
    *condition = (struct if_condition){.number = number, .text = arena_strdup(arena, text)};
    struct error *error = condition_parse(arena, text, &condition->parsed);
    if (error)
        condition->problem = arena_strdup(arena, error->message);
    error_destroy(error);
}

void if_conditions_revive(struct control *control, struct request *request)
{
    vector_each (listed, &control->listing.list) {
        if (!control->session->record.is_adapter || listed->number <= control->last_revived ||
            listed->is_enabled || !*listed->condition || !listed->addresses.count ||
            !sites_have_berth(&control->sites, listed->addresses.items[0]))
            continue;
        buffer_printf(&request->reply, "enable %d\n", listed->number);
        listed->is_enabled = true;
        control->last_revived = listed->number;
    }
}

void if_conditions_read(struct control *control, struct arena *scratch)
{
    vector_each (site, &control->sites.list)
        vector_each (number, &(*site)->numbers)
            read_one(control, *number,
                     listing_own_condition(scratch, listing_find(&control->listing, *number)),
                     scratch);
}

bool if_conditions_has(const struct control *control, int number)
{
    return find(control, number);
}

struct error *if_conditions_test(struct control *control, int number,
                                 const struct python_frame *frame, bool *ret)
{
    const struct if_condition *condition = find(control, number);
    *ret = true;
    if (!condition)
        return NULL;
    if (condition->problem)
        return error_create("%s", condition->problem);
    struct error *error = condition_evaluate(condition->parsed, &control->inferior.py, frame, ret);
    *ret |= error != NULL;
    return error;
}
