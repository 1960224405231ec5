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

    // Its rows share one score, so nothing of their order is lost.
    [[nodiscard]] bool is_point() const { return low == high; }

    void absorb(const Cell& other) {
        key = std::min(key, other.key);
        low = std::min(low, other.low);
        high = std::max(high, other.high);
        positives = plus(positives, other.positives);
        negatives = plus(negatives, other.negatives);
    }

    // The lowest level at which it shares a cell with one that starts no lower.
    [[nodiscard]] int joining_level(const Cell& next) const {
        return low == next.low ? 0 : grid::differing_bits(key, next.key) + 1;
    }
};

// The cells ascend within each part, and their nodes are apart. Boundary i is just below cell i.
template <class Weight>
struct GroupCells {
    std::vector<Cell<Weight>> cells;
    std::vector<size_t> starts{0};  // of each part, and the end of the last
    // Points that lie in the node of a wide cell, which is their host. They ascend too.
    std::vector<Cell<Weight>> nested;
    std::vector<size_t> nested_starts{0};

    [[nodiscard]] size_t size() const { return cells.size() + nested.size(); }

    // Calls `visit` with each cell and each nested point, by part and then by lowest score.
    template <class Visit>
    void in_order(const Visit& visit) const {
        for (size_t part = 0, i = 0, point = 0; part + 1 < starts.size(); ++part) {
            for (; point < nested_starts[part + 1]; ++point) {
                for (; i < starts[part + 1] && cells[i].low <= nested[point].low; ++i) {
                    visit(cells[i]);
                }
                visit(nested[point]);
            }
            for (; i < starts[part + 1]; ++i) {
                visit(cells[i]);
            }
        }
    }

    // Calls `visit` with the index of each nested point, and that of its host.
    template <class Visit>
    void each_nested(const Visit& visit) const {
        for (size_t part = 0; part + 1 < starts.size(); ++part) {
            size_t host = starts[part];
            for (size_t i = nested_starts[part]; i < nested_starts[part + 1]; ++i) {
                const auto distance = [&](size_t cell) {
                    return static_cast<uint64_t>(cells[cell].key ^ nested[i].key);
                };
                // The host is the one of its two neighbours whose key has more bits in common.
                while (host + 1 < starts[part + 1] && (cells[host + 1].key <= nested[i].key ||
                                                       distance(host + 1) < distance(host))) {
                    ++host;
                }
                visit(i, host);
            }
        }
    }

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
