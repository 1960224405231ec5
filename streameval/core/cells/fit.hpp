// Makes the cells of a group wider until there are at most `capacity` of them.
#pragma once

#include <array>

#include "cells/cell.hpp"

namespace streameval {

// All cells stay at one level. Returns the lowest that fits, which is not below `level`.
template <class Weight>
int fit_on_grid(GroupCells<Weight>& group, size_t capacity, int level);

struct Capacity {
    size_t cells;  // of one group, or 0 for any number
    // Adaptive cells keep the boundaries of the grid that has so many, whatever rows have come.
    size_t grid_cells;
};

// Each cell is at its own level. The lighter nested points go, and then the boundaries that matter
// least to AP.
template <class Weight>
void fit_adaptively(GroupCells<Weight>& group, Capacity room);

// The cells that an adaptive fit leaves free. Until they are used up, each new score keeps a cell
// of its own, which is how a popular score shows itself even in batches of one row.
inline size_t spare_cells(size_t capacity) { return capacity / 16; }

// For each level, the number of boundaries that go at it.
using LevelCounts = std::array<size_t, grid::never + 1>;

// The lowest level at which at most `capacity` of these boundaries remain.
int fitting_level(const LevelCounts& counts, size_t capacity);

// A cell that holds no more than this share of the rows in it or above it is about as fine as a fit
// would leave it.
double finest_blur(size_t capacity, double positives, double negatives, double rank);

}  // namespace streameval
