/** Loading a library as the subject would, in a scratch process with no more privilege than it has.
 */
#pragma once

#include "doctor/subject.h"

enum trial_result { TRIAL_LOADED, TRIAL_NOT_TRIED, TRIAL_FAILED, TRIAL_KILLED };

/** `first`, unless NULL, is loaded before it. `*why` is set unless it was loaded. */
enum trial_result trial_load(const struct subject *subject, const char *first, const char *path,
                             const char **why);
