#include "boxes/accumulate.hpp"

#include "boxes/outcome.hpp"
#include "scores/sort.hpp"

namespace streameval {
namespace {

// Fills `ranked`, whose labels and starts are those of `by_label`, for one class after another.
template <class Score>
class ClassRanker {
  public:
    ClassRanker(const Ordering& by_label, const int32_t* images, const Array& scores,
                const Array& outcomes, size_t levels)
        : by_label_(&by_label),
          images_(images),
          scores_(scores.as<Score>()),
          outcomes_(outcomes.as<uint8_t>()),
          levels_(levels) {}

    void rank(size_t index, const RankedDetections& ranked) {
        const auto begin = static_cast<size_t>(by_label_->starts[index]);
        const size_t size = static_cast<size_t>(by_label_->starts[index + 1]) - begin;
        // The rows ascend, so they are first copied in that order and then shuffled in the cache.
        own_.resize(size);
        own_outcomes_.resize(size * levels_);
        for (size_t i = 0; i < size; ++i) {
            const size_t row = by_label_->row(begin + i);
            const bool follows = i > 0 && own_[i - 1].image == images_[row];
            own_[i] = {scores_[row], images_[row], follows ? own_[i - 1].rank + 1 : 0};
            std::copy_n(outcomes_ + row * levels_, levels_, &own_outcomes_[i * levels_]);
        }
        order_.resize(size);
        const auto load = [&](size_t first, size_t count, Item* out) {
            for (size_t i = first; i < first + count; ++i) {
                *out++ = {to_key(-own_[i].score), static_cast<uint32_t>(i)};
            }
        };
        sorter_.sort(load, size, order_.data());
        size_t place = begin;
        for (const Item& item : order_) {
            const Detection& detection = own_[item.payload];
            ranked.scores.as<Score>()[place] = detection.score;
            ranked.images.as<int32_t>()[place] = detection.image;
            ranked.ranks.as<int32_t>()[place] = detection.rank;
            std::copy_n(&own_outcomes_[item.payload * levels_], levels_,
                        ranked.outcomes.as<uint8_t>() + place++ * levels_);
        }
    }

  private:
    using Item = Keyed<KeyOf<Score>, uint32_t>;
    struct Detection {
        Score score;
        int32_t image;
        int32_t rank;
    };

    const Ordering* by_label_;
    const int32_t* images_;
    const Score* scores_;
    const uint8_t* outcomes_;
    size_t levels_;
    std::vector<Detection> own_;
    std::vector<uint8_t> own_outcomes_;
    std::vector<Item> order_;
    Sorter<Item> sorter_;
};

// The counts down to a true positive.
struct Hit {
    double found;
    double flagged;
};

// The mean, over the recalls 0, 0.01, ..., 1, of the best precision at that recall or beyond.
double average_precision_of(Span<const Hit> hits, double true_boxes) {
    constexpr int steps = 100;
    // These are the doubles of NumPy's `linspace`, some of which are not the nearest to their
    // decimal. Published figures compare recalls with them, and with no tolerance.
    const auto reaches = [=](const Hit& hit, int step) {
        return hit.found / true_boxes >= step * 0.01;
    };
    double sum = 0;
    double best = 0;
    size_t first = hits.size();  // of those that reach the level
    for (int step = steps; step >= 0; --step) {
        for (; first > 0 && reaches(hits[first - 1], step); --first) {
            const Hit& hit = hits[first - 1];
            best = std::max(best, hit.found / hit.flagged);
        }
        sum += best;
    }
    return sum / (steps + 1);
}

// The detections of one class that count in one range. Most are false positives at every threshold.
// Those are counted once for all thresholds, and only the others, the contenders, for each.
class ClassSweep {
  public:
    ClassSweep(const RankedDetections& ranked, const DetectionQuery& query, size_t index)
        : levels_(query.levels), range_(query.range) {
        const auto end = static_cast<size_t>(query.starts[index + 1]);
        for (auto row = static_cast<size_t>(query.starts[index]); row < end; ++row) {
            if (ranked.ranks.as<int32_t>()[row] >= query.limit) {
                continue;
            }
            const uint8_t* const outcomes = ranked.outcomes.as<uint8_t>() + row * levels_;
            const int32_t image = ranked.images.as<int32_t>()[row];
            if (is_true(*outcomes) || !std::equal(outcomes + 1, outcomes + levels_, outcomes)) {
                contenders_.push_back({outcomes, image, wrong_images_.size(), 0, 0});
            } else if (is_false(*outcomes)) {
                wrong_images_.push_back(image);
            }
        }
        hits_.resize(contenders_.size());
    }

