// Reduces each query's candidates to what its metrics need: where the graded ones rank.
#pragma once

#include "rows/column.hpp"

namespace streameval {

// Query i has the candidates from `starts[i]` up to `starts[i + 1]`, and likewise `missed` ones,
// which have a grade but were not retrieved. Without scores, the candidates are in order of rank.
struct Queries {
    Span<const int64_t> starts;
    Column grades;
    Column scores;
    Span<const int64_t> missed_starts;  // empty if none were missed
    Span<const double> missed;
    double min_relevance = 1;
};

// A tie is the candidates of one score, even if there is only one. Those without a gain are left
// out.
struct RankedQueries {
    // The first candidate whose grade is negative or not finite, or whose score is NaN, or -1.
    // If there is one, the arrays are absent.
    int64_t refused = -1;
    // Per tie, from a query's worst to its best: the candidates ranked ahead of it, its own, those
    // of them that are relevant, and the sum of its grades.
    Array tie_starts, ahead, sizes, relevant, gains;
    // Per query, its distinct grades above 0 from the highest, and how often each was given.
    Array grade_starts, grades, counts;
};

RankedQueries rank_queries(const Queries& queries);

}  // namespace streameval
