// Sums of a function of each score. They are exact, so the scores need no order and no sorting.
#pragma once

#include <vector>

#include "scores/run.hpp"

namespace streameval {

enum class Measure : uint8_t { probability, log_loss, squared_error };

// A function of the score of a row, which is a probability or a logit.
struct Term {
    Measure measure;
    bool positive;
    bool logits;
};

// The term of each of these scores.
Array terms_of(const Array& scores, Term term);

// The bin of each score's probability. Bins are closed on the left, and the last on both sides.
Array bins_of(const Array& scores, bool logits, size_t bins);

struct TermSums {
    Array sums;     // for each part and bin, of the terms times their weights
    Array weights;  // for each part and bin
    Array lowest;   // for each part, its lowest score, or infinity if it has none
    Array highest;
};

// With more than one bin, the term must be the probability.
TermSums sum_terms(const std::vector<Run>& runs, size_t parts, Term term, size_t bins);

}  // namespace streameval
