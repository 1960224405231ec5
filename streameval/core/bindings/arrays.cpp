#include "bindings/arrays.hpp"

#include <array>

namespace streameval {
namespace {

// NumPy keeps freed arrays of up to this many bytes at hand, so copying one beats sharing it.
constexpr size_t small_array = 512;

int numpy_type(Type type) {
    switch (type) {
        case Type::boolean:
            return NPY_BOOL;
        case Type::int8:
            return NPY_INT8;
        case Type::int32:
            return NPY_INT32;
        case Type::int64:
            return NPY_INT64;
        case Type::float32:
            return NPY_FLOAT32;
        case Type::float64:
            return NPY_FLOAT64;
        default:
            require(type == Type::sum, "NumPy is not given this type");
            return NPY_COMPLEX128;
    }
}

PyArrayObject* as_array(nb::handle array) {
    require(PyArray_Check(array.ptr()) != 0, "an array was expected");
    return reinterpret_cast<PyArrayObject*>(array.ptr());
}

Type type_of_array(nb::handle array) { return type_of_dtype(PyArray_DESCR(as_array(array))); }

nb::handle item(nb::handle tuple, Py_ssize_t index) {
    require(PyTuple_Check(tuple.ptr()) != 0 && index < PyTuple_GET_SIZE(tuple.ptr()),
            "a tuple was expected");
    return PyTuple_GET_ITEM(tuple.ptr(), index);
}

Type integer_type(size_t bytes, bool is_signed) {
    const int size_rank =
        static_cast<int>(bytes > 1) + static_cast<int>(bytes > 2) + static_cast<int>(bytes > 4);
    return static_cast<Type>(static_cast<int>(is_signed ? Type::int8 : Type::uint8) + size_rank);
}

}  // namespace

int64_t ticks_per_second(PyArray_Descr* dtype) {
    const auto unit =
        reinterpret_cast<PyArray_DatetimeDTypeMetaData*>(PyDataType_C_METADATA(dtype))->meta;
    constexpr std::array<int64_t, 4> ticks{1, 1'000, 1'000'000, 1'000'000'000};
    const bool is_known = unit.num == 1 && unit.base >= NPY_FR_s && unit.base <= NPY_FR_ns;
    return is_known ? ticks[static_cast<size_t>(unit.base - NPY_FR_s)] : 0;
}

Type type_of_dtype(PyArray_Descr* dtype) {
    const int number = dtype->type_num;
    if (!PyArray_ISNBO(dtype->byteorder)) {
        return Type::none;
    }
    if (PyTypeNum_ISINTEGER(number)) {
        return integer_type(static_cast<size_t>(PyDataType_ELSIZE(dtype)),
                            PyTypeNum_ISSIGNED(number));
    }
    switch (number) {
        case NPY_BOOL:
            return Type::boolean;
        case NPY_HALF:
            return Type::float16;
        case NPY_FLOAT:
            return Type::float32;
        case NPY_DOUBLE:
            return Type::float64;
        case NPY_CDOUBLE:
            return Type::sum;
        case NPY_DATETIME:
            return ticks_per_second(dtype) > 0 ? Type::time : Type::none;
        default:
            return Type::none;
    }
}

Array Borrowed::as(nb::handle array, Type type) {
    PyArrayObject* own = as_array(array);
    require(PyArray_NDIM(own) == 1, "a flat array was expected");
    if (type_of_dtype(PyArray_DESCR(own)) != type ||
        PyArray_CHKFLAGS(own, NPY_ARRAY_CARRAY_RO) == 0) {
        alive_.push_back(
            checked(PyArray_FROM_OTF(array.ptr(), numpy_type(type), NPY_ARRAY_IN_ARRAY)));
        own = as_array(alive_.back());
    }
    const auto size = static_cast<size_t>(PyArray_DIM(own, 0));
    size_ += size;
    return {type, PyArray_DATA(own), size};
}

Array Borrowed::values(nb::handle array) {
    const Type type = type_of_array(array);
    return as(array, type == Type::float32 || type == Type::float64 ? type : Type::int64);
}

Array Borrowed::weights(nb::handle array, size_t size) {
    if (array.is_none()) {
        return {};
    }
    const Type type = type_of_array(array);
    const Type of_reals = type >= Type::float16 ? Type::float64 : Type::int64;
    Array found = as(array, type == Type::sum ? type : of_reals);
    require(found.size() == size, "there must be a weight for each value");
    return found;
}

Span<const int64_t> Borrowed::starts(nb::handle array, size_t entries) {
    const auto all = integers(array).span<int64_t>();
    const auto is_bad = [](int64_t one, int64_t next) {
        return next < one || next - one > INT32_MAX;
    };
    require(all.size() > 0 && all[0] == 0 && static_cast<size_t>(all[all.size() - 1]) == entries &&
                std::adjacent_find(all.begin(), all.end(), is_bad) == all.end(),
            "the starts must ascend from 0 to the number of entries");
    return all;
}

Segments Borrowed::segments(nb::handle tuple, size_t entries) {
    Segments found{integers(item(tuple, 0)), integers(item(tuple, 1))};
    found.require_to_cover(entries);
    return found;
}

Run Borrowed::run(nb::handle tuple, bool is_sorted) {
    const Array own = values(item(tuple, 1));
    return {segments(item(tuple, 0), own.size()), own, weights(item(tuple, 2), own.size()),
            is_sorted};
}

std::vector<Run> Borrowed::runs(const nb::sequence& sorted, const nb::sequence& blocks) {
    std::vector<Run> all;
    for (const bool is_sorted : {true, false}) {
        // A tuple of its own keeps the runs alive, whatever another thread does to the sequence.
        const nb::tuple each(is_sorted ? sorted : blocks);
        alive_.push_back(each);
        all.reserve(all.size() + each.size());
        for (const nb::handle one : each) {
            all.push_back(run(one, is_sorted));
        }
    }
    return all;
}

nb::object to_numpy(const Array& array) {
    if (!array.exists()) {
        return nb::none();
    }
    const auto size = static_cast<npy_intp>(array.size());
    if (array.bytes() <= small_array || !array.owner()) {
        nb::object copy = checked(PyArray_SimpleNew(1, &size, numpy_type(array.type())));
        std::copy_n(array.as<char>(), array.bytes(), PyArray_BYTES(as_array(copy)));
        return copy;
    }
    using Owner = std::shared_ptr<Memory>;
    auto owner = std::make_unique<Owner>(array.owner());
    nb::object base = checked(PyCapsule_New(owner.get(), nullptr, [](PyObject* capsule) {
        const std::unique_ptr<Owner> released(
            static_cast<Owner*>(PyCapsule_GetPointer(capsule, nullptr)));
    }));
    [[maybe_unused]] const Owner* const in_capsule = owner.release();
    nb::object shared =
        checked(PyArray_SimpleNewFromData(1, &size, numpy_type(array.type()), array.as<void>()));
    if (PyArray_SetBaseObject(as_array(shared), base.release().ptr()) != 0) {
        throw nb::python_error();
    }
    return shared;
}

nb::object to_tuple(const Segments& segments) {
    return nb::make_tuple(to_numpy(segments.parts), to_numpy(segments.starts));
}

nb::object to_tuple(const Run& run) {
    return nb::make_tuple(to_tuple(run.segments), to_numpy(run.values), to_numpy(run.weights));
}

}  // namespace streameval
