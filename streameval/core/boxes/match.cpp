#include "boxes/match.hpp"

#include "boxes/outcome.hpp"
#include "scores/sort.hpp"

namespace streameval {
namespace {

constexpr size_t sides = 4;

unsigned ranges_of(double area) {
    unsigned ranges = 0;
    for (size_t range = 0; range < area_ranges.size(); ++range) {
        const auto [least, most] = area_ranges[range];
        ranges |= (static_cast<unsigned>(area >= least) & static_cast<unsigned>(area <= most))
                  << range;
    }
    return ranges;
}

// An overlap often equals a threshold but for rounding, so the order of these operations must
// stay that of pycocotools.
double overlap_of(const double* detection, const double* truth, bool is_crowd) {
    const auto shared = [=](size_t axis) {
        return std::min(detection[axis] + detection[axis + 2], truth[axis] + truth[axis + 2]) -
               std::max(detection[axis], truth[axis]);
    };
    const double width = shared(0);
    const double height = shared(1);
    if (width <= 0 || height <= 0) {
        return 0;
    }
    const double both = width * height;
    const double own = detection[2] * detection[3];
    return both / (is_crowd ? own : own + truth[2] * truth[3] - both);
}

// Saved states hold its values, and they order equal scores, so it must never change.
class BoxHash {
  public:
    explicit BoxHash(const double* box) {
        std::for_each(box, box + sides, [&](double side) { add(bit_cast<uint64_t>(side + 0.0)); });
    }

    BoxHash& add(uint64_t word) {
        constexpr uint64_t golden_ratio = 0x9e3779b97f4a7c15;
        value_ = (value_ + golden_ratio) * golden_ratio ^ word;
        value_ ^= value_ >> 32;
        return *this;
    }

    [[nodiscard]] uint64_t value() const { return BoxHash(*this).add(0).add(0).value_; }

  private:
    uint64_t value_ = 0;
};

// Matches the detections of one label in one image, which it must be given best first.
class Matcher {
  public:
    Matcher(const TrueBoxes& truth, Span<const double> thresholds)
        : truth_(truth), thresholds_(thresholds.begin(), thresholds.end()) {
        // Equal boxes may overlap by a little under 1, and should still reach a threshold of 1.
        for (double& threshold : thresholds_) {
            threshold = std::min(threshold, 1 - 1e-10);
        }
    }

    // `rows` are those of the true boxes with that label, in the order that they were given.
    void start(Span<const size_t> rows) {
        rows_ = rows;
        taken_.assign(checked_product(rows.size(), thresholds_.size()), 0);
    }

    [[nodiscard]] unsigned sought_in(size_t row) const {
        return truth_.is_crowd[row] != 0 ? 0 : ranges_of(truth_.areas[row]);
    }

    // Writes an outcome for each threshold. Returns a hash of those that a true box had a part in.
    uint64_t match(const double* box, uint8_t* outcomes) {
        const unsigned own_ranges = ranges_of(box[2] * box[3]);
        std::fill_n(outcomes, thresholds_.size(), own_ranges << false_positive_shift);
        find_candidates(box);
        uint64_t hash = 0;
        for (size_t level = 0; level < thresholds_.size(); ++level) {
            while (!candidates_.empty() && candidates_.back().overlap < thresholds_[level]) {
                candidates_.pop_back();
            }
            if (candidates_.empty()) {
                break;
            }
            // A box that is sought wins over any that is ignored, whatever their overlaps.
            const unsigned found = take(level, all_ranges, true);
            const unsigned excused = take(level, all_ranges & ~found, false);
            const unsigned wrong = own_ranges & ~(found | excused);
            outcomes[level] = static_cast<uint8_t>(found | wrong << false_positive_shift);
            hash = hash * 257 + outcomes[level];
        }
        return hash;
    }

  private:
    struct Candidate {
        double overlap;
        size_t place;  // in `rows_`
        unsigned sought;
        bool is_crowd;
    };

