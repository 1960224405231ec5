// exp and log from additions, multiplications and divisions alone. Those round alike on every
// processor, which the functions of system libraries and of NumPy do not.
#pragma once

#include <algorithm>
#include <cstdint>

#include "base/array.hpp"

namespace streameval {
namespace elementary {

// ln 2 in two pieces. The first has so few bits that its product with an exponent is exact.
inline constexpr double ln2_high = 0x1.62e42feep-1;
inline constexpr double ln2_low = 0x1.a39ef35793c76p-33;
// Adding it rounds a small number to an integer, which then stands in the low bits of the sum.
inline constexpr double rounder = 0x1.8p52;

inline double power_of_two(double exponent) {
    return bit_cast<double>((bit_cast<uint64_t>(exponent + rounder) + 1023) << 52);
}

}  // namespace elementary

// Within about one unit in the last place, for any x but NaN.
inline double portable_exp(double x) {
    using namespace elementary;
    x = std::min(std::max(x, -750.0), 750.0);
    const double exponent = (x * 0x1.71547652b82fep0 + rounder) - rounder;
    const double r = (x - exponent * ln2_high) - exponent * ln2_low;
    // Taylor's series from its third term on, grouped so that the terms do not wait for each other.
    const double r2 = r * r;
    const double r4 = r2 * r2;
    const double low = (1.0 / 2 + r * (1.0 / 6)) + r2 * (1.0 / 24 + r * (1.0 / 120));
    const double middle = (1.0 / 720 + r * (1.0 / 5040)) + r2 * (1.0 / 40320 + r * (1.0 / 362880));
    const double high =
        (1.0 / 3628800 + r * (1.0 / 39916800)) + r2 * (1.0 / 479001600 + r * (1.0 / 6227020800));
    const double reduced = 1 + (r + r2 * (low + r4 * (middle + r4 * high)));
    // In two steps, since the whole power may lie outside the range of a double.
    const double half = (exponent * 0.5 + rounder) - rounder;
    return reduced * power_of_two(half) * power_of_two(exponent - half);
}

// log(x + lost), for a positive normal x and the little that was lost in rounding it.
inline double portable_log(double x, double lost = 0) {
    using namespace elementary;
    // x is 2^exponent times a number within a factor of the root of 2 from 1.
    constexpr uint64_t one = 0x3ff0000000000000;
    constexpr uint64_t root_of_half = 0x3fe6a09e667f3bcd;
    const uint64_t biased = (bit_cast<uint64_t>(x) + (one - root_of_half)) >> 52;
    const double exponent =
        bit_cast<double>(bit_cast<uint64_t>(rounder) + biased) - (rounder + 1023);
    const auto scale = bit_cast<double>((2046 - biased) << 52);
    const double f = (x * scale - 1) + lost * scale;
    // log(1 + f) = 2 artanh(s) = f - s (f - series).
    const double s = f / (2 + f);
    const double z = s * s;
    const double z2 = z * z;
    const double z4 = z2 * z2;
    const double low = (2.0 / 3 + z * (2.0 / 5)) + z2 * (2.0 / 7 + z * (2.0 / 9));
    const double middle = (2.0 / 11 + z * (2.0 / 13)) + z2 * (2.0 / 15 + z * (2.0 / 17));
    const double series = z * (low + z4 * (middle + z4 * (2.0 / 19 + z * (2.0 / 21))));
    return exponent * ln2_high + (f - (s * (f - series) - exponent * ln2_low));
}

// log(1 + x), for x above -1.
inline double portable_log1p(double x) {
    const Sum sum = Sum::of(1, x);
    return portable_log(sum.value, sum.error);
}

}  // namespace streameval
