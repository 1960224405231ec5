// Reads the sorted, unweighted rows that a join adds to one part, many at a time.
#pragma once

#include <limits>

#include "cells/fit.hpp"
#include "scores/run.hpp"

namespace streameval {

// No score is at or above it.
inline constexpr double no_score = std::numeric_limits<double>::quiet_NaN();

// The rows of one side that have not been taken yet.
class SideRows {
  public:
    SideRows() = default;
    SideRows(const Array& scores, const Piece& piece)
        : scores_(&scores), next_(piece.begin), end_(piece.begin + piece.size), low_(at(next_)) {}

    [[nodiscard]] size_t size() const { return end_ - next_; }
    [[nodiscard]] double low() const { return low_; }
    [[nodiscard]] int64_t key_after(size_t rows) const { return grid::key(at(next_ + rows)); }

    // How many of the next rows have a score of at most `last`.
    [[nodiscard]] size_t count_up_to(double last) const {
        if (!(low_ <= last)) {
            return 0;
        }
        return with_score_type(scores_->type(), [&](auto zero) {
            // Mostly there are few, and it is quicker to compare a whole block than to stop early.
            const auto* const scores = scores_->as<decltype(zero)>() + next_;
            size_t rows = 0;
            for (size_t step = block; rows + step < size() && scores[rows + step] <= last;) {
                rows += step;
                step = scores[std::min(rows + 2 * step, size() - 1)] <= last ? 2 * step : block;
            }
            if (rows + block > size()) {
                return static_cast<size_t>(std::upper_bound(scores + rows, scores + size(), last) -
                                           scores);
            }
            size_t more = 0;
            for (size_t i = 0; i < block; ++i) {
                more += static_cast<size_t>(scores[rows + i] <= last);
            }
            return rows + more;
        });
    }

    // How many of the next `rows` come before a score that has more than `most` of them.
    [[nodiscard]] size_t before_popular(size_t rows, size_t most) const {
        for (size_t row = next_; row + most < next_ + rows; ++row) {
            if (at(row) == at(row + most)) {
                return row - next_;
            }
        }
        return rows;
    }

    template <class Weight>
    void move(size_t rows, Weight& weight, double& high) {
        if (rows == 0) {
            return;
        }
        next_ += rows;
        high = std::max(high, at(next_ - 1));
        low_ = next_ < end_ ? at(next_) : no_score;
        if constexpr (std::is_integral_v<Weight>) {
            weight = plus(weight, static_cast<int64_t>(rows));
        } else {
            weight = plus(weight, Sum::of(static_cast<int64_t>(rows)));
        }
    }

  private:
    static constexpr size_t block = 8;

    [[nodiscard]] double at(size_t row) const { return score_at(*scores_, row); }

    const Array* scores_ = nullptr;
    size_t next_ = 0;
    size_t end_ = 0;
    double low_ = no_score;
};

// To give each score of a large batch a cell, only for the fit to pool most of them, would take
// most of an update's time. So rows are pooled as they are read, about as finely as a fit of
// these rows alone would pool them.
class NewRows {
  public:
    // With a `capacity`, the cells are adaptive, and popular scores are kept apart.
    NewRows(SideRows positives, SideRows negatives, Capacity capacity)
        : positives_(positives),
          negatives_(negatives),
          all_positives_(static_cast<double>(positives.size())),
          all_negatives_(static_cast<double>(negatives.size())),
          capacity_(capacity.cells) {
        survey(positives.size() > negatives.size() ? positives : negatives, capacity.grid_cells);
        update_limits();
    }

    [[nodiscard]] size_t size() const { return positives_.size() + negatives_.size(); }
    [[nodiscard]] double low() const {
        return negatives_.size() == 0 || positives_.low() < negatives_.low() ? positives_.low()
                                                                             : negatives_.low();
    }

    // The rows of the lowest score.
    template <class Weight>
    Cell<Weight> take() {
        const double lowest = low();
        Cell<Weight> cell{grid::key(lowest), lowest, lowest, {}, {}};
        const size_t positives = positives_.count_up_to(lowest);
        const size_t negatives = negatives_.count_up_to(lowest);
        require(positives + negatives > 0, "a score must be a number");
        took_popular_ = positives > most_positives_ || negatives > most_negatives_;
        repeats_ -= std::min(repeats_, took_popular_ ? positives + negatives : 0);
        positives_.move(positives, cell.positives, cell.high);
        negatives_.move(negatives, cell.negatives, cell.high);
        return cell;
    }

