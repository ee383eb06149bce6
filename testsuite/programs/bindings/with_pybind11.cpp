// Each function writes to `address`, or calls back into Python.
#include <pybind11/pybind11.h>

namespace py = pybind11;

namespace pybind11_tools
{
/** The user's own, with a name like the library's. */
__attribute__((noinline)) int dispatcher(long address)
{
    *reinterpret_cast<volatile int *>(address) = 1; // frame: dispatcher
    return 0;
}
} // namespace pybind11_tools

PYBIND11_MODULE(with_pybind11, module)
{
    module.def("call", [](const py::object &callback) {
        return callback().is_none(); // frame: call
    });
    module.def("relay", [](long address) {
        return pybind11_tools::dispatcher(address) + address; // frame: relay
    });
    module.def("store", [](long address) {
        *reinterpret_cast<volatile int *>(address) = 1; // frame: store
    });
    module.def("by_pointer", &pybind11_tools::dispatcher);
}
