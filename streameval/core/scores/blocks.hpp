// What is done with blocks while they stay unsorted.
#pragma once

#include <utility>
#include <vector>

#include "scores/run.hpp"

namespace streameval {

// One block with all the values of these unweighted runs and blocks.
Run concatenate(const std::vector<Run>& blocks);

// The parts and the values of about so many entries of these blocks, one from each equal stretch.
std::pair<Array, Array> sample(const std::vector<Run>& blocks, size_t wanted);

}  // namespace streameval
