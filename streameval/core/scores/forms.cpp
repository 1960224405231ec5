#include "scores/forms.hpp"

#include <numeric>

#include "base/threads.hpp"
#include "base/vectors.hpp"

namespace streameval {
namespace {

// The values that differ from the one before them, among those from `begin` + 1 up to `end`.
template <class Value>
size_t count_changes(const Value* values, size_t begin, size_t end) {
    return end - begin < 2
               ? 0
               : count_where(
                     end - begin - 1,
                     [from = values + begin](size_t i) { return from[i + 1] != from[i]; });
}

// Calls `visit(segment, begin, end)` for the entries that each segment has in this range.
template <class Visit>
void each_overlap(const Segments& segments, size_t begin, size_t end, const Visit& visit) {
    const auto starts = segments.starts.span<int64_t>();
    const int64_t* const after =
        std::upper_bound(starts.begin(), starts.end(), static_cast<int64_t>(begin));
    for (auto segment = static_cast<size_t>(after - starts.begin()) - 1; begin < end; ++segment) {
        const size_t stop = std::min(end, segments.end(segment));
        visit(segment, begin, stop);
        begin = stop;
    }
}

// For each slice of an unweighted run, the distinct values before it, and then those of all.
template <class Value>
std::vector<size_t> count_distinct(const Run& run, const Slices& slices) {
    std::vector<size_t> before(slices.count() + 1);
    slices.each([&](size_t slice, size_t from, size_t to) {
        size_t count = 0;
        each_overlap(run.segments, from, to, [&](size_t segment, size_t begin, size_t end) {
            const auto opens = static_cast<size_t>(begin == run.segments.begin(segment));
            count += begin == end
                         ? 0
                         : opens + count_changes(run.values.as<Value>(), begin + opens - 1, end);
        });
        before[slice + 1] = count;
    });
    std::partial_sum(before.begin(), before.end(), before.begin());
    return before;
}

template <class Value>
Run with_repeats_as_weights(const Run& run, const Slices& slices,
                            const std::vector<size_t>& before) {
    const size_t size = before.back();
    Run pairs{{run.segments.parts, Array(Type::int64, run.segments.starts.size())},
              Array(type_of<Value>, size),
              Array(Type::int64, size)};
    auto* const starts = pairs.segments.starts.as<int64_t>();
    std::fill_n(starts, pairs.segments.starts.size(), static_cast<int64_t>(size));
    slices.each([&](size_t slice, size_t from, size_t to) {
        const Value* const values = run.values.as<Value>();
        auto* const kept = pairs.values.as<Value>();
        auto* const repeats = pairs.weights.as<int64_t>();
        size_t next = before[slice];
        each_overlap(run.segments, from, to, [&](size_t segment, size_t begin, size_t end) {
            const auto repeats_last = [&](size_t i) { return values[i] == values[i - 1]; };
            if (begin == run.segments.begin(segment)) {
                starts[segment] = static_cast<int64_t>(next);
            } else {  // repeats that began in the slice before are counted there
                while (begin < end && repeats_last(begin)) {
                    ++begin;
                }
            }
            if (begin == end) {
                return;
            }
            while (end < run.segments.end(segment) && repeats_last(end)) {
                ++end;
            }
            // Each value is written again and again until the next one comes, which needs no
            // branch.
            size_t place = next;
            int64_t count = 0;
            for (Value last = values[begin]; begin < end; ++begin) {
                const auto is_new = static_cast<size_t>(values[begin] != last && count > 0);
                last = values[begin];
                place += is_new;
                count = (count & (static_cast<int64_t>(is_new) - 1)) + 1;
                kept[place] = last;
                repeats[place] = count;
            }
            next = place + 1;
        });
    });
    return pairs;
}

double total_weight(const Run& run) {
    const auto weights = run.weights.span<int64_t>();
    return std::accumulate(weights.begin(), weights.end(), 0.0, [](double sum, int64_t weight) {
        return sum + (weight > 0 ? static_cast<double>(weight) : HUGE_VAL);
    });
}

}  // namespace

bool repeats_fit(const Run& run, size_t bytes) {
    const auto value_bytes = static_cast<double>(size_of(run.values.type()));
    return run.weights.type() == Type::int64 &&
           total_weight(run) * value_bytes <= static_cast<double>(bytes);
}

Run with_weights_as_repeats(const Run& run) {
    Run plain{{run.segments.parts, Array::zeros<int64_t>(run.segments.starts.size())},
              Array(run.values.type(), static_cast<size_t>(total_weight(run))),
              {},
              run.is_sorted};
    with_value_type(run.values.type(), [&](auto zero) {
        using Value = decltype(zero);
        auto* out = plain.values.as<Value>();
        for (size_t segment = 0; segment < run.segments.count(); ++segment) {
            for (size_t i = run.segments.begin(segment); i < run.segments.end(segment); ++i) {
                out = std::fill_n(out, run.weights.as<int64_t>()[i], run.values.as<Value>()[i]);
            }
            plain.segments.starts.as<int64_t>()[segment + 1] = out - plain.values.as<Value>();
        }
    });
    return plain;
}

Run distinct(const Run& run) {
    return with_value_type(run.values.type(), [&](auto zero) {
        using Value = decltype(zero);
        const Slices slices(run.values.size());
        return with_repeats_as_weights<Value>(run, slices, count_distinct<Value>(run, slices));
    });
}

Run packed(const Run& run) {
    if (run.weights.exists()) {
        return repeats_fit(run, run.values.bytes() + run.weights.bytes())
                   ? with_weights_as_repeats(run)
                   : run;
    }
    return with_value_type(run.values.type(), [&](auto zero) {
        using Value = decltype(zero);
        const Slices slices(run.values.size());
        const auto before = count_distinct<Value>(run, slices);
        const bool pairs_are_smaller =
            before.back() * (sizeof(Value) + sizeof(int64_t)) < run.values.bytes();
        return pairs_are_smaller ? with_repeats_as_weights<Value>(run, slices, before) : run;
    });
}

}  // namespace streameval
