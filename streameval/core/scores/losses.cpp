#include "scores/losses.hpp"

#include <array>
#include <cmath>
#include <mutex>

#include "base/elementary.hpp"
#include "base/threads.hpp"
#include "base/vectors.hpp"
#include "scores/keys.hpp"

namespace streameval {
namespace {

// As in scikit-learn, a probability is kept this far from 0 and 1, so that its loss is finite.
constexpr double epsilon = 0x1p-52;
constexpr double largest_logit = 36.04365338911715;  // that of 1 - epsilon

template <class Function>
void apply(double* values, size_t size, Function function) {
    vectorised([=] {
        for (size_t i = 0; i < size; ++i) {
            values[i] = function(values[i]);
        }
    });
}

double clamped(double value, double least, double most) {
    return std::min(most, std::max(least, value));
}

void to_terms(double* values, size_t size, Term term) {
    if (term.measure == Measure::log_loss) {
        if (term.logits) {
            const double sign = term.positive ? -1 : 1;
            apply(values, size, [=](double z) {
                return portable_exp(sign * clamped(z, -largest_logit, largest_logit));
            });
            apply(values, size, [](double odds) { return portable_log1p(odds); });
        } else if (term.positive) {
            apply(values, size,
                  [](double p) { return -portable_log(clamped(p, epsilon, 1 - epsilon)); });
        } else {
            apply(values, size,
                  [](double p) { return -portable_log1p(-clamped(p, epsilon, 1 - epsilon)); });
        }
        return;
    }
    if (term.logits) {
        apply(values, size, [](double z) { return 1 / (1 + portable_exp(-z)); });
    }
    if (term.measure == Measure::probability) {
        apply(values, size, [](double p) { return clamped(p, 0, 1); });
    } else {
        apply(values, size, [truth = term.positive ? 1.0 : 0.0](double p) {
            const double error = clamped(p, 0, 1) - truth;
            return error * error;
        });
    }
}

// The product may round across an edge, so the edges themselves decide.
void to_bins(const double* probabilities, size_t size, size_t bins, int32_t* out) {
    vectorised([=, count = static_cast<double>(bins)] {
        for (size_t i = 0; i < size; ++i) {
            const double p = probabilities[i];
            const double nearest = (p * count + elementary::rounder) - elementary::rounder;
            const double bin = nearest - (p < nearest / count ? 1.0 : 0.0);
            out[i] = static_cast<int32_t>(clamped(bin, 0, count - 1));
        }
    });
}

void load(const Array& scores, size_t begin, size_t size, double* out) {
    vectorised([&scores, begin, size, out] { copy_values(scores, begin, size, out); });
}

// A signed integer of 128 bits.
class Wide {
  public:
    void add(int64_t number) { add(static_cast<uint64_t>(number), number < 0 ? ~uint64_t{0} : 0); }
    void add(const Wide& other) { add(other.low_, other.high_); }

    void add_product(int64_t number, uint64_t factor) {
        const auto own = static_cast<uint64_t>(number);
        const uint64_t inner =
            (own >> 32) * (factor & half) + ((own & half) * (factor & half) >> 32);
        const uint64_t outer = (own & half) * (factor >> 32) + (inner & half);
        const uint64_t high = (own >> 32) * (factor >> 32) + (inner >> 32) + (outer >> 32);
        add(own * factor, high - (number < 0 ? factor : 0));
    }

    [[nodiscard]] Sum times(double unit) const {
        const auto scaled = [](int64_t whole, double scale) {
            const Sum sum = Sum::of(whole);
            return Sum{sum.value * scale, sum.error * scale};
        };
        // Read as signed, the low word is 2^64 too small if its top bit is set.
        return plus(scaled(static_cast<int64_t>(high_ + (low_ >> 63)), unit * 0x1p64),
                    scaled(static_cast<int64_t>(low_), unit));
    }

  private:
    static constexpr uint64_t half = 0xFFFFFFFF;

    void add(uint64_t low, uint64_t high) {
        low_ += low;
        high_ += high + static_cast<uint64_t>(low_ < low);
    }

    uint64_t low_ = 0;
    uint64_t high_ = 0;
};

// A term from 0 to 64 as whole numbers of 2^-45 and of 2^-96. Whole numbers add up alike in any
// order, and those of a chunk cannot overflow.
struct Digits {
    int64_t coarse;
    int64_t fine;

