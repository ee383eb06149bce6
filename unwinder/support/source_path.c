#include "unwinder/support/source_path.h"

#include <string.h>

#include "unwinder/support/text.h"

bool source_path_is_in_library(const char *file)
{
    return strstr(file, "/site-packages/") || strstr(file, "/dist-packages/") ||
           strstr(file, "/lib/python2") || strstr(file, "/lib/python3") ||
           strstr(file, "/lib64/python") || text_starts_with(file, "<frozen ");
}
