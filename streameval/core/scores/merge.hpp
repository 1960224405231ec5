// Rows and runs to one sorted run.
#pragma once

#include <vector>

#include "scores/run.hpp"

namespace streameval {

// All that these runs and blocks hold, with ascending parts. Of the two forms, which are repeated
// values with no weights and distinct values with weights, it takes the smaller.
Run merge(const std::vector<Run>& runs);

// The same of rows in any order. With no `parts`, all are of part 0.
Run sort_rows(const Array& parts, const Array& values, const Array& weights);

// A sorted run with each value once, and with weights.
Run distinct(const Run& run);

// The same sorted run, with its weights written as repeats if that takes no more memory.
Run packed(const Run& run);

// One block with all the values of these unweighted runs and blocks.
Run concatenate(const std::vector<Run>& blocks);

// The parts and the values of about so many entries of these blocks, one from each equal stretch.
std::pair<Array, Array> sample(const std::vector<Run>& blocks, size_t wanted);

}  // namespace streameval