    // Counts the rows up to a key into a cell, unless they reach `limit` or a popular score.
    template <class Weight>
    void count_into(Cell<Weight>& cell, int64_t last_key, double limit) {
        double last = grid::last_score(last_key);
        last = last <= HUGE_VAL && grid::key(last) <= last_key ? last : cell.high;
        last = below(limit, last);
        update_limits();
        count_side(negatives_, cell.negatives, cell.high, last, most_negatives_);
        // A score that is popular among the negatives may have few positives, which go with them.
        if (positives_.low() <= last) {
            count_side(positives_, cell.positives, cell.high, below(negatives_.low(), last),
                       most_positives_);
        }
    }

    // Widens the cell that was just taken, within a node that holds neither of these keys.
    template <class Weight>
    void widen(Cell<Weight>& cell, int64_t key_below, int64_t key_above) {
        update_limits();
        if (coarsest_ == 0 || took_popular_ || most_negatives_ < 2) {
            return;
        }
        int level = std::min({coarsest_, grid::differing_bits(cell.key, key_below),
                              grid::differing_bits(cell.key, key_above)});
        for (const auto& [side, most] :
             {std::pair(&positives_, most_positives_), std::pair(&negatives_, most_negatives_)}) {
            if (side->size() >= most) {
                level = std::min(level, grid::differing_bits(cell.key, side->key_after(most - 1)));
            }
        }
        if (level > 0) {
            count_into(cell, grid::last_key(cell.key, level), no_score);
        }
    }

  private:
    // The highest score that is below `limit`, and at most `last`.
    static double below(double limit, double last) {
        if (limit == -HUGE_VAL) {
            return no_score;
        }
        return last >= limit ? std::nextafter(limit, -HUGE_VAL) : last;
    }

    template <class Weight>
    static void count_side(SideRows& side, Weight& weight, double& high, double last, size_t most) {
        side.move(side.before_popular(side.count_up_to(last), most), weight, high);
    }

    // Sets `coarsest_` and `repeats_` from a sample of the rows.
    void survey(const SideRows& side, size_t grid_cells) {
        if (capacity_ == 0 || side.size() <= capacity_) {
            return;
        }
        const size_t stride = std::max<size_t>(1, side.size() / (2 * capacity_));
        LevelCounts counts{};
        counts[grid::never] = 1;
        int64_t key = side.key_after(0);
        for (size_t row = stride; row < side.size(); row += stride) {
            const int64_t before = std::exchange(key, side.key_after(row));
            if (before == key) {
                repeats_ += stride;
            } else {
                ++counts[static_cast<size_t>(grid::differing_bits(before, key)) + 1];
            }
        }
        coarsest_ = fitting_level(counts, capacity_) > 0 ? fitting_level(counts, grid_cells) : 0;
    }

    // The limits change slowly with the rank, so they are seldom worked out.
    void update_limits() {
        if (capacity_ > 0 && size() < next_update_) {
            next_update_ = size() - size() / 16;
            const auto rank = static_cast<double>(next_update_ - std::min(next_update_, repeats_));
            const double blur = finest_blur(capacity_, all_positives_, all_negatives_, rank);
            const auto rows = [&](double among) {
                return std::max<size_t>(1, static_cast<size_t>(blur * among));
            };
            most_positives_ = rows(std::min(rank, all_positives_));
            most_negatives_ = rows(rank);
        }
    }

    SideRows positives_;
    SideRows negatives_;
    double all_positives_;
    double all_negatives_;
    size_t capacity_;
    // The level up to which rows may be pooled. It is 0 unless their scores are too many to keep.
    int coarsest_ = 0;
    size_t repeats_ = 0;  // about the rows of popular scores that are left, which add to no rank
    size_t next_update_ = SIZE_MAX;
    // The rows that one cell may have at the present rank. A score that has more is popular.
    size_t most_positives_ = SIZE_MAX / 2;
    size_t most_negatives_ = SIZE_MAX / 2;
    bool took_popular_ = false;
};

}  // namespace streameval
