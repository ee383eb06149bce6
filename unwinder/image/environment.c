#include "unwinder/image/environment.h"

#include "unwinder/image/symbols.h"
#include "unwinder/support/text.h"
#include "unwinder/target/live/live.h"

enum { MAX_SETTINGS = 10000, MAX_SETTING_SIZE = 128 * 1024, MAX_TOTAL_SIZE = 16 << 20 };

/** An executable that uses `environ` has a copy of it, which the C library then uses too. */
static bool find_list(struct modules *modules, struct symbol *ret)
{
    struct target *target = modules->target;
    struct module *module = modules_file_at(modules, target->entry);
    if (module && (symbols_find_exported(module, "__environ", ret) ||
                   symbols_find_exported(module, "environ", ret)))
        return true;
    module = modules_named(modules, "libc.* libc-* ld-musl-*");
    return module && symbols_find_exported(module, "environ", ret);
}

static bool read_current(struct modules *modules, struct strings *ret)
{
    struct target *target = modules->target;
    struct symbol list;
    uint64_t place = find_list(modules, &list) ? target_pointer(target, list.address) : 0, text;
    for (size_t size = 0; place && ret->count < MAX_SETTINGS && size < MAX_TOTAL_SIZE; place += 8) {
        if (!target_read_integer(target, place, 8, &text))
            return false;
        if (!text)
            return true;
        const char *setting = target_string(target, text, MAX_SETTING_SIZE);
        if (!setting)
            return false;
        *vector_push(&target->arena, ret) = setting;
        size += strlen(setting);
    }
    return false;
}

static bool is_overwritten(const struct strings *settings)
{
    vector_each (setting, settings)
        if (!strchr(*setting, '='))
            return true;
    return false;
}

bool environment_read(struct modules *modules)
{
    struct target *target = modules->target;
    target->environment = (struct strings){0};
    if (read_current(modules, &target->environment))
        return true;
    target->environment = target->first_environment;
    return target->mappings.count && !is_overwritten(&target->first_environment);
}

bool environment_read_process(int pid, struct target **ret)
{
    struct modules modules = {.target = *ret = live_open_running(pid)};
    bool is_known = environment_read(&modules);
    modules_deinit(&modules);
    return is_known;
}

const char *environment_at_start(const struct target *target, const char *name)
{
    return text_setting(is_overwritten(&target->first_environment) ? &target->environment
                                                                   : &target->first_environment,
                        name);
}
