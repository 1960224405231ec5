#include "reduce/count.hpp"

#include <atomic>

#include "base/threads.hpp"
#include "base/vectors.hpp"
#include "reduce/counts.hpp"
#include "reduce/predict.hpp"
#include "scores/keys.hpp"

namespace streameval {
namespace {

constexpr size_t outcomes = 4;  // 2 * truth + prediction
constexpr int bits_per_label_count = 16;

// Flags the scores that cannot be probabilities.
template <class Score>
auto out_of_range(const Score* scores) {
    return [=, low = at_or_above<Score>(lowest_probability),
            high = -at_or_above<Score>(-highest_probability)](size_t i) {
        return (scores[i] < low) | (scores[i] > high);
    };
}

class Counter {
  public:
    Counter(const Task& task, const Batch& batch)
        : task_(&task),
          size_(batch.size()),
          width_(task.width),
          classes_(size_t{batch.highest_class} + 1),
          truth_(batch.truth()),
          output_(batch.output()),
          weights_(simplest_weights(batch)),
          counts_(size_, batch.groups()) {}

    Run run() {
        if (task_->kind == Kind::confusion) {
            count_weights();
            count_pairs(output_);
        } else {
            with_score_type(output_.type(), [&](auto zero) {
                const auto* const scores = output_.as<const decltype(zero)>();
                task_->kind == Kind::multiclass ? count_classes(scores) : count_labels(scores);
            });
        }
        return counts_.run();
    }

  private:
    template <class ColumnOf>
    void count_extra(Extra extra, size_t columns, const Array& weights, const ColumnOf& column_of) {
        count_row(static_cast<int64_t>(extra), columns, weights, column_of);
    }

    // Each row adds its weight to the column of an extra row that `column_of` gives, or `nowhere`.
    template <class ColumnOf>
    void count_row(int64_t extra, size_t columns, const Array& weights, const ColumnOf& column_of) {
        counts_.count({extra, 1, columns}, weights,
                      [&](size_t first, size_t size, uint32_t* rows, uint32_t* out) {
                          for (size_t i = 0; i < size; ++i) {
                              rows[i] = 0;
                              out[i] = column_of(first + i);
                          }
                          return PlaceColumns{rows, out};
                      });
    }

    void count_weights() {
        if (is_fractional(weights_)) {
            count_extra(Extra::fractional, 1, {}, [weights = weights_.as<double>()](size_t row) {
                return std::floor(weights[row]) != weights[row] ? 0 : nowhere;
            });
        }
        if (weights_.exists()) {
            count_extra(Extra::weighted, 1, {}, [&](size_t row) {
                const Sum weight = weight_at<Sum>(weights_, row);
                return weight.value != 1 ? 0 : nowhere;
            });
        }
    }

    void count_pairs(const Array& predicted) {
        const PlaceColumns all{truth_.as<uint32_t>(), predicted.as<uint32_t>()};
        const size_t classes = task_->kind == Kind::confusion ? classes_ : width_;
        counts_.count({0, classes, classes}, weights_,
                      [=](size_t first, size_t, uint32_t*, uint32_t*) {
                          return PlaceColumns{all.rows + first, all.columns + first};
                      });
    }

    template <class Score>
    void count_classes(const Score* scores) {
        const Array predicted = argmax(output_, width_);
        const Array ahead = task_->top_k.empty() ? Array() : classes_ahead(output_, width_, truth_);
        auto by_class = static_cast<int64_t>(Extra::top_k_by_class);
        for (const int32_t k : task_->top_k) {
            count_row(by_class++, width_, weights_, [&](size_t row) {
                return ahead.as<int32_t>()[row] < k ? truth_.as<uint32_t>()[row] : nowhere;
            });
        }
        if (task_->confidence) {
            const Array ranked = task_->takes_softmax ? softmax(output_, width_) : output_;
            count_extra(Extra::confidence, outcomes, weights_, [&](size_t row) {
                const int32_t best = predicted.as<int32_t>()[row];
                const size_t top = row * width_ + static_cast<size_t>(best);
                const bool is_sure =
                    (task_->takes_softmax ? ranked.as<double>()[top] : scores[top]) >= 0.5;
                return (best == truth_.as<int32_t>()[row] ? 2U : 0U) +
                       static_cast<uint32_t>(is_sure);
            });
        }
        for (const int32_t k : task_->top_k) {
            count_extra(Extra::top_k, static_cast<size_t>(k) + 1, weights_, [&](size_t row) {
                return ahead.as<int32_t>()[row] < k ? static_cast<uint32_t>(k) : nowhere;
            });
        }
        if (task_->checks_range[0] && any_in_parallel(output_.size(), out_of_range(scores))) {
            count_extra(Extra::out_of_range, 1, weights_, [&](size_t row) {
                return first_where(width_, out_of_range(scores + row * width_)) < width_ ? 0
                                                                                         : nowhere;
            });
        }
        count_weights();
        count_pairs(predicted);
    }

