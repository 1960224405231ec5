// Builds the cells of one part from cells that come in ascending order.
#pragma once

#include <optional>

#include "cells/cell.hpp"

namespace streameval {

// With a level, it pools the cells that share one of the grid's. Without, a wide cell absorbs the
// wide cells in its node, and the points there become nested. Two nodes are either apart or one
// holds the other, so no cell gets wider than the widest that came in.
template <class Weight>
class Pool {
  public:
    Pool(GroupCells<Weight>& group, std::optional<int> level)
        : group_(&group),
          first_(group.cells.size()),
          first_nested_(group.nested.size()),
          level_(level) {}

    [[nodiscard]] bool is_empty() const { return group_->cells.size() == first_; }
    [[nodiscard]] Cell<Weight>& last() const { return group_->cells.back(); }

    // Any later score whose key is no higher lies in the node of the last cell.
    [[nodiscard]] int64_t last_key() const { return last_key_; }

    void add(const Cell<Weight>& cell) {
        auto& cells = group_->cells;
        if (level_) {
            if (!is_empty() && last().joining_level(cell) <= *level_) {
                last().absorb(cell);
            } else {
                cells.push_back(cell);
                last_key_ = *level_ > 0 ? grid::last_key(cell.key, *level_) : INT64_MIN;
            }
        } else if (cell.is_point()) {
            if (cell.key <= last_key_) {
                group_->nested.push_back(cell);
            } else if (!is_empty() && last().low == cell.low) {
                last().absorb(cell);
            } else {
                cells.push_back(cell);
            }
        } else {
            add_wide(cell);
        }
    }

    // Ends the part.
    void close() {
        auto& nested = group_->nested;
        const auto begin = nested.begin() + static_cast<std::ptrdiff_t>(first_nested_);
        const auto is_lower = [](const auto& one, const auto& other) {
            return one.low < other.low;
        };
        if (!std::is_sorted(begin, nested.end(), is_lower)) {
            std::stable_sort(begin, nested.end(), is_lower);
        }
        size_t kept = first_nested_;
        for (size_t i = first_nested_; i < nested.size(); ++i) {
            if (kept > first_nested_ && nested[kept - 1].low == nested[i].low) {
                nested[kept - 1].absorb(nested[i]);
            } else {
                nested[kept++] = nested[i];
            }
        }
        nested.resize(kept);
        group_->starts.push_back(group_->cells.size());
        group_->nested_starts.push_back(kept);
    }

  private:
    void add_wide(Cell<Weight> cell) {
        auto& cells = group_->cells;
        const auto [first_key, last_key] = grid::node_ends(cell.key, grid::key(cell.high));
        size_t begin = cells.size() - static_cast<size_t>(cell.key <= last_key_);
        while (begin > first_ && cells[begin - 1].key >= first_key) {
            --begin;
        }
        for (size_t i = begin; i < cells.size(); ++i) {
            if (cells[i].is_point()) {
                group_->nested.push_back(cells[i]);
            } else {
                cell.absorb(cells[i]);
            }
        }
        cells.resize(begin);
        cells.push_back(cell);
        last_key_ = std::max(last_key_, last_key);
    }

    GroupCells<Weight>* group_;
    size_t first_;
    size_t first_nested_;
    std::optional<int> level_;
    int64_t last_key_ = INT64_MIN;
};

}  // namespace streameval
