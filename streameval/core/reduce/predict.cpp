#include "reduce/predict.hpp"

#include <array>
#include <numeric>

#include "base/elementary.hpp"
#include "base/threads.hpp"
#include "base/vectors.hpp"
#include "scores/keys.hpp"

namespace streameval {
namespace {

constexpr size_t narrow = 32;

// A short row cannot fill a vector, so a few rows go through their columns side by side.
template <class Score>
void argmax_of_narrow(const Score* scores, size_t rows, size_t width, int32_t* out) {
    constexpr size_t lanes = 32;
    std::array<const Score*, lanes> starts;
    std::array<Score, lanes * narrow> columns;
    for (size_t first = 0; first < rows; first += lanes) {
        for (size_t lane = 0; lane < lanes; ++lane) {  // spare lanes repeat the last row
            starts[lane] = scores + std::min(first + lane, rows - 1) * width;
        }
        transpose(starts.data(), lanes, 0, width, lanes, columns.data());
        const auto best = vectorised([=, all = columns.data()] {
            std::array<Score, lanes> top;
            std::array<int32_t, lanes> leaders{};
            std::copy_n(all, lanes, top.begin());
            for (size_t column = 1; column < width; ++column) {
#pragma GCC unroll 1  // so that it is vectorised instead
                for (size_t lane = 0; lane < lanes; ++lane) {
                    // A later leader has a higher number. Conditional stores would be slow.
                    const Score score = all[column * lanes + lane];
                    const int32_t if_it_beats = -static_cast<int32_t>(score > top[lane]);
                    leaders[lane] =
                        std::max(leaders[lane], if_it_beats & static_cast<int32_t>(column));
                    top[lane] = score > top[lane] ? score : top[lane];
                }
            }
            return leaders;
        });
        std::copy_n(best.begin(), std::min(lanes, rows - first), out + first);
    }
}

template <class Score>
Score highest(const Score* row, size_t width) {
    return from_key<Score>(greatest(width, [=](size_t column) { return to_key(row[column]); }));
}

// Calls `job(scores, begin, end)` with ranges of the rows.
template <class Job>
void over_rows(const Array& scores, size_t width, const Job& job) {
    with_score_type(scores.type(), [&](auto zero) {
        Slices(scores.size() / width, width).each([&](size_t, size_t begin, size_t end) {
            job(scores.as<const decltype(zero)>(), begin, end);
        });
    });
}

}  // namespace

Array argmax(const Array& scores, size_t width) {
    Array best(Type::int32, scores.size() / width);
    over_rows(scores, width, [&](const auto* all, size_t begin, size_t end) {
        if (width <= narrow) {
            argmax_of_narrow(all + begin * width, end - begin, width, best.as<int32_t>() + begin);
            return;
        }
        for (size_t row = begin; row < end; ++row) {
            const auto* const own = all + row * width;
            const auto is_top = [own, top = highest(own, width)](size_t column) {
                return own[column] == top;
            };
            best.as<int32_t>()[row] = static_cast<int32_t>(first_where(width - 1, is_top));
        }
    });
    return best;
}

Array classes_ahead(const Array& scores, size_t width, const Array& truth) {
    Array ahead(Type::int32, truth.size());
    over_rows(scores, width, [&](const auto* all, size_t begin, size_t end) {
        for (size_t row = begin; row < end; ++row) {
            const auto column = static_cast<size_t>(truth.as<int32_t>()[row]);
            const auto* const own = all + row * width;
            const auto bar = own[column];
            const size_t earlier = count_where(column, [=](size_t i) { return own[i] >= bar; });
            const size_t later =
                count_where(width - column, [=](size_t i) { return own[column + i] > bar; });
            ahead.as<int32_t>()[row] = static_cast<int32_t>(earlier + later);
        }
    });
    return ahead;
}

Array softmax(const Array& logits, size_t width) {
    Array probabilities(Type::float64, logits.size());
    const size_t rows_per_chunk = chunk_size / width + 1;
    over_rows(logits, width, [&](const auto* all, size_t begin, size_t end) {
        for (size_t first = begin; first < end; first += rows_per_chunk) {
            const size_t size = std::min(rows_per_chunk, end - first) * width;
            vectorised(
                [=, in = all + first * width, out = probabilities.as<double>() + first * width] {
                    for (size_t start = 0; start < size; start += width) {
                        const double top = highest(in + start, width);
                        for (size_t i = start; i < start + width; ++i) {
                            const double gap = in[i] - top;
                            out[i] = std::isnan(gap) ? 0 : gap;  // an infinite maximum
                        }
                    }
                    for (size_t i = 0; i < size; ++i) {
                        out[i] = portable_exp(out[i]);
                    }
                    for (size_t start = 0; start < size; start += width) {
                        const double sum = std::accumulate(out + start, out + start + width, 0.0);
                        for (size_t i = start; i < start + width; ++i) {
                            out[i] /= sum;
                        }
                    }
                });
        }
    });
    return probabilities;
}

}  // namespace streameval
