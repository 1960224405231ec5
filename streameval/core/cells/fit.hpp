// Makes the cells of a group wider until there are at most `capacity` of them.
#pragma once

#include "cells/cell.hpp"

namespace streameval {

// All cells stay at one level. Returns the lowest that fits, which is not below `level`.
template <class Weight>
int fit_on_grid(GroupCells<Weight>& group, size_t capacity, int level);

// Cells are disjoint nodes, each at its own level. The boundaries that matter least to AP go.
template <class Weight>
void fit_adaptively(GroupCells<Weight>& group, size_t capacity);

}  // namespace streameval
