#include "unwinder/languages/languages.h"

#include "unwinder/languages/cython_language.h"
#include "unwinder/languages/numba_language.h"

const struct language *const languages[] = {&numba_language, &cython_language, NULL};
