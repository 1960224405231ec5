// What each task counts of its rows.
#pragma once

#include "reduce/task.hpp"
#include "scores/run.hpp"

namespace streameval {

// The counts of a batch that has rows: see `Counts::run`.
Run count(const Task& task, const Batch& batch);

}  // namespace streameval
