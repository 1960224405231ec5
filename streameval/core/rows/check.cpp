#include "rows/check.hpp"

#include <array>

#include "base/threads.hpp"
#include "base/vectors.hpp"
#include "rows/times.hpp"

namespace streameval {
namespace {

// Checks a range of rows, a chunk at a time. The mask, the truth and the weights first tell which
// rows count. Each column is then copied without the others, and only the copy is checked.
class Checker {
  public:
    Checker(const Rules& rules, const Arguments& arguments, const Storage& storage, size_t place,
            Checked& result)
        : rules_(&rules),
          given_(&arguments),
          storage_(&storage),
          place_(place),
          result_(&result),
          keeps_ignored_(rules.may_keep_ignored && !rules.ignore.empty() &&
                         !arguments.mask.exists() && !storage.weights.exists()) {}

    void check(size_t begin, size_t end) {
        const size_t most = std::clamp<size_t>(8 * chunk_size / rules_->width, 1, chunk_size);
        for (first_ = begin; first_ < end; first_ += size_) {
            count_ = size_ = std::min(most, end - first_);
            select_rows();
            copy_truth();
            if (rules_->kind == Kind::confusion) {
                copy_predictions();
            } else if (storage_->output.type() == Type::float32) {
                copy_scores<float>();
            } else {
                copy_scores<double>();
            }
            if (rules_->groups) {
                auto* const ids = to<int32_t>(storage_->groups);
                rules_->groups->read(given_->groups, first_, size_, {}, ids);
                check_ids(given_->groups, *rules_->groups, Refusal::group, ids);
            }
            if (rules_->step > 0) {
                given_->times.type == Type::time ? find_steps<int64_t>() : find_steps<double>();
            }
            result_->kept += count_;
            // The batch will be offered again once its labels are known, and most come early.
            if (unknown_ && first_ + size_ < end && first_ - begin > 2 * (last_unknown_ - begin)) {
                result_->is_partial = true;
                return;
            }
        }
    }

  private:
    template <class T>
    [[nodiscard]] T* to(const Array& column, size_t width = 1) const {
        return column.as<T>() + (place_ + result_->kept) * width;
    }

    // Returns whether the fault is to be reported, as far as the rows so far can tell.
    bool refuse(Refusal refusal) {
        if (result_->refusal == Refusal::none || refusal < result_->refusal) {
            result_->refusal = refusal;
            result_->positions.clear();
            unknown_.reset();
        }
        return refusal == result_->refusal;
    }

    void refuse_value(Refusal refusal, size_t position) {
        if (refuse(refusal) && result_->positions.empty()) {
            result_->positions.push_back(static_cast<int64_t>(position));
        }
    }

    [[nodiscard]] bool counts(size_t row) const { return count_ == size_ || keep_[row] != 0; }

    // The position in the batch of a value among those that count.
    [[nodiscard]] size_t position_of(size_t index, size_t width = 1) const {
        size_t row = 0;
        for (size_t before = index / width; !counts(row) || before-- > 0;) {
            ++row;
        }
        return (first_ + row) * width + index % width;
    }

    template <class Condition>
    void skip_rows(Condition is_skipped) {
        vectorised([=, keep = keep_.data(), size = size_, are_all_kept = count_ == size_] {
            for (size_t row = 0; are_all_kept && row < size; ++row) {
                keep[row] = static_cast<int8_t>(!is_skipped(row));
            }
            for (size_t row = 0; !are_all_kept && row < size; ++row) {
                keep[row] = static_cast<int8_t>(keep[row] & static_cast<int8_t>(!is_skipped(row)));
            }
        });
        count_ = count_flags(keep_.data(), 1, size_);
    }

    template <class T>
    void drop_skipped(T* values, size_t width = 1) const {
        if (count_ < size_ && width == 1) {
            compress(values, keep_.data(), 1, size_, count_, values);
        }
        for (size_t row = 0, kept = 0; count_ < size_ && width > 1 && kept < count_; ++row) {
            if (keep_[row] != 0) {
                std::memmove(values + kept++ * width, values + row * width, width * sizeof(T));
            }
        }
    }

    [[nodiscard]] int32_t* truth_ids() {
        return rules_->kind == Kind::binary ? binary_ids_.data() : to<int32_t>(storage_->truth);
    }

    // It also reads the truth, which tells the rows that are ignored.
    void select_rows() {
        if (given_->mask.exists()) {
            std::array<int32_t, chunk_size> own;
            int32_t* const mask = own.data();
            read_ids(given_->mask, first_, size_, {0, 1, 0, 1, false}, mask);
            if (const size_t bad = first_where(size_, [=](size_t row) { return mask[row] > 1; });
                bad < size_) {
                refuse_value(Refusal::mask, first_ + bad);
            }
            skip_rows([=](size_t row) { return mask[row] == 0; });
        }
        std::optional<int64_t> ignore;
        if (given_->truth.holds_ids || !rules_->ignore.empty()) {
            ignore = given_->truth.holds_ids ? ignored_id : rules_->ignore.front();
        }
        if (rules_->kind == Kind::multilabel) {
            read_flags(ignore);
        } else if (rules_->kind != Kind::scores) {
            rules_->labels.read(given_->truth, first_, size_, ignore, truth_ids());
            mark_further_ignored(truth_ids());
            if (ignore && !keeps_ignored_) {
                skip_rows([ids = truth_ids()](size_t row) { return ids[row] == ignored_id; });
            }
        }
        if (storage_->weights.type() == Type::int64) {
            copy_weights<int64_t>();
        } else if (storage_->weights.exists()) {
            copy_weights<double>();
        } else {
            result_->weight.add(count_);
        }
    }

