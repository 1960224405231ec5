// The arguments of `update` as columns, where they are numbers that can be read where they lie.
#pragma once

#include "bindings/python.hpp"

#include <array>

#include "rows/check.hpp"

namespace streameval {

// Labels that Python has looked up: an array of their ids.
struct Ids {
    nb::object array;
};

// The rules, and what they need to know of single labels and groups that are text.
struct RulesWithTexts {
    std::shared_ptr<const Rules> rules;
    nb::dict label_ids;
    nb::dict group_ids;
    std::vector<int32_t> ignored_classes;
};

// In the order truth, output, weights, mask, groups, times. Those that are absent are None.
using Given = std::array<PyObject*, 6>;

// False for anything but an int or a bool that fits.
bool read_integer(PyObject* object, int64_t& out);

// From now on, tensors of exactly this type are read through DLPack's C exchange interface.
void read_tensors_of(nb::handle type);

// Each array or tensor with its number of rows. They point into memory that any Python code might
// free. None unless all can be read where they lie, and all that are not empty have that width.
std::optional<std::vector<std::pair<Column, size_t>>> columns_of(const nb::tuple& arrays,
                                                                 size_t width);

class ArgumentReader {
  public:
    // The columns point into this reader, and into memory that any Python code might free.
    // False if an argument is no array, tensor or scalar of numbers, or has another shape.
    bool read(const Given& given, const RulesWithTexts& with_texts, Arguments& arguments);

    // The id of a single label, or `unknown_id`. It may run any Python code.
    static int32_t id_of_event(PyObject* label, const RulesWithTexts& rules);

  private:
    std::array<int64_t, std::tuple_size_v<Given>> scalars_;
};

}  // namespace streameval
