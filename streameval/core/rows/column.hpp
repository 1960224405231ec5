// An argument of `update` as it lies in the caller's memory, in any real type and with any strides.
//
// Another thread may be writing to that memory. So it is only ever copied, and the copy is checked.
#pragma once

#include "base/array.hpp"

namespace streameval {

struct Column {
    const char* data = nullptr;
    Type type = Type::none;
    std::ptrdiff_t row_stride = 0;  // in bytes; 0 if all rows share one value
    std::ptrdiff_t column_stride = 0;
    size_t width = 1;
    int64_t ticks_per_second = 1;  // of a time
    bool holds_ids = false;        // its labels were looked up already

    [[nodiscard]] bool exists() const { return type != Type::none; }
    [[nodiscard]] bool fits_float32() const {
        return type == Type::float16 || type == Type::bfloat16 || type == Type::float32;
    }
};

// What `read` makes of a number that is not whole or does not fit, in place of an integer.
inline constexpr int64_t not_whole = INT64_MIN;

// Copies rows, one after another. An integer that a double cannot hold becomes NaN, and -0.0
// becomes 0.0. Only a column that `fits_float32` may be read as floats.
void read(const Column& column, size_t first, size_t rows, int64_t* out);
void read(const Column& column, size_t first, size_t rows, double* out);
void read(const Column& column, size_t first, size_t rows, float* out);

// The ids of a few labels, which one pass over a column can find without a table.
struct FewLabels {
    int64_t first;
    int64_t second;
    int32_t first_id;
    int32_t second_id;
    bool others_are_ids;  // whether, in place of `second`, each label from 0 up is its own id
};

inline constexpr int32_t ignored_id = -1;
inline constexpr int32_t unknown_id = INT32_MAX;

void read_ids(const Column& column, size_t first, size_t rows, FewLabels labels, int32_t* out);

}  // namespace streameval
