// Matches each image's detections to its true boxes, by the rules of COCO's evaluation.
#pragma once

#include "base/array.hpp"

namespace streameval {

// The boxes of several images. Each box is four doubles: left, top, width and height.
struct ImageBoxes {
    Span<const int64_t> starts;
    Span<const double> boxes;
    Span<const int32_t> labels;
};

struct TrueBoxes : ImageBoxes {
    Span<const double> areas;
    Span<const double> is_crowd;
};

struct DetectedBoxes : ImageBoxes {
    Span<const double> scores;
};

struct Matches {
    // The detections that the limit leaves, in each image by label and then best first.
    Array starts;
    Array labels;    // int32
    Array scores;    // float64
    Array outcomes;  // a byte for each detection and threshold
    // The true boxes, with the starts that they came with.
    Array true_labels;  // int32
    Array true_ranges;  // the set of ranges in which the box is to be found: none for a crowd
    // A hash of each image, and of its true boxes alone. The order of boxes counts only where it
    // decides a match or a tie. Labels are left out, since merging may renumber them.
    Array digests;
    Array true_digests;
};

// `thresholds` ascend. `limit` is the most detections that count for one label in one image.
Matches match_boxes(const TrueBoxes& truth, const DetectedBoxes& detected,
                    Span<const double> thresholds, size_t limit);

}  // namespace streameval
