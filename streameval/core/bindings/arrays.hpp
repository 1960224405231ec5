// NumPy's arrays to the core's and back.
#pragma once

#include "bindings/python.hpp"

#include <vector>

#include "scores/run.hpp"

namespace streameval {

// `Type::none` for a dtype that the core does not know.
Type type_of_dtype(PyArray_Descr* dtype);

// Of a datetime64 in seconds, milliseconds, microseconds or nanoseconds, and otherwise 0.
int64_t ticks_per_second(PyArray_Descr* dtype);

// Borrows the arrays of one call, and keeps alive the copies that it has to make of some.
// Each method checks all that the core relies on to stay within its arrays.
class Borrowed {
  public:
    Array integers(nb::handle array) { return as(array, Type::int64); }
    // float32, float64 or int64.
    Array values(nb::handle array);
    // None, int64, float64 or sums, of which there must be `size`.
    Array weights(nb::handle array, size_t size);
    Array as(nb::handle array, Type type);
    // Those of ragged lists. They ascend from 0 to `entries`, in steps that an int32 can hold.
    Span<const int64_t> starts(nb::handle array, size_t entries);

    // The tuples `Segments` and `Run` of Python.
    Segments segments(nb::handle tuple, size_t entries);
    Run run(nb::handle tuple, bool is_sorted = true);
    std::vector<Run> runs(const nb::sequence& sorted, const nb::sequence& blocks);

    // Of all the arrays so far.
    [[nodiscard]] size_t size() const { return size_; }

  private:
    std::vector<nb::object> alive_;
    size_t size_ = 0;
};

// It shares the memory, unless the array is small or borrowed. An absent array becomes None.
nb::object to_numpy(const Array& array);
nb::object to_tuple(const Segments& segments);
nb::object to_tuple(const Run& run);

}  // namespace streameval
