// Rows and runs to one sorted run.
#pragma once

#include <vector>

#include "scores/run.hpp"

namespace streameval {

// All that these runs and blocks hold, with ascending parts and in the smaller of its forms.
Run merge(const std::vector<Run>& runs);

// The same of rows in any order. With no `parts`, all are of part 0.
Run sort_rows(const Array& parts, const Array& values, const Array& weights);

}  // namespace streameval
