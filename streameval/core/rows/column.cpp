#include "rows/column.hpp"

#include <cmath>

#include "base/vectors.hpp"

#ifdef STREAMEVAL_AVX2
#include <immintrin.h>
#endif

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

bool is_contiguous(const Column& column) {
    const auto item = static_cast<std::ptrdiff_t>(size_of(column.type));
    return column.row_stride == item * static_cast<std::ptrdiff_t>(column.width) &&
           (column.width == 1 || column.column_stride == item);
}

const char* row_at(const Column& column, size_t row) {
    return column.data + static_cast<std::ptrdiff_t>(row) * column.row_stride;
}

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

#ifdef STREAMEVAL_AVX2
STREAMEVAL_AVX2 __m256i equal(__m256i low, __m256i high, Halves label) {
    return _mm256_and_si256(_mm256_cmpeq_epi32(low, _mm256_set1_epi32(label.low)),
                            _mm256_cmpeq_epi32(high, _mm256_set1_epi32(label.high)));
}

// Most labels are int64, which compilers narrow with several times as many instructions.
STREAMEVAL_AVX2 void ids_of_int64(const char* values, size_t vectors, FewLabels labels,
                                  int32_t* out) {
    const __m256i unknown = _mm256_set1_epi32(unknown_id);
    for (; vectors > 0; --vectors, values += 8 * sizeof(int64_t), out += 8) {
        // The next chunk is fetched while this one is checked.
        prefetch(values, chunk_size * sizeof(int64_t));
        const __m256 one = _mm256_loadu_ps(reinterpret_cast<const float*>(values));
        const __m256 other = _mm256_loadu_ps(reinterpret_cast<const float*>(values + 32));
        const __m256i low = _mm256_castps_si256(_mm256_shuffle_ps(one, other, 0x88));
        const __m256i high = _mm256_castps_si256(_mm256_shuffle_ps(one, other, 0xdd));
        __m256i ids = labels.others_are_ids
                          ? _mm256_blendv_epi8(unknown, _mm256_min_epu32(low, unknown),
                                               _mm256_cmpeq_epi32(high, _mm256_setzero_si256()))
                          : _mm256_blendv_epi8(unknown, _mm256_set1_epi32(labels.second_id),
                                               equal(low, high, Halves(labels.second)));
        ids = _mm256_blendv_epi8(ids, _mm256_set1_epi32(labels.first_id),
                                 equal(low, high, Halves(labels.first)));
        _mm256_storeu_si256(reinterpret_cast<__m256i*>(out), _mm256_permute4x64_epi64(ids, 0xd8));
    }
}
#endif

template <class Stored, class Out, class Function = Convert<Out>>
void read_stored(const Column& column, size_t first, size_t rows, Out* out, Function convert = {}) {
    const auto at = [convert](const char* place) {
        Stored stored;
        std::memcpy(&stored, place, sizeof(stored));  // it may not be aligned
        return convert(as_number(stored));
    };
    const char* const start = row_at(column, first);
    const size_t width = column.width;
    if (is_contiguous(column)) {
        vectorised([=] {
            for (size_t i = 0; i < rows * width; ++i) {
                out[i] = at(start + i * sizeof(Stored));
            }
        });
        return;
    }
    for (size_t row = 0; row < rows; ++row) {
        const char* const own = row_at(column, first + row);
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
#ifdef STREAMEVAL_AVX2
    if (uses_avx2 && column.type == Type::int64 && is_contiguous(column)) {
        const size_t done = rows / 8 * 8;
        ids_of_int64(row_at(column, first), done / 8 * column.width, labels, out);
        if (done == rows) {
            return;
        }
        first += done;
        rows -= done;
        out += done * column.width;
    }
#endif
    const Halves one(labels.first);
    const Halves other(labels.second);
    const auto read_with = [&](auto otherwise) {
        read_any(column, first, rows, out, [=](auto number) {
            const Halves label(converted<int64_t>(number));
            const int32_t unless_first = otherwise(label);
            return label.equal(one) ? labels.first_id : unless_first;
        });
    };
    if (labels.others_are_ids) {
        read_with([](Halves label) {
            return (label.high | label.low >> 31) == 0 ? label.low : unknown_id;
        });
    } else {
        read_with([=](Halves label) { return label.equal(other) ? labels.second_id : unknown_id; });
    }
}

}  // namespace streameval
