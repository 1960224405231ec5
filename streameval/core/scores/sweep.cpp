#include "scores/sweep.hpp"

#include <array>
#include <mutex>
#include <numeric>

#include "base/threads.hpp"
#include "base/vectors.hpp"
#include "scores/bar_index.hpp"
#include "scores/keys.hpp"

namespace streameval {
namespace {

// The cuts of one part, as the least scores that reach them.
class Bars {
  public:
    Bars(const Run& cuts, size_t segment, bool strict)
        : cuts_(&cuts.values),
          begin_(cuts.segments.begin(segment)),
          size_(cuts.segments.end(segment) - begin_),
          strict_(strict) {}

    [[nodiscard]] size_t size() const { return size_; }

    // Nothing is above infinity, so its strict bar is NaN, which no score reaches.
    template <class Score>
    void load(size_t first, size_t count, Score* out) const {
        if (cuts_->type() == type_of<Score> || sizeof(Score) == 8) {
            copy_values(*cuts_, begin_ + first, count, out);
            for (size_t i = 0; strict_ && i < count; ++i) {
                out[i] = next_after(out[i]);
            }
            return;
        }
        for (size_t i = 0; i < count; ++i) {
            const double cut = cuts_->as<double>()[begin_ + first + i];
            const auto bar = at_or_above<Score>(cut);
            out[i] = strict_ && bar == cut ? next_after(bar) : bar;
        }
    }

  private:
    template <class Score>
    static Score next_after(Score score) {
        return from_key<Score>(to_key(score) + 1);
    }

