// From the outcomes of all images to each class's average precision and recall, as COCO has them.
#pragma once

#include "base/array.hpp"

namespace streameval {

// Detections by label, then best first, and then in the order of the images.
struct RankedDetections {
    Array labels;  // each distinct one
    Array starts;  // where the detections of each begin, and where the last end
    Array scores;
    Array images;    // int32: the place of its image
    Array ranks;     // int32: how many detections of its image and label come before it
    Array outcomes;  // a byte for each detection and threshold
};

// The arrays are those of `Matches`, for any number of images.
RankedDetections rank_detections(Span<const int64_t> image_starts, Span<const int32_t> labels,
                                 const Array& scores, const Array& outcomes, size_t levels);

// One figure of each draw, class and threshold, in that order. A class with no true box has NaN.
struct ClassFigures {
    Array average_precision;
    Array recall;
};

struct DetectionQuery {
    size_t levels;               // the number of thresholds
    size_t range;                // of area
    int64_t limit;               // on the detections of one label in one image
    Span<const int64_t> starts;  // of the detections of each class
    size_t draws;
    Span<const double> times_drawn;  // for each draw and image
    Span<const double> true_boxes;   // for each draw and class, those in the range
};

// It reads the images, ranks and outcomes.
ClassFigures accumulate_detections(const RankedDetections& ranked, const DetectionQuery& query);

}  // namespace streameval