    // Reading the truth marks the first ignored label. Each further one takes a pass of its own.
    void mark_further_ignored(int32_t* ids) {
        static_assert(ignored_id == -1 && skipped == -1);
        if (rules_->ignore.size() < 2 || given_->truth.holds_ids) {
            return;
        }
        const size_t size = size_ * given_->truth.width;
        const Buffer<int32_t> found(size);
        for (size_t index = 1; index < rules_->ignore.size(); ++index) {
            const FewLabels mark{rules_->ignore[index], not_whole, ignored_id, unknown_id, false};
            read_ids(given_->truth, first_, size_, mark, found.data());
            vectorised([=, marks = found.data()] {
                for (size_t i = 0; i < size; ++i) {
                    ids[i] |= marks[i] >> 31;
                }
            });
        }
    }

    // A truth that is neither 0, 1 nor ignored becomes the flag 2.
    void read_flags(std::optional<int64_t> ignore) {
        const size_t width = rules_->width;
        auto* const flags = to<int8_t>(storage_->truth, width);
        if (label_ids_.size() < size_ * width) {
            label_ids_ = Buffer<int32_t>(size_ * width);
        }
        const FewLabels marks{ignore.value_or(not_whole), not_whole, ignore ? skipped : unknown_id,
                              unknown_id, true};
        read_ids(given_->truth, first_, size_, marks, label_ids_.data());
        mark_further_ignored(label_ids_.data());
        vectorised([=, ids = label_ids_.data(), size = size_ * width] {
            for (size_t i = 0; i < size; ++i) {
                flags[i] = static_cast<int8_t>(ids[i] < 2 ? ids[i] : 2);
            }
        });
        if (ignore) {
            skip_rows([=](size_t row) {
                return std::all_of(flags + row * width, flags + (row + 1) * width,
                                   [](int8_t flag) { return flag == skipped; });
            });
        }
    }

    template <class T>
    void copy_weights() {
        T* const weights = to<T>(storage_->weights);
        if (given_->weights.exists()) {
            read(given_->weights, first_, size_, weights);
        } else {
            std::fill_n(weights, size_, 1);
        }
        skip_rows([=](size_t row) { return weights[row] == 0; });
        drop_skipped(weights);
        const size_t bad = first_where(count_, [=](size_t i) {
            if constexpr (std::is_integral_v<T>) {
                return weights[i] < 0;
            } else {
                return !((weights[i] > 0) & (weights[i] < 0x1p63));
            }
        });
        if (bad < count_) {
            const bool may_be_fraction =
                std::is_integral_v<T> && given_->weights.type >= Type::float16;
            refuse_value(may_be_fraction ? Refusal::fractional_weight : Refusal::weight,
                         position_of(bad));
            return;
        }
        Weight total;
        for (size_t i = 0; i < count_; ++i) {
            if constexpr (std::is_integral_v<T>) {
                total.add(static_cast<uint64_t>(weights[i]));
            } else {
                total.fractional += weights[i];
            }
        }
        result_->weight.add(total);
    }

    void copy_truth() {
        const size_t width = rules_->width;
        if (rules_->kind == Kind::multilabel) {
            auto* const flags = to<int8_t>(storage_->truth, width);
            drop_skipped(flags, width);
            if (const size_t bad =
                    first_where(count_ * width, [=](size_t i) { return flags[i] > 1; });
                bad < count_ * width) {
                refuse_value(Refusal::truth, position_of(bad, width));
            }
        } else if (rules_->kind == Kind::binary) {
            check_ids(given_->truth, rules_->labels, Refusal::truth, truth_ids());
            vectorised([ids = truth_ids(), size = count_, flags = to<int8_t>(storage_->truth)] {
                for (size_t i = 0; i < size; ++i) {
                    flags[i] = static_cast<int8_t>(ids[i] == 0);
                }
            });
        } else if (rules_->kind != Kind::scores) {
            check_ids(given_->truth, rules_->labels, Refusal::truth, truth_ids());
        }
    }

    void copy_predictions() {
        auto* const ids = to<int32_t>(storage_->output);
        rules_->labels.read(given_->output, first_, size_, {}, ids);
        if (keeps_ignored_) {
            const size_t ignored = count_where(size_, [ids, truth = truth_ids()](size_t row) {
                const int32_t is_ignored = truth[row] >> 31;
                ids[row] |= is_ignored;
                return -is_ignored;
            });
            result_->weight.whole -= ignored;
        }
        check_ids(given_->output, rules_->labels, Refusal::output, ids);
    }

