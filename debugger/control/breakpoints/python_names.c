#include "debugger/control/breakpoints/python_names.h"

#include <string.h>

#include "unwinder/support/text.h"
#include "unwinder/target/files.h"

static bool ends_with_parts(const char *whole, const char *end, char separator)
{
    size_t rest = strlen(whole) - strlen(end);
    return text_ends_with(whole, end) && (!rest || whole[rest - 1] == separator);
}

bool python_names_file_is(const struct target *target, const char *wanted, const char *file)
{
    if (strcmp(text_basename(wanted), text_basename(file)) != 0)
        return false;
    AUTO_FREE char *path = *file == '/' || !target->directory
                               ? memory_printf("%s", file)
                               : memory_printf("%s/%s", target->directory, file);
    // Either path may go through a link, or through "..".
    struct stat own, named;
    return ends_with_parts(path, wanted, '/') ||
           (files_stat(target, path, &own) && stat(wanted, &named) == 0 &&
            own.st_dev == named.st_dev && own.st_ino == named.st_ino);
}

static void cut_all(char *text, const char *part)
{
    for (char *found; (found = strstr(text, part));)
        memmove(found, found + strlen(part), strlen(found + strlen(part)) + 1);
}

bool python_names_function_is(const char *wanted, const char *file, const char *qualified_name)
{
    if (strcmp(python_names_last(wanted), python_names_last(qualified_name)) != 0)
        return false;
    int stem = (int)(strlen(file) - (text_ends_with(file, ".py") ? strlen(".py") : 0));
    AUTO_FREE char *whole = memory_printf("%.*s.%s", stem, file, qualified_name),
                   *end = memory_printf("%s", wanted);
    for (char *slash = whole; (slash = strchr(slash, '/'));)
        *slash = '.';
    if (text_ends_with(file, "/__init__.py"))
        memmove(whole + stem - strlen(".__init__"), whole + stem, strlen(whole + stem) + 1);
    cut_all(whole, "<locals>.");
    cut_all(end, "<locals>.");
    return ends_with_parts(
        whole, end + (text_starts_with(end, "__main__.") ? strlen("__main__.") : 0), '.');
}

const char *python_names_last(const char *name)
{
    const char *dot = strrchr(name, '.');
    return dot ? dot + 1 : name;
}
