// What all the bindings share: the headers of Python and NumPy, and how a job runs.
#pragma once

// Before 3.14, Python declares its tracemalloc functions without C linkage.
// NOLINTBEGIN(modernize-deprecated-headers): Python.h includes these, and they may not be in extern
// "C"
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>
// NOLINTEND(modernize-deprecated-headers)
extern "C" {
#include <Python.h>
}
#include <nanobind/nanobind.h>

#define NPY_NO_DEPRECATED_API NPY_1_25_API_VERSION
#define NPY_TARGET_VERSION NPY_1_25_API_VERSION
#define PY_ARRAY_UNIQUE_SYMBOL streameval_numpy_api
#ifndef STREAMEVAL_IMPORTS_NUMPY
#define NO_IMPORT_ARRAY
#endif
#include <numpy/arrayobject.h>

#include <functional>

#include "base/memory.hpp"

namespace nb = nanobind;

namespace streameval {

void bind_boxes(nb::module_& module);
void bind_stage(nb::module_& module);
void bind_reduce(nb::module_& module);
void bind_quotients(nb::module_& module);
void bind_scores(nb::module_& module);
void bind_spans(nb::module_& module);
void bind_units(nb::module_& module);
void bind_update(nb::module_& module);

// `Stage.add`: 0, a refusal, or -1 with an exception set.
int offer_to_stage(nb::handle stage, Span<PyObject* const> columns);

// Takes over what a function of Python's C API returned, or throws its exception.
inline nb::object checked(PyObject* made) {
    if (made == nullptr) {
        throw nb::python_error();
    }
    return nb::steal(made);
}

void let_tracemalloc_see_memory();

// Throws the exception of a signal handler, such as KeyboardInterrupt.
void handle_signals();

void run_without_gil(const std::function<void()>& job);

// Runs a job over so many values. A long one lets other threads run, and can be interrupted.
template <class Job>
auto run_job(size_t values, const Job& job) {
    constexpr size_t long_job = size_t{1} << 15;
    if (values < long_job) {
        return job();
    }
    decltype(job()) result;
    run_without_gil([&] { result = job(); });
    return result;
}

}  // namespace streameval
