// The settings of a task that decide what its rows are reduced to.
#pragma once

#include <vector>

#include "rows/batch.hpp"

namespace streameval {

// Scores outside this range cannot be probabilities, even with some rounding.
inline constexpr double lowest_probability = -0.001;
inline constexpr double highest_probability = 1.001;

struct Task {
    Kind kind = Kind::binary;
    size_t width = 1;
    std::vector<double> thresholds;  // one for all columns, or one for each
    // Where to count the scores that cannot be probabilities: one flag, or one for each threshold.
    std::vector<bool> checks_range;
    std::vector<int32_t> top_k;
    bool takes_softmax = false;
    bool confidence = false;  // a last part ranks each row's top score
    bool per_row = false;

    void require_to_suit(const Batch& batch) const {
        require(batch.size() > 0 && batch.format().kind == kind && batch.format().width == width,
                "the batch is empty, or is that of another task");
    }
};

// Whole weights as int64, and none if all are 1, whatever type they came in.
Array simplest_weights(const Batch& batch);

}  // namespace streameval