    const Array* cuts_;
    size_t begin_;
    size_t size_;
    bool strict_;
};

constexpr size_t lanes = 16;
constexpr size_t short_stretch = 64;

// For each of a few ascending bars, the first of the sorted scores from `low` on that reaches it.
// The bars go side by side, so that none waits: score by score through a short stretch, or by
// halving.
template <class Score>
void search_lanes(Span<const Score> scores, size_t low, const Score* bars, size_t* places) {
    const Score highest = bars[lanes - 1];
    size_t length = short_stretch;
    while (low + length < scores.size() && !(scores[low + length] >= highest)) {
        length *= 4;
    }
    length = std::min(length, scores.size() - low);
    std::array<KeyOf<Score>, lanes> below{};
    if (length <= short_stretch) {
        for (size_t i = low; i < low + length && !(scores[i] >= highest); ++i) {
#pragma GCC unroll 1  // so that it is vectorised instead
            for (size_t lane = 0; lane < lanes; ++lane) {
                below[lane] += static_cast<KeyOf<Score>>(!(scores[i] >= bars[lane]));
            }
        }
        length = 0;
    }
    for (size_t lane = 0; lane < lanes; ++lane) {
        places[lane] = low + below[lane];
    }
    while (length > 0) {
        const size_t half = (length + 1) / 2;
        for (size_t lane = 0; lane < lanes; ++lane) {
            const bool is_below = !(scores[places[lane] + half - 1] >= bars[lane]);
            places[lane] += half & (size_t{0} - static_cast<size_t>(is_below));
        }
        length -= half;
    }
}

// Calls `found(cut, index)` with the first of these sorted scores that reaches each bar of a range.
template <class Score, class Found>
void search(Span<const Score> scores, const Bars& bars, size_t first, size_t end,
            const Found& found) {
    std::array<Score, chunk_size + lanes> own;
    std::array<size_t, chunk_size> places;
    for (size_t low = 0; first < end; first += chunk_size) {
        const size_t count = std::min(chunk_size, end - first);
        bars.load(first, count, own.data());
        std::fill_n(&own[count], lanes, own[count - 1]);
        vectorised([=, chunk = own.data(), out = places.data()] {
            for (size_t lane = 0; lane < count; lane += lanes) {
                search_lanes(scores, lane == 0 ? low : out[lane - 1], chunk + lane, out + lane);
            }
            for (size_t i = 0; i < count; ++i) {
                found(first + i, out[i]);
            }
        });
        low = places[count - 1];
    }
}

template <class Score>
Span<const Score> scores_of(const Run& run, const Piece& piece) {
    return {run.values.as<Score>() + piece.begin, piece.size};
}

template <class Score, class Weight>
void add_sorted(const Run& run, const Piece& piece, const Bars& bars, Weight* above) {
    const auto scores = scores_of<Score>(run, piece);
    if (!run.weights.exists()) {
        Slices(bars.size()).each([&](size_t, size_t first, size_t end) {
            search(scores, bars, first, end, [=](size_t cut, size_t index) {
                above[cut] = plus(above[cut], static_cast<Weight>(scores.size() - index));
            });
        });
        return;
    }
    const Buffer<size_t> indices(bars.size());
    search(scores, bars, 0, bars.size(), [&](size_t cut, size_t index) { indices[cut] = index; });
    std::conditional_t<std::is_integral_v<Weight>, int64_t, Sum> sum{};
    for (size_t cut = bars.size(), index = piece.size; cut-- > 0;) {
        while (index > indices[cut]) {
            sum = plus(sum, weight_at<decltype(sum)>(run.weights, piece.begin + --index));
        }
        above[cut] = plus(above[cut], rounded(sum));
    }
}

// Counts unsorted scores between the bars. A ranking needs no order among its negatives.
template <class Score, class Weight>
void add_unsorted(const std::vector<Span<const Score>>& blocks, const Bars& bars, Weight* above) {
    constexpr size_t few_bars = 96;
    constexpr size_t bars_per_pass = 8;
    require(bars.size() <= most_cuts_among_blocks, "these blocks should have been sorted");
    const Buffer<Score> own(bars.size());
    bars.load(0, bars.size(), own.data());
    std::vector<size_t> ends{0};
    for (const auto& block : blocks) {
        ends.push_back(ends.back() + block.size());
    }
    const auto index =
        bars.size() > few_bars ? std::make_unique<BarIndex<Score>>(own.span()) : nullptr;
    std::mutex guard;
    Slices(ends.back()).each([&](size_t, size_t first, size_t end) {
        std::array<Score, chunk_size + 8> kept;
        const Buffer<uint32_t> counts(bars.size() + 1, 0);
        for (size_t block = 0, size = 0; first < end; first += size) {
            while (ends[block + 1] <= first) {
                ++block;
            }
            size = std::min({chunk_size, end - first, ends[block + 1] - first});
            for (size_t line = 0; line < size * sizeof(Score); line += cache_line) {
                prefetch(blocks[block].data() + (first - ends[block]), size * sizeof(Score) + line);
            }
            size_t left = keep_reaching(blocks[block].data() + (first - ends[block]), size, own[0],
                                        kept.data());
            if (index) {
                index->count(kept.data(), left, counts.data());
                continue;
            }
            // Few bars are each compared with all the scores, of which fewer and fewer remain.
            for (size_t bar = 0; bar < bars.size() && left > 0; ++bar) {
                if (bar % bars_per_pass == 2 && left > 4 * bars_per_pass) {
                    left = keep_reaching(kept.data(), left, own[bar], kept.data());
                }
                // With no part of a vector left over, the count needs no scalar loop.
                const size_t padded = (left + 7) / 8 * 8;
                std::fill_n(kept.data() + left, 8, std::numeric_limits<Score>::quiet_NaN());
                const auto reach = static_cast<uint32_t>(
                    count_where(padded, [scores = kept.data(), least = own[bar]](size_t i) {
                        return scores[i] >= least;
                    }));
                counts[bar + 1] += reach;
                counts[bar] -= reach;
            }
        }
        const std::scoped_lock lock(guard);
        for (size_t cut = bars.size(), sum = 0; cut-- > 0;) {
            sum += counts[cut + 1];
            above[cut] = plus(above[cut], static_cast<Weight>(sum));
        }
    });
}

// Calls `visit(segment, pieces)` for each part that has both cuts and values.
template <class Visit>
void each_common_part(const Run& cuts, const std::vector<Run>& runs, const Visit& visit) {
    const auto pieces = PiecesByPart::of(runs);
    const auto cut_parts = cuts.segments.parts.span<int64_t>();
    std::vector<std::pair<size_t, size_t>> common;
    std::vector<int64_t> work{0};
    for (size_t index = 0, segment = 0; index < pieces.parts().size(); ++index) {
        while (segment < cut_parts.size() && cut_parts[segment] < pieces.parts()[index]) {
            ++segment;
        }
        if (segment < cut_parts.size() && cut_parts[segment] == pieces.parts()[index]) {
            const size_t size = cuts.segments.end(segment) - cuts.segments.begin(segment);
            size_t values = 0;
            for (const Piece& piece : pieces[index]) {
                const Run& run = runs[piece.source];
                values += size + (run.is_sorted && !run.weights.exists() ? 0 : piece.size);
            }
            if (size > 0) {
                common.emplace_back(segment, index);
                work.push_back(work.back() + static_cast<int64_t>(values));
            }
        }
    }
    over_segments({work.data(), work.size()}, [&](size_t first, size_t end) {
        for (size_t i = first; i < end; ++i) {
            visit(common[i].first, pieces[common[i].second]);
        }
    });
}

template <class Weight>
Array sweep(const Run& cuts, const std::vector<Run>& runs, bool strict) {
    Array all(type_of<Weight>, cuts.values.size());
    Slices(all.size()).each([&](size_t, size_t begin, size_t end) {
        std::fill(all.as<Weight>() + begin, all.as<Weight>() + end, Weight{});
    });
    each_common_part(cuts, runs, [&](size_t segment, Span<const Piece> pieces) {
        const Bars bars(cuts, segment, strict);
        Weight* const above = all.as<Weight>() + cuts.segments.begin(segment);
        const auto add_those_of = [&](auto zero) {
            using Score = decltype(zero);
            std::vector<Span<const Score>> blocks;
            for (const Piece& piece : pieces) {
                const Run& run = runs[piece.source];
                if (run.values.type() == type_of<Score> && run.is_sorted) {
                    add_sorted<Score>(run, piece, bars, above);
                } else if (run.values.type() == type_of<Score>) {
                    blocks.push_back(scores_of<Score>(run, piece));
                }
            }
            if (!blocks.empty()) {
                add_unsorted(blocks, bars, above);
            }
        };
        add_those_of(float{});
        add_those_of(double{});
    });
    return all;
}

template <class Score, class Known>
Array sweep_again(const Run& cuts, const std::vector<Run>& counted, const Run& known) {
    Array above(Type::int64, cuts.values.size());
    const Score* const scores = cuts.values.as<Score>();
    std::vector<Score> new_scores;
    std::vector<size_t> new_places;
    std::vector<int64_t> new_starts{0};
    for (size_t segment = 0, old = 0; segment < cuts.segments.count(); ++segment) {
        const bool was_known =
            old < known.segments.count() && known.segments.part(old) == cuts.segments.part(segment);
        size_t next = known.segments.begin(old);
        old += static_cast<size_t>(was_known);
        const size_t last = known.segments.begin(old);
        for (size_t cut = cuts.segments.begin(segment), end = cuts.segments.end(segment); cut < end;
             ++cut) {
            if (next < last && known.values.as<Known>()[next] == scores[cut]) {
                above.as<int64_t>()[cut] = known.weights.as<int64_t>()[next++];
            } else {
                new_scores.push_back(scores[cut]);
                new_places.push_back(cut);
            }
        }
        new_starts.push_back(static_cast<int64_t>(new_places.size()));
    }
    const Run new_cuts{
        {cuts.segments.parts, Array::copy_of(new_starts)}, Array::copy_of(new_scores), {}};
    const Array found = sweep<int64_t>(new_cuts, counted, false);
    for (size_t i = 0; i < new_places.size(); ++i) {
        above.as<int64_t>()[new_places[i]] = found.as<int64_t>()[i];
    }
    return above;
}

// Returns whether any weight is fractional.
bool check_arguments(const Run& cuts, const std::vector<Run>& runs) {
    require(cuts.values.type() != Type::int64 && common_value_type(runs) != Type::int64,
            "cuts are for scores");
    bool has_fractions = false;
    for (const Run& run : runs) {
        require(run.is_sorted || !run.weights.exists(), "a block must have no weights");
        has_fractions |= is_fractional(run.weights);
    }
    return has_fractions;
}

}  // namespace

Array weight_above(const Run& cuts, const std::vector<Run>& runs, bool strict) {
    return check_arguments(cuts, runs) ? sweep<double>(cuts, runs, strict)
                                       : sweep<int64_t>(cuts, runs, strict);
}

Array weight_above_again(const Run& cuts, const std::vector<Run>& counted, const Run& known) {
    require(!check_arguments(cuts, counted) && known.weights.type() == Type::int64,
            "only whole counts can be carried over");
    return with_score_type(cuts.values.type(), [&](auto score) {
        return with_score_type(known.values.type(), [&](auto earlier) {
            return sweep_again<decltype(score), decltype(earlier)>(cuts, counted, known);
        });
    });
}

Array first_above(const Run& cuts, const Run& run) {
    const std::vector<Run> runs{run};
    check_arguments(cuts, runs);
    Array indices = Array::zeros<int64_t>(cuts.values.size());
    each_common_part(cuts, runs, [&](size_t segment, Span<const Piece> pieces) {
        const Bars bars(cuts, segment, true);
        with_score_type(run.values.type(), [&](auto zero) {
            search(scores_of<decltype(zero)>(run, pieces[0]), bars, 0, bars.size(),
                   [&](size_t cut, size_t index) {
                       indices.as<int64_t>()[cuts.segments.begin(segment) + cut] =
                           static_cast<int64_t>(pieces[0].begin + index);
                   });
        });
    });
    return indices;
}

}  // namespace streameval
