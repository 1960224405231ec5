// The two forms of a sorted run: repeated values with no weights, and distinct values with weights.
#pragma once

#include "scores/run.hpp"

namespace streameval {

// Of a run that has no weights.
Run distinct(const Run& run);

// Whether the run would take at most `bytes` with its weights written as repeats.
bool repeats_fit(const Run& run, size_t bytes);
Run with_weights_as_repeats(const Run& run);

// In whichever form is smaller.
Run packed(const Run& run);

}  // namespace streameval
