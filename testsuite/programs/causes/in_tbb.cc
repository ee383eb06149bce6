/** Two threads of TBB's arena, the caller and one of its pool, each wait in a task. */
#include <tbb/global_control.h>
#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>
#include <unistd.h>

extern "C" void wait_in_parallel()
{
    tbb::global_control limit(tbb::global_control::max_allowed_parallelism, 2);
    tbb::task_arena(2).execute([] { tbb::parallel_for(0, 2, [](int) { pause(); }); });
}
