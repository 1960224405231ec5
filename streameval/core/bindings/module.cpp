// The module. `streameval/core/__init__.pyi` says what each of its names does.
#define STREAMEVAL_IMPORTS_NUMPY
#include "bindings/python.hpp"

#include "base/threads.hpp"
#include "base/vectors.hpp"

NB_MODULE(_streameval_core, module) {
    using namespace streameval;
    if (PyArray_ImportNumPyAPI() != 0) {
        throw nb::python_error();
    }
    // Accumulators in global variables may outlive the module, and that is no leak.
    nb::set_leak_warnings(false);
    // See `WorkerReserve`: this thread too must have its variables before memory runs out.
    [[maybe_unused]] const volatile bool is_ready =
        std::uncaught_exceptions() == 0 && !is_sharing_work();
    let_tracemalloc_see_memory();
    bind_boxes(module);
    bind_stage(module);
    bind_update(module);
    bind_reduce(module);
    bind_quotients(module);
    bind_scores(module);
    bind_spans(module);
    bind_units(module);
    module.def("allow_avx2", &allow_avx2);
    module.def("set_values_per_thread", [](size_t values) {
        const size_t earlier = values_per_thread();
        set_values_per_thread(values);
        return earlier;
    });
}
