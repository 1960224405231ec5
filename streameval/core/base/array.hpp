// Flat arrays whose type is known only at run time: what goes into the core and comes out of it.
#pragma once

#include <algorithm>
#include <cstring>
#include <stdexcept>
#include <vector>

#include "base/memory.hpp"
#include "base/sums.hpp"

namespace streameval {

enum class Type : uint8_t {
    none,
    boolean,
    int8,
    int16,
    int32,
    int64,
    uint8,
    uint16,
    uint32,
    uint64,
    float16,
    bfloat16,
    float32,
    float64,
    sum,   // a `Sum`, which NumPy holds as a complex number
    time,  // an int64 count of ticks since the Unix epoch
};

template <class T>
inline constexpr Type type_of = Type::none;
template <>
inline constexpr Type type_of<bool> = Type::boolean;
template <>
inline constexpr Type type_of<int8_t> = Type::int8;
template <>
inline constexpr Type type_of<int32_t> = Type::int32;
template <>
inline constexpr Type type_of<int64_t> = Type::int64;
template <>
inline constexpr Type type_of<float> = Type::float32;
template <>
inline constexpr Type type_of<double> = Type::float64;
template <>
inline constexpr Type type_of<Sum> = Type::sum;

constexpr size_t size_of(Type type) {
    switch (type) {
        case Type::none:
            return 0;
        case Type::boolean:
        case Type::int8:
        case Type::uint8:
            return 1;
        case Type::int16:
        case Type::uint16:
        case Type::float16:
        case Type::bfloat16:
            return 2;
        case Type::int32:
        case Type::uint32:
        case Type::float32:
            return 4;
        case Type::sum:
            return sizeof(Sum);
        default:
            return 8;
    }
}

// For arguments that the Python package never passes. Faults of users' rows are `Refusal`s.
inline void require(bool condition, const char* what) {
    if (!condition) {
        throw std::invalid_argument(what);
    }
}

template <class To, class From>
To bit_cast(From from) {
    static_assert(sizeof(To) == sizeof(From));
    To to;
    std::memcpy(&to, &from, sizeof(to));
    return to;
}

// It shares the ownership of its memory, or borrows memory that outlives the call.
class Array {
  public:
    Array() = default;
    Array(Type type, void* borrowed, size_t size) : data_(borrowed), size_(size), type_(type) {}
    Array(Type type, size_t size)
        : Array(type, Memory(checked_product(size, size_of(type))), size) {}
    Array(Type type, Memory memory, size_t size)
        : owner_(std::make_shared<Memory>(std::move(memory))),
          data_(owner_->data()),
          size_(size),
          type_(type) {}

    template <class T>
    static Array zeros(size_t size) {
        Array array(type_of<T>, size);
        std::uninitialized_fill_n(array.as<T>(), size, T{});
        return array;
    }

    template <class T>
    static Array copy_of(const std::vector<T>& values) {
        Array array(type_of<T>, values.size());
        std::copy(values.begin(), values.end(), array.as<T>());
        return array;
    }

    [[nodiscard]] Type type() const { return type_; }
    [[nodiscard]] size_t size() const { return size_; }
    [[nodiscard]] size_t bytes() const { return size_ * size_of(type_); }
    [[nodiscard]] bool exists() const { return type_ != Type::none; }
    [[nodiscard]] const std::shared_ptr<Memory>& owner() const { return owner_; }

    template <class T>
    [[nodiscard]] T* as() const {
        return static_cast<T*>(data_);
    }

    template <class T>
    [[nodiscard]] Span<const T> span() const {
        return {as<T>(), size_};
    }

    [[nodiscard]] char* address(size_t index) const { return as<char>() + index * size_of(type_); }

    [[nodiscard]] Array slice(size_t begin, size_t end) const {
        Array part = *this;
        part.data_ = address(begin);
        part.size_ = exists() ? end - begin : 0;
        return part;
    }

    // Some of its bytes, as an array of another type.
    [[nodiscard]] Array viewed(Type type, size_t first_byte, size_t size) const {
        Array view(type, as<char>() + first_byte, size);
        view.owner_ = owner_;
        return view;
    }

  private:
    std::shared_ptr<Memory> owner_;
    void* data_ = nullptr;
    size_t size_ = 0;
    Type type_ = Type::none;
};

// Calls `job` with a zero of the C++ type of these scores.
template <class Job>
auto with_score_type(Type type, Job job) {
    require(type == Type::float32 || type == Type::float64, "scores must be floats");
    return type == Type::float32 ? job(float{}) : job(double{});
}

template <class Job>
auto with_value_type(Type type, Job job) {
    return type == Type::int64 ? job(int64_t{}) : with_score_type(type, job);
}

inline double score_at(const Array& scores, size_t index) {
    return scores.type() == Type::float32 ? scores.as<float>()[index] : scores.as<double>()[index];
}

inline bool is_fractional(const Array& weights) {
    return weights.type() == Type::float64 || weights.type() == Type::sum;
}

// One of these weights, as an int64_t or a `Sum`. Where there are no weights, each is 1.
template <class Weight>
Weight weight_at(const Array& weights, size_t index) {
    if constexpr (std::is_same_v<Weight, Sum>) {
        if (weights.type() == Type::sum) {
            return weights.as<Sum>()[index];
        }
        if (weights.type() == Type::float64) {
            return {weights.as<double>()[index], 0};
        }
        return Sum::of(weight_at<int64_t>(weights, index));
    } else {
        return weights.exists() ? weights.as<int64_t>()[index] : 1;
    }
}

// Sums that have lost nothing to rounding need no second float.
inline Array without_idle_errors(Array weights) {
    if (weights.type() != Type::sum) {
        return weights;
    }
    const auto sums = weights.span<Sum>();
    if (std::any_of(sums.begin(), sums.end(), [](Sum sum) { return sum.error != 0; })) {
        return weights;
    }
    Array plain(Type::float64, sums.size());
    std::transform(sums.begin(), sums.end(), plain.as<double>(), [](Sum sum) { return sum.value; });
    return plain;
}

}  // namespace streameval
