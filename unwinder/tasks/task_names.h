/** What the program calls the objects that its tasks wait on. */
#pragma once

#include "unwinder/tasks/task_set.h"

/** The search is slow, so it is made for a few: the locks that have holders, then one of a kind. */
void task_names_find(struct task_set *set);
