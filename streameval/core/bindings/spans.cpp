// Sentences of tags, from Python's lists to the counts of their spans.
#include "bindings/arrays.hpp"

#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <array>

#include "units/spans.hpp"

namespace streameval {
namespace {

// Numbers distinct Python values in the order that they come.
class Numbering {
  public:
    int32_t number_of(PyObject* value) {
        // A tag is mostly one object wherever it stands, so its address spares the dict's search.
        Recent& recent = recent_[bit_cast<uintptr_t>(value) * 0x9e3779b97f4a7c15 >> 56];
        if (recent.value.ptr() != value) {
            nb::object held = nb::borrow(value);  // so that no other object can get its address
            recent.number = looked_up(held);
            recent.value = std::move(held);
        }
        return recent.number;
    }

    [[nodiscard]] nb::list values() const { return numbers_.keys(); }

  private:
    struct Recent {
        nb::object value;
        int32_t number = 0;
    };

    int32_t looked_up(nb::handle value) {
        if (PyObject* const found = PyDict_GetItemWithError(numbers_.ptr(), value.ptr())) {
            return static_cast<int32_t>(PyLong_AsLong(found));
        }
        if (PyErr_Occurred() != nullptr) {
            throw nb::python_error();
        }
        const size_t number = numbers_.size();
        require(number < INT32_MAX, "there are too many tags");
        numbers_[value] = number;
        return static_cast<int32_t>(number);
    }

    nb::dict numbers_;
    std::array<Recent, 256> recent_;
};

nb::tuple number_items(const nb::list& given) {
    // Comparing two values can run any code, and that could change the lists.
    const nb::tuple lists(given);
    const Array starts = Array::zeros<int64_t>(lists.size() + 1);
    auto* const start = starts.as<int64_t>();
    for (size_t index = 0; index < lists.size(); ++index) {
        require(PyList_Check(lists[index].ptr()) != 0, "a list of lists was expected");
        start[index + 1] = start[index] + PyList_GET_SIZE(lists[index].ptr());
    }
    const Array numbers(Type::int32, static_cast<size_t>(start[lists.size()]));
    Numbering numbering;
    for (size_t index = 0; index < lists.size(); ++index) {
        PyObject* const list = lists[index].ptr();
        int32_t* const own = numbers.as<int32_t>() + start[index];
        for (int64_t item = 0; item < start[index + 1] - start[index]; ++item) {
            require(item < PyList_GET_SIZE(list), "a list changed while it was read");
            own[item] = numbering.number_of(PyList_GET_ITEM(list, item));
        }
    }
    return nb::make_tuple(to_numpy(starts), to_numpy(numbers), numbering.values());
}

nb::object counted(nb::handle starts, nb::handle truth, nb::handle predicted,
                   const std::vector<std::tuple<Role, int32_t, uint64_t>>& tags, Scheme scheme) {
    Borrowed borrowed;
    TaggedSentences sentences;
    sentences.truth = borrowed.as(truth, Type::int32).span<int32_t>();
    sentences.predicted = borrowed.as(predicted, Type::int32).span<int32_t>();
    sentences.starts = borrowed.starts(starts, sentences.truth.size());
    sentences.scheme = scheme;
    require(sentences.predicted.size() == sentences.truth.size(), "each token needs both tags");
    for (const auto& [role, type, digest] : tags) {
        require(role == Role::outside ? type == -1 : static_cast<uint32_t>(type) < tags.size(),
                "a type is out of range");
        sentences.tags.push_back({role, type, digest});
    }
    const SpanCounts found = run_job(borrowed.size(), [&] { return count_spans(sentences); });
    if (found.refused >= 0) {
        return nb::int_(found.refused);
    }
    return nb::make_tuple(to_numpy(found.tokens), to_numpy(found.right_tokens),
                          to_numpy(found.truth_digests), to_numpy(found.starts),
                          to_numpy(found.types), to_numpy(found.tp), to_numpy(found.fp),
                          to_numpy(found.fn));
}

}  // namespace

void bind_spans(nb::module_& module) {
    nb::enum_<Role>(module, "Role")
        .value("OUTSIDE", Role::outside)
        .value("BEGIN", Role::begin)
        .value("INSIDE", Role::inside)
        .value("END", Role::end)
        .value("SINGLE", Role::single);
    nb::enum_<Scheme>(module, "Scheme")
        .value("LENIENT", Scheme::lenient)
        .value("IOB1", Scheme::iob1)
        .value("IOB2", Scheme::iob2)
        .value("IOE1", Scheme::ioe1)
        .value("IOE2", Scheme::ioe2)
        .value("IOBES", Scheme::iobes);
    module.def("number_items", &number_items);
    module.def("count_spans", &counted);
}

}  // namespace streameval
