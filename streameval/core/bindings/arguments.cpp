#include "bindings/arguments.hpp"

#include "bindings/arrays.hpp"

namespace streameval {
namespace {

// The part of DLPack's binary interface, version 1, that is used here.
struct DlTensor {
    void* data;
    int32_t device_type;
    int32_t device_id;
    int32_t axes;
    uint8_t type_code;
    uint8_t bits;
    uint16_t lanes;
    const int64_t* shape;
    const int64_t* strides;
    uint64_t byte_offset;
};

struct DlExchange {
    uint32_t major_version;
    uint32_t minor_version;
    std::array<void*, 4> unused;
    int (*view)(void* object, DlTensor* out);
};

// These live as long as the process.
PyTypeObject* tensor_type = nullptr;
PyObject* is_negated = nullptr;
const DlExchange* exchange = nullptr;

Type type_of_tensor(const DlTensor& tensor) {
    constexpr Type no = Type::none;
    // By DLPack's code, and then for 8, 16, 32 and 64 bits.
    constexpr std::array<std::array<Type, 4>, 7> types{{
        {Type::int8, Type::int16, Type::int32, Type::int64},
        {Type::uint8, Type::uint16, Type::uint32, Type::uint64},
        {no, Type::float16, Type::float32, Type::float64},
        {no, no, no, no},
        {no, Type::bfloat16, no, no},
        {no, no, no, no},
        {Type::boolean, no, no, no},
    }};
    for (size_t rank = 0; rank < 4 && tensor.type_code < types.size() && tensor.lanes == 1;
         ++rank) {
        if (tensor.bits == 8 << rank) {
            return types[tensor.type_code][rank];
        }
    }
    return no;
}

struct Shaped {
    Column column;
    int axes = 0;
    size_t rows = 1;

