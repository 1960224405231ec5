// Sentences of tags, from Python's lists to the counts of their spans.
#include "bindings/arrays.hpp"

#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <array>

#include "units/spans.hpp"

namespace streameval {
namespace {

// A text of ASCII that fits two words, which compare far quicker than two of Python's strings.
struct ShortText {
    static constexpr size_t longest = 16;

    std::array<uint64_t, 2> words{};
    size_t length = longest + 1;

    // Of any other value, the length is past the longest.
    static ShortText of(PyObject* value) {
        if (PyUnicode_CheckExact(value) == 0 || PyUnicode_IS_COMPACT_ASCII(value) == 0 ||
            static_cast<size_t>(PyUnicode_GET_LENGTH(value)) > longest) {
            return {};
        }
        // The characters follow the object's header. So the bytes that end with them can be read
        // whatever their number, and those of the header are then cleared.
        static_assert(sizeof(PyASCIIObject) >= longest);
        static constexpr std::array<uint64_t, 4> cleared_then_kept{0, 0, UINT64_MAX, UINT64_MAX};
        ShortText text{{}, static_cast<size_t>(PyUnicode_GET_LENGTH(value))};
        std::array<uint64_t, 2> kept;
        const char* const end = static_cast<const char*>(PyUnicode_DATA(value)) + text.length;
        std::memcpy(text.words.data(), end - longest, longest);
        std::memcpy(kept.data(),
                    reinterpret_cast<const char*>(cleared_then_kept.data()) + text.length, longest);
        text.words = {text.words[0] & kept[0], text.words[1] & kept[1]};
        return text;
    }
};

// Numbers distinct Python values in the order that they come.
class Numbering {
  public:
    int32_t number_of(PyObject* value) {
        const ShortText text = ShortText::of(value);
        if (text.length > ShortText::longest) {
            return looked_up(nb::borrow(value));
        }
        const auto [first, second] = text.words;
        Recent& recent = recent_[(first ^ second ^ second >> 29) * 0x9e3779b97f4a7c15 >> 56];
        if (recent.text.words[0] != first || recent.text.words[1] != second ||
            recent.text.length != text.length) {
            recent = {text, looked_up(nb::borrow(value))};
        }
        return recent.number;
    }

    [[nodiscard]] nb::list values() const { return numbers_.keys(); }

  private:
    struct Recent {
        ShortText text;
        int32_t number = 0;
    };

    int32_t looked_up(const nb::object& value) {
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

nb::object number_items(const nb::list& lists) {
    const size_t count = lists.size();
    // Comparing two values can run any code, and that could change the lists.
    const auto list_at = [&](size_t index) {
        require(lists.size() == count, "a list changed while it was read");
        return PyList_GET_ITEM(lists.ptr(), static_cast<Py_ssize_t>(index));
    };
    const Array starts = Array::zeros<int64_t>(count + 1);
    auto* const start = starts.as<int64_t>();
    for (size_t index = 0; index < count; ++index) {
        if (PyList_Check(list_at(index)) == 0) {
            return nb::none();
        }
        start[index + 1] = start[index] + PyList_GET_SIZE(list_at(index));
    }
    const Array numbers(Type::int32, static_cast<size_t>(start[count]));
    Numbering numbering;
    for (size_t index = 0; index < count; ++index) {
        const nb::object list = nb::borrow(list_at(index));
        require(PyList_Check(list.ptr()) != 0, "a list changed while it was read");
        int32_t* const own = numbers.as<int32_t>() + start[index];
        for (int64_t item = 0; item < start[index + 1] - start[index]; ++item) {
            require(item < PyList_GET_SIZE(list.ptr()), "a list changed while it was read");
            own[item] = numbering.number_of(PyList_GET_ITEM(list.ptr(), item));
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
