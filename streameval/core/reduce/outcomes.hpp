// From a table of counts to the four outcomes of each class.
#pragma once

#include "scores/run.hpp"

namespace streameval {

// Entries in any order, which may repeat. The weights are int64 or float64, and the rest int64.
struct Table {
    Array groups;
    Array rows;
    Array columns;
    Array weights;
};

// Of a sorted run of counts. Its weights are float64 once a weight of a row was fractional.
Table table_of(const Run& counts);

// Of a confusion table: group * width + class, ascending, for each class that a group holds.
Array classes_of(const Table& table, int64_t width);

// Each array has an entry per part.
struct Outcomes {
    Array tp;
    Array fp;
    Array fn;
    Array tn;
    Array missed;
    Array weighted;
    Array fractional;
    Array out_of_range;
};

// The parts are those that `numbers` lists as `classes_of` does or, if it is absent, all classes of
// all groups. With `exclusive` classes the table is a confusion matrix.
Outcomes outcomes_of(const Table& table, const Array& numbers, size_t groups, size_t width,
                     bool exclusive);

// For one row of `parts` values after another, the mean of the range from each of `starts` on.
// The weights are one row for all, or a row for each.
// A NaN is left out, unless it is to count as zero. No part of weight 0 changes a bit of a mean.
Array weighted_means(Span<const double> values, Span<const double> weights, size_t parts,
                     Span<const int64_t> starts, bool nan_is_zero);

}  // namespace streameval
