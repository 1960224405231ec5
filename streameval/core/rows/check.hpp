// The check of a batch: it copies the rows that count, or says which value is refused.
#pragma once

#include <optional>
#include <vector>

#include "rows/batch.hpp"
#include "rows/lookup.hpp"

namespace streameval {

// Why rows were not taken. Where a batch has several faults, the one listed first is reported.
enum class Refusal : uint8_t {
    none,
    unreadable,  // an argument is not yet numbers in the shape of the rows
    closed,
    full,
    mask,
    weight,
    fractional_weight,  // never reported: the stage tries again with room for fractions
    truth,
    output,
    group,
    time,
    future_time,
    overflow,
};

// What the rows of an accumulator must be, while its labels and groups stay the same.
struct Rules {
    Kind kind = Kind::scores;
    size_t width = 1;
    Labels labels;  // for `binary`, id 0 is the positive label
    std::vector<int64_t> ignore;
    std::optional<Labels> groups;
    int64_t step = 0;  // in microseconds; 0 if the rows have no time
    std::optional<int64_t> max_future;
    // For pairs of labels that have no group or time and are only counted. Dropping an ignored pair
    // costs more than passing over it later, so it may stay, with `ignored_id` for both labels.
    bool may_keep_ignored = false;
};

struct Arguments {
    size_t rows = 0;
    Column truth;
    Column output;
    Column weights;
    Column mask;
    Column groups;
    Column times;
};

// The weight of rows. Whole weights are kept apart, since a double would round their sum.
struct Weight {
    uint64_t whole = 0;  // it stops growing once it has passed every limit
    double fractional = 0;

    void add(uint64_t more) { whole = std::min(whole + more, uint64_t{1} << 63); }
    void add(const Weight& other);
    [[nodiscard]] bool exceeds(int64_t limit) const {
        const auto most = static_cast<uint64_t>(limit);
        return whole > most || (fractional > 0 && fractional >= static_cast<double>(most - whole));
    }
};

struct Checked {
    size_t kept = 0;
    uint32_t highest_class = 0;
    Weight weight;
    std::vector<Stretch> stretches;  // with `begin` counted among the rows that were kept

    Refusal refusal = Refusal::none;
    // The flat position of the refused value or, for labels and groups, of each that is unknown.
    std::vector<int64_t> positions;
    bool is_partial = false;  // later rows may hold more unknown labels
};

// Writes the rows that count to `storage` from row `place` on. There must be room for all rows.
Checked check(const Rules& rules, const Arguments& arguments, const Storage& storage, size_t place);

}  // namespace streameval
