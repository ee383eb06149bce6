#include "unwinder/capture/languages.h"

#include "unwinder/capture/cython_language.h"
#include "unwinder/capture/numba_language.h"

const struct language *const languages[] = {&numba_language, &cython_language, NULL};