    static Digits of(double term) {
        constexpr double coarse_rounder = 0x1p7;
        constexpr double fine_rounder = 0x1.8p-44;
        const double coarse = term + coarse_rounder;
        const double fine = (term - (coarse - coarse_rounder)) + fine_rounder;
        return {minus(bit_cast<int64_t>(coarse), bit_cast<int64_t>(coarse_rounder)),
                minus(bit_cast<int64_t>(fine), bit_cast<int64_t>(fine_rounder))};
    }
};

// Of one bin of one part.
struct Total {
    Wide coarse;
    Wide fine;
    int64_t whole_weight = 0;
    Sum of_fractions{};  // the sum of the terms whose weights are fractional
    Sum fractional_weight{};

    void add(Digits digits, int64_t rows) {
        coarse.add(digits.coarse);
        fine.add(digits.fine);
        whole_weight = plus(whole_weight, rows);
    }

    void add_weighted(double term, const Array& weights, size_t index) {
        if (is_fractional(weights)) {
            const Sum weight = weight_at<Sum>(weights, index);
            of_fractions = plus(of_fractions, {term * weight.value, 0});
            fractional_weight = plus(fractional_weight, weight);
        } else {
            const Digits digits = Digits::of(term);
            const auto weight = weight_at<int64_t>(weights, index);
            coarse.add_product(digits.coarse, static_cast<uint64_t>(weight));
            fine.add_product(digits.fine, static_cast<uint64_t>(weight));
            whole_weight = plus(whole_weight, weight);
        }
    }

    void add(const Total& other) {
        coarse.add(other.coarse);
        fine.add(other.fine);
        whole_weight = plus(whole_weight, other.whole_weight);
        of_fractions = plus(of_fractions, other.of_fractions);
        fractional_weight = plus(fractional_weight, other.fractional_weight);
    }

    [[nodiscard]] double sum() const {
        return plus(plus(coarse.times(0x1p-45), fine.times(0x1p-96)), of_fractions).value;
    }
};

// The totals of one part, or of a slice of it.
class Summer {
  public:
    Summer(Term term, size_t bins) : term_(term), totals_(bins) {}

    void add(const Run& run, size_t begin, size_t size) {
        std::array<double, chunk_size> terms;
        std::array<int32_t, chunk_size> bins;
        with_score_type(run.values.type(), [&](auto zero) {
            note_extremes(run.values.as<decltype(zero)>() + begin, size);
        });
        load(run.values, begin, size, terms.data());
        to_terms(terms.data(), size, term_);
        if (totals_.size() > 1) {
            to_bins(terms.data(), size, totals_.size(), bins.data());
        }
        if (!run.weights.exists() && totals_.size() == 1) {
            add_to_one_bin(terms.data(), size);
        } else if (!run.weights.exists() && totals_.size() <= few_bins && size > 4 * few_bins) {
            add_to_few_bins(terms.data(), bins.data(), size);
        } else {
            for (size_t i = 0; i < size; ++i) {
                totals_[totals_.size() > 1 ? static_cast<size_t>(bins[i]) : 0].add_weighted(
                    terms[i], run.weights, begin + i);
            }
        }
    }

    void add(const Summer& other) {
        for (size_t bin = 0; bin < totals_.size(); ++bin) {
            totals_[bin].add(other.totals_[bin]);
        }
        lowest_ = std::min(lowest_, other.lowest_);
        highest_ = std::max(highest_, other.highest_);
    }

    void write(const TermSums& out, size_t part) const {
        for (size_t bin = 0, place = part * totals_.size(); bin < totals_.size(); ++bin, ++place) {
            const Total& total = totals_[bin];
            out.sums.as<double>()[place] = total.sum();
            if (out.weights.type() == Type::int64) {
                out.weights.as<int64_t>()[place] = total.whole_weight;
            } else {
                out.weights.as<double>()[place] =
                    plus(Sum::of(total.whole_weight), total.fractional_weight).value;
            }
        }
        out.lowest.as<double>()[part] = lowest_;
        out.highest.as<double>()[part] = highest_;
    }

  private:
    static constexpr size_t few_bins = 32;

    template <class Score>
    void note_extremes(const Score* scores, size_t size) {
        const auto [least, most] = extremes(size, [=](size_t i) { return to_key(scores[i]); });
        lowest_ = std::min<double>(lowest_, from_key<Score>(least));
        highest_ = std::max<double>(highest_, from_key<Score>(most));
    }

    void add_to_one_bin(const double* terms, size_t size) {
        const Digits sum = vectorised([=] {
            Digits own{0, 0};
            for (size_t i = 0; i < size; ++i) {
                const Digits digits = Digits::of(terms[i]);
                own = {plus(own.coarse, digits.coarse), plus(own.fine, digits.fine)};
            }
            return own;
        });
        totals_[0].add(sum, static_cast<int64_t>(size));
    }

