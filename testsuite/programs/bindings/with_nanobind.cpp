// Each function writes to `address`, or calls back into Python.
#include <nanobind/nanobind.h>

namespace nb = nanobind;

namespace nanobind_tools
{
/** The user's own, with a name like the library's. */
__attribute__((noinline)) int dispatcher(long address)
{
    *reinterpret_cast<volatile int *>(address) = 1; // frame: dispatcher
    return 0;
}
} // namespace nanobind_tools

NB_MODULE(with_nanobind, module)
{
    module.def("call", [](const nb::object &callback) {
        return callback().is_none(); // frame: call
    });
    module.def("relay", [](long address) {
        return nanobind_tools::dispatcher(address) + address; // frame: relay
    });
    module.def("store", [](long address) {
        *reinterpret_cast<volatile int *>(address) = 1; // frame: store
    });
    module.def("by_pointer", &nanobind_tools::dispatcher);
}
