// What the scores of a row with one true class say.
#pragma once

#include "base/array.hpp"

namespace streameval {

// For each row, the first column that has its highest score. The result is int32.
Array argmax(const Array& scores, size_t width);

// For each row, the classes ranked ahead of its true one. Ties go to the first column.
Array classes_ahead(const Array& scores, size_t width, const Array& truth);

// The float64 softmax of each row, the same on every processor. Infinite maxima share their row.
Array softmax(const Array& logits, size_t width);

}  // namespace streameval
