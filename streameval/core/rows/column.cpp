#include "rows/column.hpp"

#include <cmath>

#include "base/vectors.hpp"

namespace streameval {
namespace {

// Types of storage that C++ has no number for. Any byte but 0 is true.
enum class Boolean : uint8_t {};
enum class Float16 : uint16_t {};
enum class BFloat16 : uint16_t {};

template <class Number>
Number as_number(Number number) {
    return number;
}

int32_t as_number(Boolean flag) { return static_cast<int32_t>(flag != Boolean{}); }

float as_number(BFloat16 bits) { return bit_cast<float>(static_cast<uint32_t>(bits) << 16); }

float as_number(Float16 half) {
    const auto bits = static_cast<uint32_t>(half);
    const uint32_t magnitude = (bits & 0x7fff) << 13;
    // The product moves the exponent to its new bias, for subnormal numbers too.
    const auto finite = bit_cast<uint32_t>(bit_cast<float>(magnitude) * 0x1p112F);
    const uint32_t special = magnitude >= 0x0f800000 ? 0x7f800000 : 0;  // infinity or NaN
    return bit_cast<float>(finite | special | (bits & 0x8000) << 16);
}

template <class Out, class Number>
Out converted(Number number) {
    if constexpr (std::is_integral_v<Out> && std::is_floating_point_v<Number>) {
        const bool is_whole = std::abs(number) < Number{0x1p63} &&
                              static_cast<Number>(static_cast<Out>(number)) == number;
        return is_whole ? static_cast<Out>(number) : not_whole;
    } else if constexpr (std::is_integral_v<Out>) {
        // NOLINTNEXTLINE(bugprone-signed-char-misuse): an int8 is a number here
        const auto whole = static_cast<Out>(number);
        return std::is_unsigned_v<Number> && whole < 0 ? not_whole : whole;
    } else if constexpr (std::is_integral_v<Number> && sizeof(Number) == 8) {
        const auto real = static_cast<Out>(number);
        const bool is_exact = real < static_cast<Out>(std::numeric_limits<Number>::max()) &&
                              static_cast<Number>(real) == number;
        return is_exact ? real : std::numeric_limits<Out>::quiet_NaN();
    } else {
        return static_cast<Out>(number) + Out{0};
    }
}

template <class Out>
struct Convert {
    template <class Number>
    Out operator()(Number number) const {
        return converted<Out>(number);
    }
};

// Labels are compared by their halves, of which a vector holds twice as many.
struct Halves {
    explicit Halves(int64_t whole)
        : low(static_cast<int32_t>(whole)), high(static_cast<int32_t>(whole >> 32)) {}
    [[nodiscard]] bool equal(Halves other) const {
        return ((low ^ other.low) | (high ^ other.high)) == 0;
    }

    int32_t low;
    int32_t high;
};

template <class Stored, class Out, class Function = Convert<Out>>
void read_stored(const Column& column, size_t first, size_t rows, Out* out, Function convert = {}) {
    const auto at = [convert](const char* place) {
        Stored stored;
        std::memcpy(&stored, place, sizeof(stored));  // it may not be aligned
        return convert(as_number(stored));
    };
    constexpr auto item = static_cast<std::ptrdiff_t>(sizeof(Stored));
    const char* const start = column.data + static_cast<std::ptrdiff_t>(first) * column.row_stride;
    const size_t width = column.width;
    if (column.row_stride == item * static_cast<std::ptrdiff_t>(width) &&
        (width == 1 || column.column_stride == item)) {
        vectorised([=, size = rows * width] {
            constexpr size_t block = 512 / sizeof(Stored);
            for (size_t begin = 0; begin < size; begin += block) {
                // The next chunk is fetched while this one is checked.
                for (size_t line = 0; line < 512; line += cache_line) {
                    prefetch(start + begin * sizeof(Stored), size * sizeof(Stored) + line);
                }
                for (size_t i = begin; i < std::min(size, begin + block); ++i) {
                    out[i] = at(start + i * sizeof(Stored));
                }
            }
        });
        return;
    }
    for (size_t row = 0; row < rows; ++row) {
        const char* const own = start + static_cast<std::ptrdiff_t>(row) * column.row_stride;
        for (size_t i = 0; i < width; ++i) {
            *out++ = at(own + static_cast<std::ptrdiff_t>(i) * column.column_stride);
        }
    }
}

template <class Out, class Function = Convert<Out>>
void read_any(const Column& column, size_t first, size_t rows, Out* out, Function convert = {}) {
    switch (column.type) {
        case Type::boolean:
            return read_stored<Boolean>(column, first, rows, out, convert);
        case Type::int8:
            return read_stored<int8_t>(column, first, rows, out, convert);
        case Type::int16:
            return read_stored<int16_t>(column, first, rows, out, convert);
        case Type::int32:
            return read_stored<int32_t>(column, first, rows, out, convert);
        case Type::int64:
        case Type::time:
            return read_stored<int64_t>(column, first, rows, out, convert);
        case Type::uint8:
            return read_stored<uint8_t>(column, first, rows, out, convert);
        case Type::uint16:
            return read_stored<uint16_t>(column, first, rows, out, convert);
        case Type::uint32:
            return read_stored<uint32_t>(column, first, rows, out, convert);
        case Type::uint64:
            return read_stored<uint64_t>(column, first, rows, out, convert);
        case Type::float16:
            return read_stored<Float16>(column, first, rows, out, convert);
        case Type::bfloat16:
            return read_stored<BFloat16>(column, first, rows, out, convert);
        case Type::float32:
            return read_stored<float>(column, first, rows, out, convert);
        default:
            require(column.type == Type::float64, "a column must hold real numbers");
            return read_stored<double>(column, first, rows, out, convert);
    }
}

}  // namespace

void read(const Column& column, size_t first, size_t rows, int64_t* out) {
    read_any(column, first, rows, out);
}

void read(const Column& column, size_t first, size_t rows, double* out) {
    read_any(column, first, rows, out);
}

void read(const Column& column, size_t first, size_t rows, float* out) {
    if (column.type == Type::float32) {
        read_stored<float>(column, first, rows, out);
    } else if (column.type == Type::float16) {
        read_stored<Float16>(column, first, rows, out);
    } else {
        require(column.type == Type::bfloat16, "float32 would round this column");
        read_stored<BFloat16>(column, first, rows, out);
    }
}

void read_ids(const Column& column, size_t first, size_t rows, FewLabels labels, int32_t* out) {
    const int32_t least_unknown = labels.others_are_ids ? 0 : unknown_id;
    read_any(column, first, rows, out,
             [=, one = Halves(labels.first), other = Halves(labels.second)](auto number) {
                 const Halves label(converted<int64_t>(number));
                 const int32_t otherwise =
                     (label.high | label.low >> 31) == 0 ? label.low | least_unknown : unknown_id;
                 const int32_t unless_first = label.equal(other) ? labels.second_id : otherwise;
                 return label.equal(one) ? labels.first_id : unless_first;
             });
}

}  // namespace streameval