    template <class Condition>
    static bool any_in_parallel(size_t size, const Condition& holds) {
        std::atomic<bool> found{false};
        Slices(size).each([&](size_t, size_t begin, size_t end) {
            if (first_where(end - begin, [=](size_t i) { return holds(begin + i); }) <
                end - begin) {
                found = true;
            }
        });
        return found;
    }

    // Each label of each row adds to the place that `write(index, label, row, column)` gives it.
    template <class Write>
    void count_each_label(const Region& region, const Write& write) {
        counts_.count(
            region, weights_, [&](size_t first, size_t size, uint32_t* rows, uint32_t* columns) {
                vectorised([=, width = width_] {
                    for (size_t i = 0; width == 1 && i < size; ++i) {
                        write(first + i, 0, rows[i], columns[i]);
                    }
                    for (size_t start = 0; width > 1 && start < size * width; start += width) {
                        for (size_t label = 0; label < width; ++label) {
                            write(first * width + start + label, label, rows[start + label],
                                  columns[start + label]);
                        }
                    }
                });
                return PlaceColumns{rows, columns};
            });
    }

    template <class Score>
    void count_labels(const Score* scores) {
        std::vector<Score> each_bar(width_);
        std::vector<uint32_t> each_column(width_);
        for (size_t label = 0; label < width_; ++label) {
            const size_t own = task_->thresholds.size() == 1 ? 0 : label;
            each_bar[label] = at_or_above<Score>(task_->thresholds[own]);
            each_column[label] = task_->checks_range[own] ? static_cast<uint32_t>(label) : nowhere;
        }
        const Score* const bars = each_bar.data();
        const int8_t* const flags = truth_.as<int8_t>();
        if (task_->per_row) {
            count_per_row(scores, bars);
        }
        if (task_->kind == Kind::multilabel) {
            count_extra(Extra::rows, 1, weights_, [](size_t) { return 0U; });
        }
        const auto& checks = task_->checks_range;
        if (const auto is_outside = out_of_range(scores);
            std::find(checks.begin(), checks.end(), true) != checks.end() &&
            any_in_parallel(output_.size(), is_outside)) {
            count_each_label({static_cast<int64_t>(Extra::out_of_range), 1, width_, width_},
                             [=, own = each_column.data()](size_t i, size_t label, uint32_t& row,
                                                           uint32_t& column) {
                                 row = 0;
                                 column = own[label] | (is_outside(i) ? 0 : nowhere);
                             });
        }
        count_weights();
        count_each_label({0, width_, outcomes, width_},
                         [=](size_t i, size_t label, uint32_t& row, uint32_t& column) {
                             const auto outcome = static_cast<uint32_t>(2 * flags[i]) +
                                                  static_cast<uint32_t>(scores[i] >= bars[label]);
                             row = static_cast<uint32_t>(label);
                             column = outcome | (flags[i] == skipped ? nowhere : 0);
                         });
    }

    // The row of the table is `per_row` less the true positives, and the column holds fp and fn.
    template <class Score>
    void count_per_row(const Score* scores, const Score* bars) {
        const auto first_row = static_cast<int64_t>(Extra::per_row) - static_cast<int64_t>(width_);
        const Region region{first_row, width_ + 1, (width_ + 1) << bits_per_label_count};
        counts_.count(
            region, weights_, [&](size_t first, size_t size, uint32_t* rows, uint32_t* columns) {
                for (size_t i = 0; i < size; ++i) {
                    const int8_t* const flags = truth_.as<int8_t>() + (first + i) * width_;
                    const Score* const own = scores + (first + i) * width_;
                    const auto labels = [&](int8_t flag, bool fired) {
                        return count_where(width_, [=](size_t j) {
                            return (flags[j] == flag) & ((own[j] >= bars[j]) == fired);
                        });
                    };
                    rows[i] = static_cast<uint32_t>(width_ - labels(positive, true));
                    columns[i] = static_cast<uint32_t>(
                        labels(negative, true) << bits_per_label_count | labels(positive, false));
                }
                return PlaceColumns{rows, columns};
            });
    }

    const Task* task_;
    size_t size_;
    size_t width_;
    size_t classes_;
    Array truth_;
    Array output_;
    Array weights_;
    Counts counts_;
};

}  // namespace

Run count(const Task& task, const Batch& batch) {
    task.require_to_suit(batch);
    return Counter(task, batch).run();
}

}  // namespace streameval