    // Writes both figures for each threshold.
    void sweep(const double* times_drawn, double true_boxes, double* precision, double* recall) {
        double wrong = 0;
        size_t counted = 0;
        for (Contender& contender : contenders_) {
            for (; counted < contender.wrong_before; ++counted) {
                wrong += times_drawn[wrong_images_[counted]];
            }
            contender.weight = times_drawn[contender.image];
            contender.wrong_weight = wrong;
        }
        for (size_t level = 0; level < levels_; ++level) {
            double found = 0;
            double flagged = 0;  // of the contenders
            size_t count = 0;
            for (const Contender& contender : contenders_) {
                const uint8_t outcome = contender.outcomes[level];
                const double gain = contender.weight * static_cast<double>(is_true(outcome));
                found += gain;
                flagged += gain + contender.weight * static_cast<double>(is_false(outcome));
                hits_[count] = {found, flagged + contender.wrong_weight};
                count += static_cast<size_t>(gain > 0);
            }
            precision[level] = average_precision_of({hits_.data(), count}, true_boxes);
            recall[level] = found / true_boxes;
        }
    }

  private:
    struct Contender {
        const uint8_t* outcomes;
        int32_t image;
        size_t wrong_before;  // how many of `wrong_images_` rank above it
        // In the draw at hand: its own weight, and that of those.
        double weight;
        double wrong_weight;
    };

    [[nodiscard]] bool is_true(uint8_t outcome) const { return (outcome >> range_ & 1) != 0; }
    [[nodiscard]] bool is_false(uint8_t outcome) const {
        return (outcome >> (range_ + false_positive_shift) & 1) != 0;
    }

    size_t levels_;
    size_t range_;
    std::vector<int32_t> wrong_images_;
    std::vector<Contender> contenders_;
    std::vector<Hit> hits_;
};

}  // namespace

RankedDetections rank_detections(Span<const int64_t> image_starts, Span<const int32_t> labels,
                                 const Array& scores, const Array& outcomes, size_t levels) {
    const size_t size = labels.size();
    const Buffer<int32_t> images(size);
    for (size_t image = 0; image + 1 < image_starts.size(); ++image) {
        std::fill(images.data() + image_starts[image], images.data() + image_starts[image + 1],
                  static_cast<int32_t>(image));
    }
    const Ordering by_label = order_by(labels);
    RankedDetections ranked{Array::copy_of(by_label.keys), Array::copy_of(by_label.starts),
                            Array(scores.type(), size),    Array(Type::int32, size),
                            Array(Type::int32, size),      Array(Type::int8, outcomes.size())};
    with_score_type(scores.type(), [&](auto zero) {
        over_segments(ranked.starts.span<int64_t>(), [&](size_t first, size_t end) {
            ClassRanker<decltype(zero)> ranker(by_label, images.data(), scores, outcomes, levels);
            for (size_t index = first; index < end; ++index) {
                ranker.rank(index, ranked);
            }
        });
    });
    return ranked;
}

ClassFigures accumulate_detections(const RankedDetections& ranked, const DetectionQuery& query) {
    const size_t classes = query.starts.size() - 1;
    const size_t images = query.times_drawn.size() / query.draws;
    const size_t size = checked_product(query.true_boxes.size(), query.levels);
    ClassFigures figures{Array(Type::float64, size), Array(Type::float64, size)};
    auto* const precision = figures.average_precision.as<double>();
    auto* const recall = figures.recall.as<double>();
    std::fill_n(precision, size, std::numeric_limits<double>::quiet_NaN());
    std::fill_n(recall, size, std::numeric_limits<double>::quiet_NaN());
    in_parallel(classes, checked_product(ranked.ranks.size(), query.draws), [&](size_t index) {
        ClassSweep sweep(ranked, query, index);
        for (size_t draw = 0; draw < query.draws; ++draw) {
            const size_t place = draw * classes + index;
            if (query.true_boxes[place] > 0) {
                sweep.sweep(query.times_drawn.data() + draw * images, query.true_boxes[place],
                            precision + place * query.levels, recall + place * query.levels);
            }
        }
    });
    return figures;
}

}  // namespace streameval
