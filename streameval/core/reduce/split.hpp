// The scores of rows, by part and side. A part is group * (parts of a group) + column.
#pragma once

#include <vector>

#include "reduce/task.hpp"
#include "scores/run.hpp"

namespace streameval {

// Blocks, whose parts ascend.
struct Sides {
    Run positives;
    Run negatives;
};

// Those of each batch. The batches share the memory of each side, since one large allocation takes
// far less time to fill than many small ones. They must have rows, and one format.
std::vector<Sides> split(const Task& task, const std::vector<Batch>& batches);

}  // namespace streameval