    // A probability is at most 2^45 coarse units, which leaves the top bits of a sum free to count
    // the rows. Neighbouring rows add to different tables, so that none waits for the one before.
    void add_to_few_bins(const double* terms, const int32_t* bins, size_t size) {
        constexpr size_t tables = 8;
        constexpr int row_bit = 54;
        std::array<Digits, tables * few_bins> sums{};
        vectorised([=, sums = sums.data()] {
            std::array<Digits, chunk_size> digits;
            for (size_t i = 0; i < size; ++i) {
                digits[i] = Digits::of(terms[i]);
                digits[i].coarse = plus(digits[i].coarse, int64_t{1} << row_bit);
            }
            for (size_t i = 0; i < size; ++i) {
                Digits& sum = sums[static_cast<size_t>(bins[i]) * tables + i % tables];
                sum = {plus(sum.coarse, digits[i].coarse), plus(sum.fine, digits[i].fine)};
            }
        });
        for (size_t place = 0; place < totals_.size() * tables; ++place) {
            const auto [coarse, fine] = sums[place];
            totals_[place / tables].add({coarse % (int64_t{1} << row_bit), fine},
                                        coarse >> row_bit);
        }
    }

    Term term_;
    std::vector<Total> totals_;
    double lowest_ = HUGE_VAL;
    double highest_ = -HUGE_VAL;
};

Summer sum_part(const std::vector<Run>& runs, Span<const Piece> pieces, size_t size, Term term,
                size_t bins) {
    Summer whole(term, bins);
    const auto add_range = [&](Summer& summer, size_t first, size_t end) {
        size_t start = 0;
        for (const Piece& piece : pieces) {
            const size_t stop = std::min(end, start + piece.size);
            for (size_t at = std::max(first, start); at < stop; at += chunk_size) {
                summer.add(runs[piece.source], piece.begin + at - start,
                           std::min(chunk_size, stop - at));
            }
            start += piece.size;
        }
    };
    std::mutex guard;
    const Slices slices(size);
    slices.each([&](size_t, size_t first, size_t end) {
        if (slices.count() == 1) {
            add_range(whole, first, end);
            return;
        }
        Summer own(term, bins);
        add_range(own, first, end);
        const std::scoped_lock lock(guard);
        whole.add(own);
    });
    return whole;
}

}  // namespace

Array terms_of(const Array& scores, Term term) {
    require(scores.type() != Type::int64, "scores must be floats");
    Array terms(Type::float64, scores.size());
    Slices(scores.size()).each([&](size_t, size_t begin, size_t end) {
        load(scores, begin, end - begin, terms.as<double>() + begin);
        to_terms(terms.as<double>() + begin, end - begin, term);
    });
    return terms;
}

Array bins_of(const Array& scores, bool logits, size_t bins) {
    require(bins > 0 && bins <= INT32_MAX, "bad number of bins");
    Array found(Type::int32, scores.size());
    const Array probabilities = terms_of(scores, {Measure::probability, true, logits});
    to_bins(probabilities.as<double>(), scores.size(), bins, found.as<int32_t>());
    return found;
}

TermSums sum_terms(const std::vector<Run>& runs, size_t parts, Term term, size_t bins) {
    require(bins == 1 || (bins > 1 && bins <= INT32_MAX && term.measure == Measure::probability),
            "bad bins");
    const auto pieces = PiecesByPart::of(runs);
    require(pieces.parts().empty() ||
                (pieces.parts().front() >= 0 && static_cast<size_t>(pieces.parts().back()) < parts),
            "a part is out of range");
    const bool has_fractions = std::any_of(
        runs.begin(), runs.end(), [](const Run& run) { return is_fractional(run.weights); });
    const size_t size = checked_product(parts, bins);
    const TermSums out{Array::zeros<double>(size),
                       has_fractions ? Array::zeros<double>(size) : Array::zeros<int64_t>(size),
                       Array(Type::float64, parts), Array(Type::float64, parts)};
    std::fill_n(out.lowest.as<double>(), parts, HUGE_VAL);
    std::fill_n(out.highest.as<double>(), parts, -HUGE_VAL);
    over_segments(pieces.starts(), [&](size_t first, size_t end) {
        for (size_t index = first; index < end; ++index) {
            sum_part(runs, pieces[index], pieces.size(index), term, bins)
                .write(out, static_cast<size_t>(pieces.parts()[index]));
        }
    });
    return out;
}

}  // namespace streameval
