// A library for Python to call through ctypes: each function dies in a way of its own.
#include <cassert>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <sys/mman.h>
#include <unistd.h>

namespace solver
{
struct Diverged : std::runtime_error {
    using std::runtime_error::runtime_error;
};
} // namespace solver

static char *page(int protection, int flags = MAP_ANONYMOUS, int fd = -1)
{
    return static_cast<char *>(mmap(nullptr, 8192, protection, MAP_SHARED | flags, fd, 0));
}

extern "C" {
long read_at(const long *address)
{
    return *address;
}

void write_read_only()
{
    *page(PROT_READ) = 1;
}

void write_guard()
{
    *page(PROT_NONE) = 1;
}

int read_past_file()
{
    FILE *file = fopen("short.bin", "w+");
    fputs("abc", file);
    fflush(file);
    return page(PROT_READ, 0, fileno(file))[4096];
}

int divide(int divisor)
{
    return INT_MIN / divisor;
}

void trap()
{
#ifdef __aarch64__
    __asm__("udf #0");
#endif
    __builtin_trap();
}

int recurse(int depth)
{
    return depth < 0 ? 0 : recurse(depth + 1) + 1;
}

void fail_assertion(int rows)
{
    assert(rows > 0);
}

void free_twice()
{
    void *volatile block = malloc(24);
    free(block);
    free(block);
}

void throw_exception()
{
    throw solver::Diverged("residual is nan");
}

void throw_int()
{
    throw 7;
}

#ifdef __x86_64__
// In an encoding that capstone 4 does not know.
__asm__(".globl vector_load\n.type vector_load, @function\n"
        "vector_load: .cfi_startproc; vpternlogd $255, %zmm16, %zmm16, %zmm16\n"
        "vpcmpeqb (%rdi), %ymm16, %k0; ret; .cfi_endproc\n"
        ".size vector_load, . - vector_load\n");
#endif
}
