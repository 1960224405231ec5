// Times as whole microseconds since the Unix epoch, and the steps in which they fall.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "rows/batch.hpp"

namespace streameval {

inline constexpr int64_t second = 1'000'000;
// The years 1 to 9999, which Python's `datetime` holds.
inline constexpr int64_t earliest_time = -62'135'596'800 * second;
inline constexpr int64_t latest_time = 253'402'300'800 * second - 1;
inline constexpr int64_t not_a_time = INT64_MIN;  // NumPy's NaT

// `not_a_time` for NaN, and for what lies outside those years.
int64_t seconds_to_time(double seconds);

// Times are int64_t ticks or double seconds.
class StepFinder {
  public:
    // It reads the clock, if there is a `max_future`.
    StepFinder(int64_t step, std::optional<int64_t> max_future, int64_t ticks_per_second);

    [[nodiscard]] int64_t time_of(int64_t ticks) const;
    [[nodiscard]] static int64_t time_of(double seconds) { return seconds_to_time(seconds); }

    // Extends the stretches by the rows from `first_row` on, which have these times. Returns the
    // index of the first that is no time or lies too far ahead, and otherwise their number.
    template <class Time>
    size_t find(Span<const Time> times, size_t first_row, std::vector<Stretch>& stretches) const;

  private:
    template <class Time>
    [[nodiscard]] size_t rows_in_step(Span<const Time> times, int64_t step) const;

    int64_t step_;
    int64_t ticks_per_second_;
    int64_t latest_ = latest_time;
};

}  // namespace streameval
