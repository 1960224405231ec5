#include "rows/times.hpp"

#include <chrono>
#include <cmath>

#include "base/vectors.hpp"

namespace streameval {
namespace {

constexpr int64_t first_second = earliest_time / second;
constexpr int64_t last_second = latest_time / second;

int64_t floor_divide(int64_t number, int64_t divisor) {
    return number / divisor - static_cast<int64_t>(number % divisor < 0);
}

}  // namespace

int64_t seconds_to_time(double seconds) {
    if (std::isnan(seconds) || seconds < first_second || seconds > last_second) {
        return not_a_time;
    }
    const auto truncated = static_cast<double>(static_cast<int64_t>(seconds));
    const double whole = truncated > seconds ? truncated - 1 : truncated;
    // Round to the nearest microsecond, so that 0.3 is 300 ms, but never up to the next second.
    const double ticks = std::min(((seconds - whole) * second + 0x1p52) - 0x1p52, second - 1.0);
    return static_cast<int64_t>(whole) * second + static_cast<int64_t>(ticks);
}

StepFinder::StepFinder(int64_t step, std::optional<int64_t> max_future, int64_t ticks_per_second)
    : step_(step), ticks_per_second_(ticks_per_second) {
    if (max_future) {
        const auto now = std::chrono::system_clock::now().time_since_epoch();
        latest_ = std::min<int64_t>(
            latest_,
            std::chrono::duration_cast<std::chrono::microseconds>(now).count() + *max_future);
    }
}

int64_t StepFinder::time_of(int64_t ticks) const {
    if (ticks_per_second_ > second) {  // so fine that they cannot leave the years
        return ticks == not_a_time ? not_a_time : floor_divide(ticks, ticks_per_second_ / second);
    }
    const int64_t seconds = floor_divide(ticks, ticks_per_second_);
    return seconds < first_second || seconds > last_second ? not_a_time
                                                           : ticks * (second / ticks_per_second_);
}

// Neighbouring rows mostly share their step. Once two do, the next are only compared with its ends.
template <class Time>
size_t StepFinder::find(Span<const Time> times, size_t first_row,
                        std::vector<Stretch>& stretches) const {
    for (size_t i = 0; i < times.size(); ++i) {
        const int64_t time = time_of(times[i]);
        if (time == not_a_time || time > latest_) {
            return i;
        }
        if (const int64_t step = floor_divide(time, step_);
            stretches.empty() || stretches.back().step != step) {
            stretches.push_back({first_row + i, step});
        } else {
            i += rows_in_step<Time>({times.data() + i + 1, times.size() - i - 1}, step);
        }
    }
    return times.size();
}

// How many of these times, from the first on, lie in the whole seconds of a step.
template <class Time>
size_t StepFinder::rows_in_step(Span<const Time> times, int64_t step) const {
    const auto in_ticks = [ticks = ticks_per_second_](int64_t seconds) {
        return static_cast<Time>(std::clamp(seconds, -(INT64_MAX / ticks), INT64_MAX / ticks) *
                                 ticks);
    };
    const Time low = in_ticks(-floor_divide(-std::max(step * step_, earliest_time), second));
    const Time high = in_ticks(floor_divide(std::min((step + 1) * step_, latest_), second));
    const auto is_outside = [=](size_t row) {
        const Time time = times[row];
        return !((time >= low) & (time < high));
    };
    return times.size() == 0 || is_outside(0) ? 0 : first_where(times.size(), is_outside);
}

template size_t StepFinder::find(Span<const int64_t>, size_t, std::vector<Stretch>&) const;
template size_t StepFinder::find(Span<const double>, size_t, std::vector<Stretch>&) const;

}  // namespace streameval
