/** The graph of waits. */
#include "analysis/wait_graph.h"
#include "analysis/hang.h"
#include "testsuite/unit/unit.h"
#include <stdlib.h>

enum { NODES = 7 };

/** By the definition: let each node run that can, until no more do. */
static void find_able(const bool edges[NODES][NODES], struct wait_node *const *nodes, bool *ret)
{
    for (int turn = 0; turn < NODES * NODES; turn++) {
        int waiter = turn % NODES, blockers = 0, able = 0;
        for (int other = 0; other < NODES; other++) {
            blockers += edges[waiter][other];
            able += edges[waiter][other] && ret[other];
        }
        ret[waiter] =
            nodes[waiter]->may_end || able == blockers || (nodes[waiter]->needs_any && able);
    }
}

static void test_the_stuck_are_those_that_can_never_run(void **state)
{
    (void)state;
    unsigned seed = 1, deadlocks = 0;
    for (int round = 0; round < 2000; round++) {
        AUTO_ARENA struct arena arena = {0};
        struct wait_graph graph = {.arena = &arena};
        bool edges[NODES][NODES], able[NODES] = {0};
        for (int i = 0; i < NODES; i++) {
            struct wait_node *node = wait_graph_add(&graph);
            node->needs_any = rand_r(&seed) % 2;
            node->may_end = rand_r(&seed) % 8 == 0;
        }
        struct wait_node **nodes = graph.nodes.items;
        for (int i = 0; i < NODES * NODES; i++)
            if ((edges[i / NODES][i % NODES] = rand_r(&seed) % 5 == 0))
                wait_graph_link(&graph, nodes[i / NODES],
                                (struct wait_edge){.node = nodes[i % NODES]});
        wait_graph_solve(&graph);
        find_able(edges, nodes, able);
        for (int i = 0; i < NODES; i++) {
            assert_int_equal(nodes[i]->is_stuck, !able[i]);
            assert_true(able[i] || nodes[i]->root->cycle->is_deadlock);
            deadlocks += !able[i];
        }
    }
    assert_in_range(deadlocks, 1000, 13000);
}

static void test_a_cycle_is_a_deadlock_unless_it_has_a_timeout_or_an_alarm(void **state)
{
    (void)state;
    enum { CERTAIN, TIMED, ALARMED };
    for (int way = CERTAIN; way <= ALARMED; way++) {
        struct stack locker = {.wait = {.kind = WAIT_LOCK,
                                        .object = 8,
                                        .has_timeout = way == TIMED,
                                        .has_alarm = way == ALARMED}};
        struct stack joiner = {.index = 1, .wait = {.kind = WAIT_THREAD, .holder = &locker}};
        locker.wait.holder = &joiner;
        struct snapshot snapshot = {
            .stacks = {.items = (struct stack *[]){&locker, &joiner}, .count = 2}};
        struct hang hang;
        hang_find(&snapshot.arena, &snapshot, false, &hang);
        assert_int_equal(hang.deadlocks.count, way == CERTAIN);
        assert_int_equal(hang.open_cycles.count, way == ALARMED);
        assert_int_equal(hang.waiters.count, way == TIMED ? 2 : 0);
        arena_deinit(&snapshot.arena);
    }
}

int wait_graph_tests(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_stuck_are_those_that_can_never_run),
        cmocka_unit_test(test_a_cycle_is_a_deadlock_unless_it_has_a_timeout_or_an_alarm),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
