// Sums of weights that do not drift. Whole weights are int64_t, and fractional ones a `Sum`.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

namespace streameval {

// A rounded sum, and what the rounding has lost.
struct Sum {
    double value;
    double error;

    // Knuth's exact addition. It is why the core must be built without fast-math.
    static Sum of(double one, double other) {
        const double value = one + other;
        const double added = value - one;
        return {value, (one - (value - added)) + (other - added)};
    }

    static Sum of(int64_t whole) {
        const int64_t low = whole % (int64_t{1} << 32);
        return of(static_cast<double>(whole - low), static_cast<double>(low));
    }
};

inline Sum plus(Sum one, Sum other) {
    const Sum rough = Sum::of(one.value, other.value);
    const double error = rough.error + (one.error + other.error);
    const double value = rough.value + error;
    return {value, error - (value - rough.value)};
}

// A forged state can hold weights that overflow, which is defined only for unsigned integers.
inline int64_t plus(int64_t one, int64_t other) {
    return static_cast<int64_t>(static_cast<uint64_t>(one) + static_cast<uint64_t>(other));
}

inline int64_t minus(int64_t one, int64_t other) {
    return static_cast<int64_t>(static_cast<uint64_t>(one) - static_cast<uint64_t>(other));
}

inline double plus(double one, double other) { return one + other; }
inline double minus(double one, double other) { return one - other; }

// Of a sum of whole weights. One that int64_t cannot hold becomes the largest that it can.
inline int64_t to_whole(Sum sum) {
    const double value = sum.value < 0x1p63 ? std::max(sum.value, 0.0) : 0x1p63 - 1024;
    const double rest = (sum.value - value) + sum.error;
    return static_cast<int64_t>(value) + static_cast<int64_t>(std::abs(rest) < 1024 ? rest : 1023);
}

// What readers get of a weight.
inline int64_t rounded(int64_t weight) { return weight; }
inline double rounded(Sum weight) { return weight.value; }

}  // namespace streameval
