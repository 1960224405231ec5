// What became of one detection at one IoU threshold, in each of COCO's ranges of area.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace streameval {

// All, small, medium and large. Both ends are included, so a box may lie in two sizes.
inline constexpr std::array<std::array<double, 2>, 4> area_ranges{
    {{0, 1e10}, {0, 32 * 32}, {32 * 32, 96 * 96}, {96 * 96, 1e10}}};

// A set of those ranges has bit r for range r.
inline constexpr unsigned all_ranges = (1U << area_ranges.size()) - 1;

// An outcome is one byte. Its low half is the set of ranges in which the detection is a true
// positive, and its high half the set in which it is a false one. In the others it is ignored.
inline constexpr size_t false_positive_shift = area_ranges.size();

}  // namespace streameval
