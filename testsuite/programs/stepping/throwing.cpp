/** A pybind11 module to step into. Its lambdas are inlined into the library's glue. */
#include <pybind11/pybind11.h>

#include <stdexcept>

PYBIND11_MODULE(throwing, m)
{
    m.def("triple", [](long value) {
        static volatile long kept;
        kept = value; // stop: triple
        return 3 * kept;
    });
    m.def("fail", [] { throw std::runtime_error("no"); });
}
