/** Processes with one stack may yet differ: in a collective call's arguments, or by being stopped.
 */
#pragma once

#include "report/job/job.h"

/** Split each group of main threads by those differences. */
void variants_split(struct job *job);
