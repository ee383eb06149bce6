// A call through functions that have the names of those in an extension built with PyO3.
#include <stdlib.h>

#define RUST_FUNCTION(name, symbol, callee)                                                        \
    void name(void) __asm__("_ZN" symbol "17h0123456789abcdefE");                                  \
    void name(void)                                                                                \
    {                                                                                              \
        callee();                                                                                  \
    }

// The user's own: one with a name like PyO3's, and one that catches a panic itself.
RUST_FUNCTION(look_alike, "10pyo3_tools5impl_10trampoline10trampoline", abort)
RUST_FUNCTION(own_catch, "3std9panicking3try", look_alike)
RUST_FUNCTION(store, "4demo5store", own_catch)
RUST_FUNCTION(store_wrapper, "4demo18__pyfunction_store", store)
RUST_FUNCTION(catch_panic, "3std9panicking3try7do_call", store_wrapper)
RUST_FUNCTION(trampoline, "4pyo35impl_10trampoline10trampoline", catch_panic)
// The method `insert` has been inlined into its wrapper.
RUST_FUNCTION(helper, "4demo6helper", trampoline)
RUST_FUNCTION(insert_wrapper, "4demo3Map19__pymethod_insert__", helper)
RUST_FUNCTION(entry, "4pyo35impl_10trampoline22fastcall_with_keywords", insert_wrapper)

void start(void)
{
    entry();
}