    template <class Length>
    bool take_shape(int count, const Length* shape, const Length* strides, std::ptrdiff_t unit) {
        if (count > 2) {
            return false;
        }
        axes = count;
        if (axes > 0) {
            rows = static_cast<size_t>(shape[0]);
            column.row_stride = rows > 1 ? strides[0] * unit : 0;
        }
        if (axes > 1) {
            column.width = static_cast<size_t>(shape[1]);
            column.column_stride = column.width > 1 ? strides[1] * unit : 0;
        }
        return true;
    }
};

bool read_array(PyObject* object, Shaped& out) {
    auto* const array = reinterpret_cast<PyArrayObject*>(object);
    out.column.data = PyArray_BYTES(array);
    out.column.type = type_of_dtype(PyArray_DESCR(array));
    if (out.column.type == Type::time) {
        out.column.ticks_per_second = ticks_per_second(PyArray_DESCR(array));
    }
    return out.take_shape(PyArray_NDIM(array), PyArray_DIMS(array), PyArray_STRIDES(array), 1);
}

bool read_tensor(PyObject* object, Shaped& out) {
    constexpr int32_t cpu = 1;
    DlTensor tensor{};
    if (exchange->view(object, &tensor) != 0) {  // it is sparse, quantised or the like
        PyErr_Clear();
        return false;
    }
    const bool is_empty = tensor.axes > 0 && tensor.shape[0] == 0;
    if (tensor.device_type != cpu || (tensor.data == nullptr && !is_empty) ||
        (tensor.axes > 0 && tensor.strides == nullptr)) {
        return false;
    }
    if (tensor.data != nullptr) {
        out.column.data = static_cast<const char*>(tensor.data) + tensor.byte_offset;
    }
    out.column.type = type_of_tensor(tensor);
    return out.take_shape(tensor.axes, tensor.shape, tensor.strides, tensor.bits / 8);
}

// torch can leave a negation for later, and DLPack then shows the values without it.
bool shows_its_values(PyObject* tensor) {
    const nb::object negated = nb::steal(PyObject_CallOneArg(is_negated, tensor));
    if (!negated.is_valid()) {
        throw nb::python_error();
    }
    return negated.is(nb::handle(Py_False));
}

int32_t id_of_text(PyObject* text, const nb::dict& ids) {
    int64_t id = unknown_id;
    PyObject* const found =
        PyUnicode_CheckExact(text) != 0 ? PyDict_GetItem(ids.ptr(), text) : nullptr;
    return found != nullptr && read_integer(found, id) ? Labels::own_id(id) : unknown_id;
}

bool read_scalar(PyObject* object, int64_t& room, Column& out) {
    out.data = reinterpret_cast<const char*>(&room);
    if (PyFloat_Check(object) != 0) {
        room = bit_cast<int64_t>(PyFloat_AS_DOUBLE(object));
        out.type = Type::float64;
    } else if (read_integer(object, room)) {
        out.type = Type::int64;
    } else if (PyArray_IsScalar(object, Number) || PyArray_IsScalar(object, Bool)) {
        const nb::object dtype =
            nb::steal(reinterpret_cast<PyObject*>(PyArray_DescrFromScalar(object)));
        if (!dtype.is_valid()) {
            throw nb::python_error();
        }
        out.type = type_of_dtype(reinterpret_cast<PyArray_Descr*>(dtype.ptr()));
        if (out.exists() && out.type != Type::sum) {
            PyArray_ScalarAsCtype(object, &room);
        }
    }
    return out.exists();
}

// `texts` is given for an argument that holds labels or groups.
bool read_one(PyObject* object, const nb::dict* texts, const std::vector<int32_t>& ignored_classes,
              int64_t& room, Shaped& out) {
    if (PyArray_CheckExact(object) != 0) {
        return read_array(object, out);
    }
    if (Py_TYPE(object) == tensor_type) {
        return read_tensor(object, out);
    }
    if (read_scalar(object, room, out.column)) {
        return true;
    }
    out.column.holds_ids = true;
    if (texts != nullptr && nb::isinstance<Ids>(object)) {
        PyObject* const array = nb::cast<const Ids&>(nb::handle(object)).array.ptr();
        return PyArray_CheckExact(array) != 0 && read_array(array, out);
    }
    const int32_t id = texts != nullptr ? id_of_text(object, *texts) : unknown_id;
    room = std::count(ignored_classes.begin(), ignored_classes.end(), id) > 0 ? ignored_id : id;
    out.column.type = Type::int64;
    return id != unknown_id;
}

bool is_readable(const Column& column, bool holds_times) {
    // Seconds in fewer bits than a double has may have been rounded, which Python looks into.
    if (column.fits_float32() || column.type == Type::boolean) {
        return !holds_times;
    }
    return column.type == Type::time ? holds_times : column.exists() && column.type != Type::sum;
}

}  // namespace

bool read_integer(PyObject* object, int64_t& out) {
    int overflow = 0;
    if (PyLong_CheckExact(object) == 0 && PyBool_Check(object) == 0) {
        return false;
    }
    out = PyLong_AsLongLongAndOverflow(object, &overflow);
    return overflow == 0;
}

void read_tensors_of(nb::handle type) {
    const nb::object capsule = nb::getattr(type, "__dlpack_c_exchange_api__", nb::none());
    constexpr const char* name = "dlpack_exchange_api";
    if (tensor_type != nullptr || !type.is_type() || PyCapsule_IsValid(capsule.ptr(), name) == 0) {
        return;
    }
    exchange = static_cast<const DlExchange*>(PyCapsule_GetPointer(capsule.ptr(), name));
    if (exchange->major_version == 1 && exchange->view != nullptr) {
        is_negated = nb::getattr(type, "is_neg").release().ptr();
        tensor_type = reinterpret_cast<PyTypeObject*>(type.inc_ref().ptr());
    }
}

std::optional<std::vector<std::pair<Column, size_t>>> columns_of(const nb::tuple& arrays,
                                                                 size_t width) {
    // Asking a tensor lets other threads run, so no pointer is taken until all have been asked.
    for (const nb::handle array : arrays) {
        const bool is_tensor = Py_TYPE(array.ptr()) == tensor_type;
        if (is_tensor ? !shows_its_values(array.ptr()) : PyArray_CheckExact(array.ptr()) == 0) {
            return std::nullopt;
        }
    }
    std::vector<std::pair<Column, size_t>> columns;
    columns.reserve(arrays.size());
    for (const nb::handle array : arrays) {
        Shaped one;
        const bool is_read = PyArray_CheckExact(array.ptr()) != 0 ? read_array(array.ptr(), one)
                                                                  : read_tensor(array.ptr(), one);
        if (!is_read || !is_readable(one.column, false) ||
            (one.rows > 0 && one.column.width != width)) {
            return std::nullopt;
        }
        columns.emplace_back(one.column, one.rows);
    }
    return columns;
}

int32_t ArgumentReader::id_of_event(PyObject* label, const RulesWithTexts& rules) {
    int64_t number = 0;
    if (read_integer(label, number)) {
        return rules.rules->labels.id_of(number);
    }
    PyObject* const found = PyDict_GetItemWithError(rules.label_ids.ptr(), label);
    if (PyErr_Occurred() != nullptr) {
        if (PyErr_ExceptionMatches(PyExc_TypeError) == 0) {  // that of a value that has no hash
            throw nb::python_error();
        }
        PyErr_Clear();
    }
    return found != nullptr && read_integer(found, number) ? Labels::own_id(number) : unknown_id;
}

bool ArgumentReader::read(const Given& given, const RulesWithTexts& with_texts,
                          Arguments& arguments) {
    enum : uint8_t { truth, output, weights, mask, groups, times };
    // Asking a tensor lets other threads run, so no pointer is taken until all have been asked.
    for (PyObject* const object : given) {
        if (Py_TYPE(object) == tensor_type && !shows_its_values(object)) {
            return false;
        }
    }
    const Rules& rules = *with_texts.rules;
    const bool has_classes = rules.kind == Kind::multiclass || rules.kind == Kind::multilabel;
    const std::array<Column*, 6> columns{&arguments.truth, &arguments.output, &arguments.weights,
                                         &arguments.mask,  &arguments.groups, &arguments.times};
    const std::array<const nb::dict*, 6> texts{
        &with_texts.label_ids,
        rules.kind == Kind::confusion ? &with_texts.label_ids : nullptr,
        nullptr,
        nullptr,
        &with_texts.group_ids,
        nullptr};
    const std::array<bool, 6> is_needed{rules.kind != Kind::scores, true,
                                        given[weights] != Py_None,  given[mask] != Py_None,
                                        rules.groups.has_value(),   rules.step > 0};
    for (const size_t index : {output, truth, weights, mask, groups, times}) {
        if (is_needed[index] != (given[index] != Py_None)) {
            return false;
        }
        if (!is_needed[index]) {
            continue;
        }
        Shaped one;
        static const std::vector<int32_t> none;
        const auto& ignored = index == truth ? with_texts.ignored_classes : none;
        if (!read_one(given[index], texts[index], ignored, scalars_[index], one)) {
            return false;
        }
        arguments.rows = index == output ? one.rows : arguments.rows;
        const bool is_matrix =
            has_classes && (index == output || (index == truth && rules.kind == Kind::multilabel));
        const bool is_shared = index > output && one.axes == 0;
        const bool fits =
            is_matrix ? one.axes == 2 && one.column.width == rules.width : one.column.width == 1;
        const bool has_its_rows = is_shared || one.rows == arguments.rows;
        if (!fits || !has_its_rows || !is_readable(one.column, index == times)) {
            return false;
        }
        *columns[index] = one.column;
    }
    return true;
}

}  // namespace streameval