    // The greatest overlap comes first, and of equal ones the box that was given last.
    void find_candidates(const double* box) {
        candidates_.clear();
        for (size_t place = 0; place < rows_.size(); ++place) {
            const size_t row = rows_[place];
            const bool is_crowd = truth_.is_crowd[row] != 0;
            const double overlap = overlap_of(box, &truth_.boxes[row * sides], is_crowd);
            if (overlap >= thresholds_.front()) {
                candidates_.push_back({overlap, place, sought_in(row), is_crowd});
            }
        }
        std::sort(candidates_.begin(), candidates_.end(), [](const auto& one, const auto& other) {
            return std::pair(one.overlap, one.place) > std::pair(other.overlap, other.place);
        });
    }

    // In each of these ranges, takes the first free candidate that is sought there, or the first
    // that is ignored there. Returns the ranges that had one. A crowd stays free.
    unsigned take(size_t level, unsigned ranges, bool is_sought) {
        unsigned open = ranges;
        for (const Candidate& candidate : candidates_) {
            uint8_t& taken = taken_[candidate.place * thresholds_.size() + level];
            const unsigned now =
                open & ~unsigned{taken} & (is_sought ? candidate.sought : ~candidate.sought);
            taken = static_cast<uint8_t>(candidate.is_crowd ? 0 : taken | now);
            open &= ~now;
        }
        return ranges & ~open;
    }

    TrueBoxes truth_;
    std::vector<double> thresholds_;
    Span<const size_t> rows_;
    std::vector<uint8_t> taken_;  // for each true box and threshold, a set of ranges
    std::vector<Candidate> candidates_;
};

// The rows of one image's detections by label, then best first, and then as they were given.
class DetectionOrder {
  public:
    using Item = Keyed<uint64_t, size_t>;

    Span<const Item> of(const DetectedBoxes& detected, size_t begin, size_t end) {
        by_score_.resize(end - begin);
        by_label_.resize(end - begin);
        sorter_.sort(
            [&](size_t first, size_t size, Item* out) {
                for (size_t i = 0; i < size; ++i) {
                    const size_t row = begin + first + i;
                    out[i] = {to_key(-detected.scores[row]), row};
                }
            },
            end - begin, by_score_.data());
        sorter_.sort(
            [&](size_t first, size_t size, Item* out) {
                for (size_t i = 0; i < size; ++i) {
                    const size_t row = by_score_[first + i].payload;
                    out[i] = {to_key(int64_t{detected.labels[row]}), row};
                }
            },
            end - begin, by_label_.data());
        return {by_label_.data(), by_label_.size()};
    }

  private:
    Sorter<Item> sorter_;
    std::vector<Item> by_score_;
    std::vector<Item> by_label_;
};

class BatchMatcher {
  public:
    BatchMatcher(const TrueBoxes& truth, const DetectedBoxes& detected,
                 Span<const double> thresholds, size_t limit)
        : truth_(truth),
          detected_(detected),
          levels_(thresholds.size()),
          limit_(limit),
          matcher_(truth_, thresholds),
          out_{Array::zeros<int64_t>(truth.starts.size()),
               Array(Type::int32, detected.labels.size()),
               Array(Type::float64, detected.labels.size()),
               Array(Type::int8, checked_product(detected.labels.size(), levels_)),
               Array(Type::int32, truth.labels.size()),
               Array(Type::int8, truth.labels.size()),
               Array(Type::int64, truth.starts.size() - 1),
               Array(Type::int64, truth.starts.size() - 1)} {}

    Matches run() && {
        for (size_t image = 0; image < out_.digests.size(); ++image) {
            const uint64_t of_truth = add_truth(image);
            out_.true_digests.as<uint64_t>()[image] = of_truth;
            out_.digests.as<uint64_t>()[image] = of_truth + add_detections(image);
            out_.starts.as<int64_t>()[image + 1] = static_cast<int64_t>(kept_);
        }
        out_.labels = trimmed(out_.labels, kept_);
        out_.scores = trimmed(out_.scores, kept_);
        out_.outcomes = trimmed(out_.outcomes, kept_ * levels_);
        return std::move(out_);
    }

