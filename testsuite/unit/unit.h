/** Each file of unit tests runs its own, and returns how many failed. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

int evaluator_tests(void);
int import_tests(void);
int parser_tests(void);
int redact_tests(void);
int wait_graph_tests(void);
