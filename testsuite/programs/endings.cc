// A library for Python to call through ctypes: exceptions, threads and streams that end a program.
#include <atomic>
#include <exception>
#include <pthread.h>
#include <sstream>
#include <stdexcept>
#include <string>
#include <unistd.h>

struct OwnText : std::exception {
    int code = 7;
    std::string text = "expected 3 dimensions but got 4";
    const char *what() const noexcept override
    {
        return text.c_str();
    }
};

struct Overridden : std::runtime_error {
    Overridden() : std::runtime_error("the base's text")
    {
    }
    const char *what() const noexcept override
    {
        return "the class's own text";
    }
};

struct Located {
    std::string file = "not the text";
    virtual ~Located() = default;
};

struct SecondBase : Located, virtual OwnText {
};

// As PyTorch's c10::Error does.
struct MadeOnDemand : std::exception {
    mutable std::string *text = nullptr;
    const char *what() const noexcept override
    {
        if (!text)
            text = new (std::nothrow) std::string("made on demand\nwith a backtrace");
        return text->c_str();
    }
};

struct NotStandard {
    std::string text = "not the text";
    virtual ~NotStandard() = default;
    virtual const char *what() const
    {
        return text.c_str();
    }
};

extern "C" {
void *PyEval_SaveThread();
void PyEval_RestoreThread(void *);

void throw_kind(int kind)
{
    if (kind == 0)
        throw OwnText();
    if (kind == 1)
        throw Overridden();
    if (kind == 2)
        throw SecondBase();
    if (kind == 3)
        throw MadeOnDemand();
    throw NotStandard();
}

struct WithoutGil {
    void *state = PyEval_SaveThread();
    ~WithoutGil()
    {
        PyEval_RestoreThread(state);
    }
};

void work_without_gil()
{
    for (;;) {
        WithoutGil released;
        usleep(100);
    }
}

void exit_thread() noexcept
{
    pthread_exit(nullptr);
}

// With `fails`, the stream's buffer faults while the library's locale code is calling it.
int format_number(int fails)
{
    std::ostringstream text;
    text << 1.5;
    struct Faulty : std::streambuf {
        int overflow(int byte) override
        {
            return *reinterpret_cast<volatile int *>(8) = byte; // NOLINT
        }
    } faulty;
    std::ostream out(&faulty);
    if (fails == 1)
        std::use_facet<std::numpunct<char>>(out.getloc()).truename().at(0), out << 1.5;
    if (fails == 2)
        faulty.overflow(0);
    return static_cast<int>(text.str().size());
}
}