  private:
    // A state keeps it, and a slice would keep the memory of the whole.
    static Array trimmed(const Array& array, size_t size) {
        if (size == array.size()) {
            return array;
        }
        Array copy(array.type(), size);
        std::copy_n(array.as<char>(), copy.bytes(), copy.as<char>());
        return copy;
    }

    // Leaves the image's rows in `true_rows_`, by label and then as given. Returns their hash.
    uint64_t add_truth(size_t image) {
        const auto begin = static_cast<size_t>(truth_.starts[image]);
        true_rows_.resize(static_cast<size_t>(truth_.starts[image + 1]) - begin);
        std::iota(true_rows_.begin(), true_rows_.end(), begin);
        std::sort(true_rows_.begin(), true_rows_.end(), [&](size_t one, size_t other) {
            return std::pair(truth_.labels[one], one) < std::pair(truth_.labels[other], other);
        });
        uint64_t hash = 0;
        kinds_.clear();
        for (const size_t row : true_rows_) {
            kinds_.emplace_back(truth_.labels[row], matcher_.sought_in(row));
            hash += BoxHash(&truth_.boxes[row * sides]).add(kinds_.back().second).value();
        }
        std::sort(kinds_.begin(), kinds_.end());
        for (size_t i = 0; i < kinds_.size(); ++i) {
            out_.true_labels.as<int32_t>()[begin + i] = kinds_[i].first;
            out_.true_ranges.as<int8_t>()[begin + i] = static_cast<int8_t>(kinds_[i].second);
        }
        return hash;
    }

    // Returns their hash.
    uint64_t add_detections(size_t image) {
        const auto ordered = order_.of(detected_, static_cast<size_t>(detected_.starts[image]),
                                       static_cast<size_t>(detected_.starts[image + 1]));
        uint64_t hash = 0;
        for (size_t i = 0, rank = 0, next_true = 0; i < ordered.size(); ++i, ++rank) {
            const size_t row = ordered[i].payload;
            const int32_t label = detected_.labels[row];
            if (i == 0 || ordered[i].key != ordered[i - 1].key) {
                rank = 0;
                matcher_.start(true_rows_of(label, next_true));
            }
            const double* const box = &detected_.boxes[row * sides];
            BoxHash own(box);
            own.add(bit_cast<uint64_t>(detected_.scores[row])).add(rank);
            if (rank < limit_) {
                own.add(matcher_.match(box, out_.outcomes.as<uint8_t>() + kept_ * levels_));
                out_.labels.as<int32_t>()[kept_] = label;
                out_.scores.as<double>()[kept_++] = detected_.scores[row];
                if (kept_ % 64 == 0) {
                    Interruptible::poll();
                }
            }
            hash += own.value();
        }
        return hash;
    }

    // Labels are asked for in ascending order, and the search goes on from `next`.
    Span<const size_t> true_rows_of(int32_t label, size_t& next) const {
        while (next < true_rows_.size() && truth_.labels[true_rows_[next]] < label) {
            ++next;
        }
        const size_t first = next;
        while (next < true_rows_.size() && truth_.labels[true_rows_[next]] == label) {
            ++next;
        }
        return {true_rows_.data() + first, next - first};
    }

    TrueBoxes truth_;
    DetectedBoxes detected_;
    size_t levels_;
    size_t limit_;
    Matcher matcher_;
    Matches out_;
    size_t kept_ = 0;
    DetectionOrder order_;
    std::vector<size_t> true_rows_;
    std::vector<std::pair<int32_t, unsigned>> kinds_;
};

}  // namespace

Matches match_boxes(const TrueBoxes& truth, const DetectedBoxes& detected,
                    Span<const double> thresholds, size_t limit) {
    return BatchMatcher(truth, detected, thresholds, limit).run();
}

}  // namespace streameval
