// Sums of weighted powers of values, with no rounding at all.
#pragma once

#include "base/array.hpp"

namespace streameval {

// Group i owns the rows from `starts[i]` up to `starts[i + 1]`. The values must be finite, and the
// weights, if any, int64 or float64 and not negative.
struct GroupedValues {
    Span<const int64_t> starts;
    Array values;
    Array weights;
};

// The sum of group i is `2 ** exponents[i]` times a signed little-endian integer, whose bytes are
// those from `starts[i]` up to `starts[i + 1]`.
struct ExactSums {
    Array bytes, starts, exponents;
};

// Per group, the sum of weight * value ** power, for a power of 0, 1 or 2.
ExactSums exact_sums(const GroupedValues& rows, int power);

}  // namespace streameval
