#include "unwinder/support/source_path.h"

#include <string.h>

#include "unwinder/support/text.h"

static bool is_in_package(const char *file)
{
    return strstr(file, "/site-packages/") || strstr(file, "/dist-packages/");
}

bool source_path_is_in_library(const char *file)
{
    return is_in_package(file) || strstr(file, "/lib/python2") || strstr(file, "/lib/python3") ||
           strstr(file, "/lib64/python") || text_starts_with(file, "<frozen ");
}

bool source_path_is_standard(const char *file)
{
    return source_path_is_in_library(file) && !is_in_package(file);
}
