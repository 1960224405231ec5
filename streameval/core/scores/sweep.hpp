// Where cuts fall among the values of their parts.
#pragma once

#include <vector>

#include "scores/run.hpp"

namespace streameval {

// Of one part. With more, sorting its blocks is the quicker way in any case.
inline constexpr size_t most_cuts_among_blocks = size_t{1} << 19;

// For each cut, the weight of its part at or above it in these runs and unweighted blocks, or
// above it if `strict`. The parts of the cuts ascend. The result is int64 or float64.
Array weight_above(const Run& cuts, const std::vector<Run>& runs, bool strict);

// Like `weight_above` for `counted`, given the answers for the earlier cuts `known`, which are
// among the present ones. Only the new cuts are searched for.
Array weight_above_again(const Run& cuts, const std::vector<Run>& counted, const Run& known);

// For each cut, the index of the first value of its part that is above it.
Array first_above(const Run& cuts, const Run& run);

}  // namespace streameval
