// Times as whole microseconds since the Unix epoch, and the steps in which they fall.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

namespace streameval {

inline constexpr int64_t second = 1'000'000;
// The years 1 to 9999, which Python's `datetime` holds.
inline constexpr int64_t earliest_time = -62'135'596'800 * second;
inline constexpr int64_t latest_time = 253'402'300'800 * second - 1;
inline constexpr int64_t not_a_time = INT64_MIN;  // NumPy's NaT

inline int64_t floor_divide(int64_t number, int64_t divisor) {
    return number / divisor - static_cast<int64_t>(number % divisor < 0);
}

inline int64_t to_time(int64_t ticks, int64_t ticks_per_second) {
    const int64_t seconds = floor_divide(ticks, ticks_per_second);
    if (ticks == not_a_time || seconds < earliest_time / second || seconds > latest_time / second) {
        return not_a_time;
    }
    return ticks_per_second > second ? floor_divide(ticks, ticks_per_second / second)
                                     : ticks * (second / ticks_per_second);
}

inline int64_t to_time(double seconds) {
    constexpr int64_t first_second = earliest_time / second;
    constexpr int64_t last_second = latest_time / second;
    if (std::isnan(seconds) || seconds < first_second || seconds > last_second) {
        return not_a_time;
    }
    const auto truncated = static_cast<double>(static_cast<int64_t>(seconds));
    const double whole = truncated > seconds ? truncated - 1 : truncated;
    // Round to the nearest microsecond, so that 0.3 is 300 ms, but never up to the next second.
    const double ticks = std::min(((seconds - whole) * second + 0x1p52) - 0x1p52, second - 1.0);
    return static_cast<int64_t>(whole) * second + static_cast<int64_t>(ticks);
}

}  // namespace streameval