    // Each distinct label that is unknown is reported where it first came.
    void check_ids(const Column& column, const Labels& known, Refusal refusal, int32_t* ids) {
        drop_skipped(ids);
        const int32_t highest = greatest(count_, [=](size_t i) { return ids[i]; });
        if (highest < known.size) {
            const auto of_classes =
                static_cast<uint32_t>(refusal == Refusal::group ? 0 : std::max(0, highest));
            result_->highest_class = std::max(result_->highest_class, of_classes);
            return;
        }
        if (!refuse(refusal)) {
            return;
        }
        if (!unknown_) {
            unknown_.emplace();
        }
        std::array<int64_t, chunk_size> labels;
        read(column, first_, size_, labels.data());
        for (size_t row = 0, kept = 0; row < size_; ++row) {
            if (counts(row) && ids[kept++] >= known.size &&
                (unknown_->add(labels[row], 0) || labels[row] == not_whole)) {
                last_unknown_ = first_ + row;
                result_->positions.push_back(static_cast<int64_t>(last_unknown_));
            }
        }
    }

    template <class Score>
    void copy_scores() {
        const size_t width = rules_->width;
        const size_t size = count_ * width;
        auto* const scores = to<Score>(storage_->output, width);
        read(given_->output, first_, size_, scores);
        drop_skipped(scores, width);
        if (rules_->kind == Kind::multilabel) {
            vectorised([=, flags = to<int8_t>(storage_->truth, width)] {
                for (size_t i = 0; i < size; ++i) {
                    const Score score = scores[i];
                    scores[i] = flags[i] == skipped ? 0 : score;
                }
            });
        }
        const auto is_nan = [=](size_t i) { return std::isnan(scores[i]); };
        if (count_where(size, is_nan) > 0) {
            refuse_value(Refusal::output, position_of(first_where(size, is_nan), width));
        }
    }

    template <class Time>
    void find_steps() {
        std::array<Time, chunk_size> times;
        read(given_->times, first_, size_, times.data());
        drop_skipped(times.data());
        const StepFinder finder(rules_->step, rules_->max_future, given_->times.ticks_per_second);
        if (const size_t bad =
                finder.find<Time>({times.data(), count_}, result_->kept, result_->stretches);
            bad < count_) {
            const bool is_time = finder.time_of(times[bad]) != not_a_time;
            refuse_value(is_time ? Refusal::future_time : Refusal::time, position_of(bad));
        }
    }

    const Rules* rules_;
    const Arguments* given_;
    const Storage* storage_;
    size_t place_;
    Checked* result_;
    bool keeps_ignored_;
    std::optional<Lookup> unknown_;  // the labels that `positions` has already

    size_t last_unknown_ = 0;

    // The chunk: its first row, its rows, and how many of them count.
    size_t first_ = 0;
    size_t size_ = 0;
    size_t count_ = 0;
    std::array<int8_t, chunk_size> keep_;  // only while some rows do not count
    std::array<int32_t, chunk_size> binary_ids_;
    Buffer<int32_t> label_ids_;
};

// Adds what the next slice of the rows gave, which was written from row `written` on.
void append(Checked& whole, const Checked& slice, const Storage& storage, size_t place,
            size_t written) {
    if (slice.refusal != Refusal::none &&
        (whole.refusal == Refusal::none || slice.refusal < whole.refusal)) {
        whole.refusal = slice.refusal;
        whole.positions.clear();
    }
    if (slice.refusal == whole.refusal) {
        whole.positions.insert(whole.positions.end(), slice.positions.begin(),
                               slice.positions.end());
    }
    whole.is_partial = slice.is_partial;
    if (whole.refusal == Refusal::none && place + whole.kept < written) {
        storage.copy(place + whole.kept, storage, written, written + slice.kept);
    }
    for (const auto& [begin, step] : slice.stretches) {
        whole.stretches.push_back({whole.kept + begin, step});
    }
    whole.kept += slice.kept;
    whole.highest_class = std::max(whole.highest_class, slice.highest_class);
    whole.weight.add(slice.weight);
}

}  // namespace

void Weight::add(const Weight& other) {
    add(other.whole / 2);  // in two halves, since both may stand at 2^63
    add(other.whole - other.whole / 2);
    fractional += other.fractional;
}

Checked check(const Rules& rules, const Arguments& arguments, const Storage& storage,
              size_t place) {
    const Slices slices(arguments.rows, rules.width);
    Checked whole;
    std::vector<Checked> later(slices.count() - 1);
    slices.each([&](size_t slice, size_t begin, size_t end) {
        Checker(rules, arguments, storage, place + begin, slice == 0 ? whole : later[slice - 1])
            .check(begin, end);
    });
    for (size_t slice = 1; slice < slices.count() && !whole.is_partial; ++slice) {
        append(whole, later[slice - 1], storage, place, place + slices.begin(slice));
    }
    return whole;
}

}  // namespace streameval
