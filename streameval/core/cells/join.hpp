// Cells and sorted scores to one set of cells, within a budget.
#pragma once

#include <vector>

#include "scores/run.hpp"

namespace streameval {

// They ascend by `low` within each segment, and a nested point follows a wide cell that starts at
// its score. A side that is absent has no rows. Adaptive cells have a level each, which follows
// from their ends, so their `levels` are not read.
struct Cells {
    Segments segments;
    Array levels;  // int8, one for each segment
    Array low;
    Array high;
    Array positives;
    Array negatives;
};

struct Budget {
    size_t bytes;  // for the parts of one group together, or 0 for any number of cells
    size_t width;  // the parts of a group
    bool is_adaptive;
};

// On the grid, each part gets the lowest level that is not below any that it has in `pieces`.
// With a budget, the parts of a group share the lowest such level at which their cells fit.
Cells join_cells(const std::vector<Cells>& pieces, const Run& positives, const Run& negatives,
                 Budget budget);

}  // namespace streameval
