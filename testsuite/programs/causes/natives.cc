// Native waits for causes/hangs.py.
#include <unistd.h>

#include <future>
#include <thread>

extern "C" {
int PyGILState_Ensure();
void PyGILState_Release(int);

void drain()
{
    for (;;)
        pause();
}

static void compute(std::promise<int> *answer, bool may_answer)
{
    PyGILState_Release(PyGILState_Ensure());
    if (may_answer)
        answer->set_value(42);
}

int solve(bool may_answer)
{
    std::promise<int> answer;
    std::future<int> result = answer.get_future();
    std::thread(compute, &answer, may_answer).detach();
    return result.get();
}

void spin_in_parallel()
{
#pragma omp parallel num_threads(2)
    drain();
}

void start_pool()
{
#pragma omp parallel num_threads(2)
    getpid();
}
}

struct Logger {
    std::thread writer{drain};

    ~Logger()
    {
        writer.join();
    }
};

extern "C" void start_logger()
{
    static Logger logger;
}
