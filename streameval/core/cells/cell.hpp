// The cells of one group while they are joined and fitted.
#pragma once

#include <vector>

#include "cells/grid.hpp"

namespace streameval {

// The scores from `low` to `high`, whose order is not kept.
template <class Weight>
struct Cell {
    int64_t key;  // that of `low` on the grid
    double low;
    double high;
    Weight positives;
    Weight negatives;

    // Takes in a cell that starts no lower.
    void absorb(const Cell& other) {
        high = std::max(high, other.high);
        positives = plus(positives, other.positives);
        negatives = plus(negatives, other.negatives);
    }

    // The lowest level at which it shares a cell with one that starts no lower.
    [[nodiscard]] int joining_level(const Cell& next) const {
        return low == next.low ? 0 : grid::differing_bits(key, next.key) + 1;
    }
};

// They ascend within each part. Boundary i is the one just below cell i.
template <class Weight>
struct GroupCells {
    std::vector<Cell<Weight>> cells;
    std::vector<size_t> starts{0};  // of each part, and the end of the last

    // For each boundary, the lowest level at which it goes.
    [[nodiscard]] std::vector<int8_t> joining_levels() const {
        std::vector<int8_t> levels(cells.size());
        for (size_t i = 1; i < cells.size(); ++i) {
            levels[i] = static_cast<int8_t>(cells[i - 1].joining_level(cells[i]));
        }
        for (size_t part = 0; part + 1 < starts.size(); ++part) {
            levels[starts[part]] = grid::never;
        }
        return levels;
    }

    // Pools the cells on both sides of each boundary that `goes`, unless it starts a part.
    template <class Condition>
    void remove_boundaries(const Condition& goes) {
        size_t kept = 0;
        for (size_t part = 0; part + 1 < starts.size(); ++part) {
            const size_t first = std::exchange(starts[part], kept);
            for (size_t i = first; i < starts[part + 1]; ++i) {
                if (i > first && goes(i)) {
                    cells[kept - 1].absorb(cells[i]);
                } else {
                    cells[kept++] = cells[i];
                }
            }
        }
        starts.back() = kept;
        cells.resize(kept);
    }
};

}  // namespace streameval
