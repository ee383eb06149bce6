#include "testsuite/unit/unit.h"

int main(void)
{
    return evaluator_tests() + import_tests() + parser_tests() + redact_tests() +
               wait_graph_tests() !=
           0;
}
